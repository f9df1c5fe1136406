"""Start the project's dispatchers, send messages, and read the reports."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field

from maestro_queues.access.roles import Right
from maestro_queues.errors import MaestroError, NotFound, did_you_mean
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.intake.dispatch_files import files_of
from maestro_queues.intake.dispatches import item_counts, list_dispatches
from maestro_queues.intake.pauses import pause_dispatcher, paused_dispatchers, require_not_paused, resume_dispatcher
from maestro_queues.intake.rejects import RejectsFormat
from maestro_queues.jsondata import plain
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Query, Update
from maestro_queues.operations.dispatcher_health import shown_pause
from maestro_queues.operations.export import Export
from maestro_queues.operations.fields import Id, PageSize, Reason
from maestro_queues.operations.results import rejects_export, result_file
from maestro_queues.operations.views import DispatchSummaryView, DispatchView, InstanceView, RecordView, View
from maestro_queues.queues.queue import Pause, find_queue
from maestro_queues.runtime.deployment import Deployment, load_dispatcher
from maestro_queues.runtime.messages import send_message
from maestro_queues.runtime.records import get_instance
from maestro_queues.runtime.roster import live_workers
from maestro_queues.runtime.session_faults import ask_to_try_again
from maestro_queues.runtime.start import Started, start_dispatcher


class DispatcherView(View):
    name: str
    queue: str | None
    schedule: str | None
    source: str | None = Field(exclude=True)
    has_start_timer: bool = Field(exclude=True)
    problem: str | None
    """Why its diagram cannot run."""
    paused: Pause | None


class ListDispatchers(Query[list[DispatcherView]]):
    """Those of maestro.toml that feed only the caller's queues."""

    def answer(self, context: Context) -> list[DispatcherView]:
        pauses = paused_dispatchers(context.tx)
        return [
            DispatcherView(
                name=name,
                queue=found.source_queue if isinstance(found, Deployment) else None,
                schedule=context.project.settings.dispatchers[name].schedule,
                source=context.project.settings.dispatchers[name].source,
                has_start_timer=isinstance(found, Deployment) and bool(found.program.start_timers),
                problem=None if isinstance(found, Deployment) else str(found),
                paused=shown_pause(context.viewer, pauses.get(name)),
            )
            for name, found in _dispatchers(context).items()
        ]


class StartDispatcher(Update[Started]):
    """A worker runs it. Follow it by its `dispatch_id`."""

    dispatcher: str
    inputs: dict[str, Any] = Field(default={})
    """Values for the diagram's variables. They are data, and are never evaluated."""

    right = Right.FEED

    def prepare(self, caller: Caller) -> Callable[[Context], Started]:
        with caller.read() as context:
            found = _dispatcher(context, self.dispatcher)
            require_not_paused(context.tx, self.dispatcher)
        if isinstance(found, MaestroError):
            raise found
        found.check_source()
        inputs = plain(self.inputs, "an input", wrapping=4)
        return lambda context: start_dispatcher(context.tx, found, trigger=caller.entry_point, inputs=inputs)


class PauseDispatcher(Update[DispatcherView]):
    """No run starts by its schedule, its timer or a command until it is resumed. One that is under way goes on."""

    dispatcher: str
    reason: Reason = ""

    def apply(self, context: Context) -> DispatcherView:
        pause_dispatcher(context.tx, self.dispatcher, _queue_id(context, self.dispatcher), self.reason)
        return next(each for each in ListDispatchers().answer(context) if each.name == self.dispatcher)


class ResumeDispatcher(Update[DispatcherView]):
    """One firing makes up for all that the pause has missed. Workers that gave up on its resources try again."""

    dispatcher: str

    def apply(self, context: Context) -> DispatcherView:
        resume_dispatcher(context.tx, self.dispatcher, _queue_id(context, self.dispatcher))
        ask_to_try_again(context.tx, self.dispatcher, context.project.name)
        return next(each for each in ListDispatchers().answer(context) if each.name == self.dispatcher)


class ListDispatches(Query[list[DispatchSummaryView]]):
    """Dispatcher runs and uploads, newest first."""

    queue: str | None = None
    dispatcher: str | None = None
    before: Id | None = None
    """The last id of the page before."""
    limit: PageSize = 100

    def answer(self, context: Context) -> list[DispatchSummaryView]:
        queue_ids = context.queue_ids(self.queue)
        found = [
            dispatch
            for queue_id in ((None,) if queue_ids is None else queue_ids)
            for dispatch in list_dispatches(
                context.tx, queue_id=queue_id, dispatcher=self.dispatcher, before=self.before, limit=self.limit
            )
        ]
        return context.show_all(DispatchSummaryView, sorted(found, key=lambda each: -each.id)[: self.limit])


