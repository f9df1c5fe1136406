"""One instance of one diagram, on the real runtime and a throw-away database."""

import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from maestro_queues.diagram.model import MultiInstance
from maestro_queues.engine.requests import AwaitMessage, Request, Timer
from maestro_queues.errors import Invalid
from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.task import Task
from maestro_queues.intake.batch import to_item
from maestro_queues.intake.dispatches import get_dispatch
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.report import Report
from maestro_queues.operations.views import InstanceView, ItemView, RecordView
from maestro_queues.queues.add import add_item, check_item
from maestro_queues.queues.declare import declare_queue
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.pause import pause_queue
from maestro_queues.queues.read_only import events, items
from maestro_queues.runtime.checkpoint import save_checkpoint
from maestro_queues.runtime.deployment import CannotDeploy, Deployment
from maestro_queues.runtime.ownership import declaration_of
from maestro_queues.runtime.records import InstanceRecord, get_instance
from maestro_queues.runtime.start import start_dispatcher, start_performers
from maestro_queues.runtime.versions import Versions
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.clock import Clock
from maestro_queues.store.transaction import Transaction
from maestro_queues.testing.hooks import TrialHooks
from maestro_queues.testing.skipping import next_skip
from maestro_queues.worker.worker import Worker

MAX_SKIPS = 200
MAX_ROUNDS = 1000
_WITHOUT_LIMITS = {"hours": None, "holidays": (), "after_deadline": "run", "exclusive_by": None}
_REFERENCE = "TRY-1"


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    instance: InstanceRecord
    item: Item | None
    """The performer's own."""
    added: list[Item]
    report: Report | None
    """Of what it added, unless it is a performer."""
    events: list[Event]
    stubbed: list[str]
    skipped: timedelta
    cut_short: str | None
    """Why the run was stopped, if it was by one of the bounds."""
    now: datetime

    @property
    def status(self) -> Literal["completed", "waiting", "faulted"]:
        status = self.instance.status
        return status if status == "completed" or status == "faulted" else "waiting"

    def as_json(self) -> dict[str, Any]:
        instance = self._json(InstanceView, self.instance)
        return {
            "status": self.status,
            "path": self.instance.path,
            "notes": instance["notes"],
            "variables": self.instance.variables,
            "item": self.item and self._json(ItemView, self.item),
            **{name: instance[name] for name in ("mark", "fault", "waits")},
            "stubbed": self.stubbed,
            "added": [self._json(ItemView, item) for item in self.added],
            "report": self.report and self.report.as_json(),
        }

    def _json(self, view: type[RecordView], record: object) -> dict[str, Any]:
        return view.of(record, self.now).model_dump(mode="json")


