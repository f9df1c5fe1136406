"""A project on the real runtime, driven step by step. Nothing runs between calls."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from maestro_queues.access.deciders import in_the_name_of
from maestro_queues.attachable import Content, opened
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.handlers.attached import AttachedFiles, files_of
from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.task import Task
from maestro_queues.intake.batch import to_item
from maestro_queues.intake.dispatches import Dispatch, get_dispatch
from maestro_queues.intake.reading import intake_settings
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.command import Command, Result
from maestro_queues.operations.commands.acting import ActOnItem
from maestro_queues.operations.commands.alerts import AlertView, ListAlerts
from maestro_queues.operations.commands.dispatching import DeliveryView, ListDispatches, SendMessage
from maestro_queues.operations.commands.health import GetQueueHealth
from maestro_queues.operations.commands.instances import CancelInstance
from maestro_queues.operations.commands.items import ListNextItems
from maestro_queues.operations.commands.migrating import MigrateInstances, MigrationReport
from maestro_queues.operations.commands.queues import PauseQueue, ReleaseReference, ResumeQueue
from maestro_queues.operations.commands.tasks import CompleteTask
from maestro_queues.operations.deploys.checking import check_deploy
from maestro_queues.operations.deploys.findings import DeployCheck
from maestro_queues.operations.fields import LONGEST_PAGE
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.health_views import QueueHealth
from maestro_queues.operations.results import result_rows
from maestro_queues.operations.search import stream_items
from maestro_queues.operations.views import DispatchSummaryView
from maestro_queues.project.folder import load_project
from maestro_queues.project.working_calendar import parse_until
from maestro_queues.queues import lookup
from maestro_queues.queues.add import add_item
from maestro_queues.queues.history import LOG, Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.read_only import events
from maestro_queues.runtime.assignment import names_in
from maestro_queues.runtime.attachment_store import StoredItemFiles
from maestro_queues.runtime.deployment import CannotDeploy, Deployment, load_deployments
from maestro_queues.runtime.human_tasks import TaskRecord, list_tasks
from maestro_queues.runtime.records import InstanceRecord, get_instance, list_instances
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.clock import Clock
from maestro_queues.testing.hooks import KeepAllVariables
from maestro_queues.testing.substitutes import Substitutes
from maestro_queues.worker.worker import Worker

Work = Item | Dispatch
"""Something that has instances: an item, or one run of a dispatcher."""


class Maestro:
    """What the `maestro` fixture gives a test. Records are snapshots: ask again after each `drain`."""

    def __init__(self, project: Path | str, database_url: str, *, clock: Clock | None = None, env: str = "") -> None:
        """MAESTRO_QUEUES_ENV is not read, since a shell that is set up for production must not send tests there."""
        if not database_url:
            raise Invalid("A test needs a database URL of its own, so that it cannot touch the project's.")
        self.clock, self._url, self._env = clock or Clock(), database_url, env
        self._files = tempfile.TemporaryDirectory(prefix="maestro-test-", ignore_cleanup_errors=True)
        self.workspace = Workspace(
            load_project(project, env),
            database_url,
            clock=self.clock,
            keep_stored_settings=False,
            attachments_folder=self._files.name,
        )
        self._caller = Caller.local(self.workspace)
        self._substitutes = Substitutes()
        self._loaded: list[Deployment] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workspace.close()
        self._files.cleanup()

    @property
    def deployments(self) -> list[Deployment]:
        """Loaded on first use, and refused for the same reasons as on a worker."""
        if self._loaded is None:
            self._loaded = load_deployments(self.workspace.project)
        return self._loaded

    # Acting.

    def add(
        self,
        queue: str,
        payload: Mapping[str, Any] | None = None,
        *,
        reference: str | None = None,
        priority: str | None = None,
        deadline: date | str | None = None,
        postpone_until: date | str | None = None,
        attachments: Mapping[str, Content] | None = None,
    ) -> Item:
        """Add one item. It must meet the queue's schema and its rule on references."""
        controls = {"reference": reference, "priority": priority, "deadline": deadline}
        source_item = controls | {"postpone_until": postpone_until, "specific_data": payload}
        target = self.workspace.queue(queue)
        project = self.workspace.project
        new = to_item(source_item, target, project.zone, intake_settings(project, target.name))
        for name, content in (attachments or {}).items():
            with opened(content) as file:
                upload = self.workspace.attachments.upload(target, name, file)
            new = replace(new, attachments=(*new.attachments, upload))
        with self.workspace.database.write() as tx:
            return get_item(tx, add_item(tx, target, new))

    def attachments(self, item: Item) -> AttachedFiles:
        """By name, as a handler would see them now."""
        return files_of(StoredItemFiles(self.workspace.attachments, item))

    def dispatch(self, name: str, inputs: Mapping[str, Any] | None = None) -> Dispatch:
        """Run one dispatcher until it ends or waits. No item is performed."""
        self.workspace.project.dispatcher(name)
        chosen = [each for each in self.deployments if (each.role, each.name) == ("dispatcher", name)]
        worker = Worker(self.workspace, chosen, hooks=KeepAllVariables())
        worker.run(drain=True, dispatch={name: inputs or {}})
        self._raise_failure(worker)
        with self.workspace.database.read() as tx:
            return get_dispatch(tx, worker.dispatch_ids[name])

    def dispatches(self) -> list[DispatchSummaryView]:
        """Newest first, each with how far its items are."""
        return self._run(ListDispatches, limit=LONGEST_PAGE)

    def results(self, dispatch: Dispatch | DispatchSummaryView) -> list[dict[str, Any]]:
        """The rows of its result workbook, by column."""
        header, *rows = result_rows(Caller.local(self.workspace), dispatch.id)
        return [dict(zip(header, row, strict=False)) for row in rows]

    def drain(self, *queue_names: str, concurrency: int | None = None) -> int:
        """Work until nothing is ready or running, on these queues or on everything. Returns the number of marks."""
        for name in queue_names:
            if self.workspace.project.queue(name).performer is None:
                raise Invalid(f"The queue '{name}' has no performer.")
        chosen = [
            each
            for each in self.deployments
            if not queue_names or (each.role == "performer" and each.name in queue_names)
        ]
        worker = Worker(self.workspace, chosen, concurrency=concurrency, hooks=KeepAllVariables())
        tally = worker.run(drain=True)
        self._raise_failure(worker)
        return tally.marks

    def advance(self, by: timedelta | None = None, **units: float) -> None:
        """Move the clock forward: `advance(hours=1)`. What has come due runs in the next `drain`."""
        step = (by or timedelta()) + timedelta(**units)
        if step < timedelta():
            raise Invalid("The clock only moves forward.")
        self.clock.advance(step)

    def advance_to_working_day(self, queue: str) -> None:
        """Move the clock to when work begins on the queue's next working day."""
        zone = self.workspace.project.zone
        calendar = self.workspace.queue(queue).policy.calendar_in(zone)
        with self.workspace.database.read() as tx:
            # A second more, since the database's clock is read with some error.
            self.advance(parse_until("next working day", zone, tx.now, calendar) - tx.now, seconds=1)

    def complete(
        self,
        task: TaskRecord | Work,
        action: str | None = None,
        /,
        *,
        as_: str | None = None,
        in_groups: Sequence[str] = (),
        **answers: Any,
    ) -> None:
        """Answer a human task, or the only open one of an item or dispatch. The next `drain` carries on from it.

        `as_` is who decides, and `in_groups` are their groups. By default it is someone whom the task is assigned to.
        """
        if not isinstance(task, TaskRecord):
            if len(found := self.tasks(task)) != 1:
                raise NotFound(f"It has {len(found)} open tasks, not one. Drain first, or pass one of maestro.tasks().")
            task = found[0]
        with self.workspace.database.read() as tx:
            name = as_ or min(names_in([task.assignee or ""]), default=tx.actor.agent)
            principal = in_the_name_of(tx, self.workspace.project.settings, name, in_groups)
        decider = replace(self._caller, principal=principal, entry_point="a test")
        CompleteTask.parse({"task_id": task.id, "action": action, "answers": answers}).run(decider)

    def send(self, name: str, payload: Any = None, *, correlation: str | None = None) -> DeliveryView:
        """Send a message. The next `drain` carries on from it."""
        return self._run(SendMessage, name=name, correlation=correlation, payload=payload)

    def act(self, item: Item, action: str, /, **fields: Any) -> Item:
        """Take an operator's action on the latest attempt, with the fields that it has in the API.

        As in `act(item, "retry", set={"amount": 5})`. Returns the item as it is afterwards. A refusal is raised.
        """
        self._run(ActOnItem, item_id=self.item(item).id, do={"action": action, **fields})
        return self.item(item)

    def cancel(self, work: Work, reason: str = "") -> None:
        """End the latest instance. An item that it has not marked yet is abandoned."""
        self._run(CancelInstance, instance_id=self.instance(work).id, reason=reason)

    def migrate(self, queue: str, map: Mapping[str, str] | None = None, *, dry_run: bool = False) -> MigrationReport:
        """Move waiting instances to the diagram as its file is now, as `instances migrate` does."""
        return self._run(MigrateInstances, queue=queue, map=map or {}, dry_run=dry_run)

    def pause(self, queue: str, reason: str = "") -> None:
        self._run(PauseQueue, queue=queue, reason=reason)

    def resume(self, queue: str) -> None:
        self._run(ResumeQueue, queue=queue)

    def release(self, queue: str, reference: str) -> None:
        """Let a held reference be added again."""
        self._run(ReleaseReference, queue=queue, reference=reference)

    def replace(
        self,
        element: str | None = None,
        function: Callable[[Task], Any] | None = None,
        *,
        type: str | None = None,
        returns: Any = None,
        raises: BaseException | None = None,
    ) -> list[Task]:
        """Stand in for the handler or HTTP request of the steps with this id, name or type.

        Returns a list, to which each call adds its Task.
        """
        if (element is None) == (type is None):
            raise Invalid('Write replace("element_id", ...) or replace(type="Orchestrator.StartJob", ...).')
        if sum(given is not None for given in (function, returns, raises)) > 1:
            raise Invalid("Give replace() only one of a function, `returns` and `raises`.")

        def fixed(task: Task) -> Any:
            if raises is not None:
                raise raises
            return returns

        return self._substitutes.bind(
            self.deployments, element, type, function or fixed, uses_resources=function is not None
        )

    def replace_resource(self, name: str, value: Any = None, *, function: Callable[..., Any] | None = None) -> None:
        """Give handlers this value in place of a resource, or open it with another function."""
        if (value is None) == (function is None):
            raise Invalid('Write replace_resource("erp", fake) or replace_resource("erp", function=...).')
        self._substitutes.bind_resource(self.deployments, name, function or (lambda: value))

    def stub(self) -> list[Task]:
        """Let every step without a handler, and every HTTP task, return nothing. Returns the list of their calls."""
        calls: list[Task] = []
        for deployment in self.deployments:
            deployment.handlers.fallback = Handler(function=calls.append, idempotent=True)
        return calls

    # Looking.

    @property
    def now(self) -> datetime:
        with self.workspace.database.read() as tx:
            return tx.now

    def item(self, item: Item) -> Item:
        """As it is now. After a retry, that is its latest attempt."""
        return self.attempts_of(item)[-1]

    def attempts_of(self, item: Item) -> list[Item]:
        """Its retry chain, oldest first."""
        with self.workspace.database.read() as tx:
            return lookup.attempts_of(tx, item.first_attempt)

    def items(self, queue: str, status: str | None = None, **conditions: Any) -> list[Item]:
        """Oldest first. The conditions are named as in the API: `items("claims", state="waiting")`."""
        wanted = ItemConditions.parse(conditions if status is None else conditions | {"status": status})
        with self._caller.read() as context:
            return list(stream_items(context.tx, wanted.within(context, queue), reader=context.principal))

    def health(self, queue: str) -> QueueHealth:
        """The figures that `status` shows."""
        return self._run(GetQueueHealth, queue=queue)

    def check_deploy(self, folder: Path | str) -> DeployCheck:
        """What deploying the project in that folder would do to this test's database."""
        with Workspace(load_project(folder, self._env), self._url, clock=self.clock) as workspace:
            return check_deploy(workspace)

    def alerts(self, **conditions: Any) -> list[AlertView]:
        """The latest that were stored, oldest first. None is ever sent."""
        return self._run(ListAlerts, **conditions).alerts[::-1]

    def instances_of(self, work: Work) -> list[InstanceRecord]:
        """Oldest first. An item has one for each attempt and each postponement."""
        with self.workspace.database.read() as tx:
            if isinstance(work, Dispatch):
                ids = [work.instance_id or ""]
            else:
                attempts = lookup.attempts_of(tx, work.first_attempt)
                listed = (list_instances(tx, item_id=attempt.id, limit=None) for attempt in attempts)
                ids = [each.id for newest_first in listed for each in reversed(newest_first)]
            return [get_instance(tx, each, whole=True) for each in ids]

    def instance(self, work: Work) -> InstanceRecord:
        """The latest: its `status`, `path`, `notes`, `variables`, `waits` and `fault`."""
        if not (found := self.instances_of(work)):
            raise NotFound("The item has no instance yet. Call drain() first.")
        return found[-1]

    def path(self, work: Work) -> list[str]:
        """The ids of the elements that the latest instance entered, in order. Those that it skipped are among them."""
        return self.instance(work).path

    def skipped(self, work: Work) -> list[str]:
        """The ids of the steps that the latest instance passed without running them, in order."""
        return [each.element for each in self.instance(work).notes if each.note == "skipped"]

    def next(self, queue: str, limit: int = 50) -> list[Item]:
        """What would be claimed next, in order."""
        upcoming = self._run(ListNextItems, queue=queue, limit=limit)
        with self.workspace.database.read() as tx:
            return [get_item(tx, each.id) for each in upcoming]

    def tasks(self, work: Work | None = None) -> list[TaskRecord]:
        """The open human tasks, oldest first."""
        own = None if work is None else {each.id for each in self.instances_of(work)}
        with self.workspace.database.read() as tx:
            return [task for task in list_tasks(tx) if own is None or task.instance_id in own]

    def history(self, work: Work) -> list[Event]:
        """Everything that was recorded, oldest first, without log lines."""
        return [event for event in self._events(work) if event.kind != LOG]

    def logs(self, work: Work) -> list[Event]:
        """The lines that handlers logged, oldest first."""
        return [event for event in self._events(work) if event.kind == LOG]

    def _raise_failure(self, worker: Worker) -> None:
        self._substitutes.raise_failure()
        if worker.given_up:
            raise CannotDeploy("\n".join(worker.given_up))

    def _run(self, command: type[Command[Result]], /, **values: Any) -> Result:
        return command.parse(values).run(self._caller)

    def _events(self, work: Work) -> list[Event]:
        if isinstance(work, Item):
            own = events.c.item_id.in_([attempt.id for attempt in self.attempts_of(work)])
        else:
            own = events.c.instance_id.in_([work.instance_id])
        with self.workspace.database.read() as tx:
            return [Event.from_row(row) for row in tx.execute(events.select().where(own).order_by(events.c.id))]