class GetDispatch(Query[DispatchView]):
    """One run or upload, with its rejected rows, and how far its items are."""

    dispatch_id: Id

    def answer(self, context: Context) -> DispatchView:
        view = context.show(DispatchView, context.principal.dispatch(context.tx, self.dispatch_id))
        return view.model_copy(update={"items": item_counts(context.tx, view.id)})


class ExportDispatch(Command[Export]):
    """Every input row in its order, with its status, reason, attempts and output."""

    dispatch_id: Id
    format: Literal["csv", "xlsx"] = "xlsx"
    masked: bool = True
    """False shows sensitive fields, if the caller may see them."""

    right = Right.READ

    def perform(self, caller: Caller) -> Export:
        return result_file(caller, self.dispatch_id, self.format, masked=self.masked)


class ExportRejects(Command[Export]):
    """The rejected rows with their values, to mend and add again."""

    dispatch_id: Id
    format: RejectsFormat | None = None
    """By default, CSV for the rows of tables, and JSON Lines if there are only others."""

    right = Right.READ

    def perform(self, caller: Caller) -> Export:
        return rejects_export(caller, self.dispatch_id, self.format)


class DispatchProgress(View):
    instance: InstanceView | None
    """Null for a file that was added directly."""
    is_served: bool
    """Whether a live worker runs its dispatcher."""
    reject_formats: list[RejectsFormat]
    """Those in which it has rows to mend."""


class GetDispatchProgress(Query[DispatchProgress]):
    """How far a run's diagram has come."""

    dispatch_id: Id

    def answer(self, context: Context) -> DispatchProgress:
        tx, run = context.tx, context.principal.dispatch(context.tx, self.dispatch_id)
        labels = {each.file or "" for each in run.report.rejected}
        layouts = [f.layout for f in files_of(tx, run.id) if f.layout and (f.label in labels or f.refusal)]
        formats: list[RejectsFormat] = ["xlsx", "csv"] if any(layout.header for layout in layouts) else []
        if not all(layout.header for layout in layouts):
            formats.append("jsonl")
        return DispatchProgress(
            reject_formats=formats,
            instance=context.show(InstanceView, get_instance(tx, run.instance_id)) if run.instance_id else None,
            is_served=any(run.dispatcher in worker.report.dispatchers for worker in live_workers(tx)),
        )


class DeliveryView(RecordView):
    outcome: Literal["delivered", "started", "kept"]
    """To an instance that waited; to dispatchers that it starts; or kept for a later wait, for `message_ttl`."""
    instance_id: str | None
    started: list[Started]


class SendMessage(Update[DeliveryView]):
    """A message may reach an instance of any queue, so the token must not be limited to some."""

    name: str = Field(examples=["payment-received"])
    correlation: str | None = None
    payload: Any = None

    right, beyond_queues = Right.FEED, "send messages"

    def apply(self, context: Context) -> DeliveryView:
        sent = send_message(context.tx, context.project, self.name, correlation=self.correlation, payload=self.payload)
        return context.show(DeliveryView, sent)


def _dispatcher(context: Context, name: str) -> Deployment | MaestroError:
    allowed = _dispatchers(context)
    if (found := allowed.get(name)) is None:
        raise NotFound(f"There is no dispatcher '{name[:200]}'.{did_you_mean(name[:200], allowed)}")
    return found


def _queue_id(context: Context, dispatcher: str) -> int | None:
    """Of the queue in whose log the dispatcher's events belong."""
    found = _dispatcher(context, dispatcher)
    queue = find_queue(context.tx, found.source_queue) if isinstance(found, Deployment) and found.source_queue else None
    return queue.id if queue else None


def _dispatchers(context: Context) -> dict[str, Deployment | MaestroError]:
    """Those that the caller may see. One whose diagram cannot run shows why, and does not hide the others."""
    found: dict[str, Deployment | MaestroError] = {}
    for name in context.project.settings.dispatchers:
        try:
            dispatcher = load_dispatcher(context.project, name, Handlers())
        except MaestroError as error:
            if context.principal.queue_ids is None:
                found[name] = error
        else:
            if context.principal.may_run(context.tx, dispatcher):
                found[name] = dispatcher
    return found