class Trial:
    def __init__(self, deployment: Deployment, *, stub: bool = False) -> None:
        self.workers: list[Worker] = []
        self._deployment = deployment
        self._clock = Clock()
        self._skipped = timedelta()
        self._stubbed: dict[str, None] = {}
        self._rounds: Counter[str] = Counter()
        self._cut_short: str | None = None
        if stub:
            deployment.handlers.fallback = Handler(function=self._stub, idempotent=True)
        handlers = filter(None, map(deployment.handler_of, deployment.program.diagram.nodes))
        self._reaches_outside = not stub or any(each.origin is not None for each in handlers)
        try:
            deployment.require_handlers()
        except CannotDeploy as error:
            raise CannotDeploy(f"{error}\nWith --stub, a step that has no handler returns nothing.") from error
        deployment.check_source()

    def run(
        self,
        inputs: Mapping[str, Any],
        item: Any = None,
        respond: Callable[[Workspace, TrialResult], bool] | None = None,
    ) -> TrialResult:
        """`item` is a source item, for a performer. The run goes on for as long as `respond` answers its waits."""
        if item is not None and self._deployment.role != "performer":
            raise Invalid(f"The diagram is the dispatcher '{self._deployment.name}', so it takes no item.")
        with tempfile.TemporaryDirectory(prefix="maestro-try-", ignore_cleanup_errors=True) as folder:
            url = f"sqlite:///{Path(folder, 'queues.db')}"
            with Workspace(
                self._deployment.project, url, clock=self._clock, keep_stored_settings=False, attachments_folder=folder
            ) as workspace:
                if self._deployment.role == "performer":
                    instance_id = self._start_performer(workspace, dict(inputs), item)
                else:
                    with workspace.database.write() as tx:
                        started = start_dispatcher(tx, self._deployment, trigger="a trial", inputs=inputs)
                    instance_id = started.instance_id
                while True:
                    self._carry_on(workspace, instance_id)
                    with workspace.database.read() as tx:
                        result = self._outcome(tx, instance_id)
                    if respond is None or not respond(workspace, result):
                        return result

    def skip(self, time: timedelta) -> None:
        if time > timedelta():
            self._clock.advance(time)
            self._skipped += time

    def _start_performer(self, workspace: Workspace, inputs: dict[str, Any], given: Any) -> str:
        project, queue = workspace.project, workspace.queue(self._deployment.name)
        if given is None and "queueItem" in inputs:
            given = {"specific_data": inputs.pop("queueItem")}
        try:
            settings = intake_settings(project, queue.name)
            new = to_item({} if given is None else given, queue, project.zone, settings)
            new = replace(new, reference=new.reference or _REFERENCE, postpone_until=None)
            check_item(queue, new)
        except Invalid as error:
            cure = "The performer needs an item. Pass one with --item JSON" if given is None else "--item is refused"
            raise Invalid(f"{cure}: {error}") from error
        with workspace.database.write() as tx:
            declared = declaration_of(project, queue.name)
            queue = declare_queue(tx, replace(declared, policy=declared.policy.model_copy(update=_WITHOUT_LIMITS)))
            add_item(tx, queue, new)
            [run] = start_performers(tx, Versions(tx, self._deployment), queue, 1, inputs)
            save_checkpoint(tx, run, "ready")
            # One run only: no retry, postponement or added item gets an instance.
            pause_queue(tx, queue)
        return run.id

    def _carry_on(self, workspace: Workspace, instance_id: str) -> None:
        for skips in range(MAX_SKIPS + 1):
            self.workers[:] = [each for each in self.workers if each.has_hung_handlers]
            hooks = TrialHooks(self._count_round, reads_secrets=self._reaches_outside)
            self.workers.append(Worker(workspace, [self._deployment], hooks=hooks))
            self.workers[-1].run(drain=True)
            if problems := self.workers[-1].given_up:
                raise CannotDeploy("\n".join([*problems, "To stand in for a resource, pass --resources FILE."]))
            with workspace.database.read() as tx:
                due = next_skip(self._deployment.program.diagram, get_instance(tx, instance_id).waits)
                now = tx.now
            if due is None or self._cut_short:
                return
            if skips == MAX_SKIPS:
                self._cut_short = f"Stopped after skipping {MAX_SKIPS} timers."
            else:
                self.skip(due - now)

    def _stub(self, task: Task) -> None:
        self._stubbed[task.element] = None

    def _count_round(self, request: Request) -> None:
        """A loop may be waiting for a value that no stub will give, on timers too short to be skipped."""
        element, diagram = request.element, self._deployment.program.diagram
        if element not in self._stubbed and not isinstance(request, (Timer, AwaitMessage)):
            return
        # A multi-instance loop ends by itself, and a loop inside it at the step limit.
        if any(isinstance(each.loop, MultiInstance) for each in (diagram.nodes[element], *diagram.ancestors(element))):
            return
        self._rounds[element] += 1
        if self._rounds[element] >= MAX_ROUNDS:
            self._cut_short = f"Stopped after {MAX_ROUNDS:,} rounds of '{element}'."
            self.workers[-1].stop()

    def _outcome(self, tx: Transaction, instance_id: str) -> TrialResult:
        instance = get_instance(tx, instance_id, whole=True)
        stored = [item_from(row) for row in tx.execute(select_items().order_by(items.c.id))]
        its_events = events.select().where(events.c.instance_id == instance_id).order_by(events.c.id)
        return TrialResult(
            instance=instance,
            item=next((item for item in stored if item.id == instance.item_id), None),
            added=[item for item in stored if item.first_attempt != instance.item_id],
            report=None if instance.dispatch_id is None else get_dispatch(tx, instance.dispatch_id).report,
            events=[Event.from_row(row) for row in tx.execute(its_events)],
            stubbed=list(self._stubbed),
            skipped=self._skipped,
            cut_short=self._cut_short,
            now=tx.now,
        )
