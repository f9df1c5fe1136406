"""Queues: their settings, pausing them, and applying their retention."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from pydantic import AwareDatetime, Field, ValidationError, computed_field, create_model

from maestro_queues.access.roles import Right
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.client_queues import change_queue, create_queue, require_undeclared
from maestro_queues.operations.command import Command, Input, Query, Update
from maestro_queues.operations.commands.items import CountItems
from maestro_queues.operations.fields import Reason, Text
from maestro_queues.operations.removal import remove_queue, require_removable
from maestro_queues.operations.retention import (
    Purged,
    count_expired,
    count_expired_dispatches,
    purge_all_expired,
    require_retention,
    retention_applies,
)
from maestro_queues.operations.views import RecordView, View
from maestro_queues.project.folder import describe_problem
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.declare import Declaration
from maestro_queues.queues.item import Status
from maestro_queues.queues.pause import pause_queue, resume_queue
from maestro_queues.queues.queue import Pause, Queue
from maestro_queues.queues.references import release_reference
from maestro_queues.runtime.session_faults import ask_to_try_again

_DEFAULTS = QueuePolicy().model_dump(mode="json")


def _as_written(name: str) -> tuple[Any, Any]:
    """A key of maestro.toml as a field of JSON, where a duration is text such as 15m."""
    default, declared = _DEFAULTS[name], QueuePolicy.model_fields[name].rebuild_annotation()
    if "timedelta" in str(declared):
        return (str | None if default is None else str), Field(default, description="A duration, such as 30s or 2h.")
    return declared, QueuePolicy.model_fields[name].default


_FIELDS: dict[str, Any] = {name: _as_written(name) for name in QueuePolicy.model_fields}
Policy: Any = create_model("Policy", __base__=Input, __doc__="The same keys as in maestro.toml.", **_FIELDS)


class QueueView(RecordView):
    id: int
    name: str
    origin: Literal["project", "api"]
    """A queue declared in maestro.toml is changed only there."""
    project: str | None
    """The project that it belongs to."""
    has_performer: bool
    pause: Pause | None
    created_at: datetime
    policy: QueuePolicy = Field(exclude=True)
    payload_schema: dict[str, Any] | None = Field(alias="schema")
    output_schema: dict[str, Any] | None
    analytics_schema: dict[str, Any] | None

    @computed_field
    def settings(self) -> Policy:
        return Policy.model_validate(self.policy.model_dump(mode="json"))


class ListQueues(Query[list[QueueView]]):
    """Every queue that the caller may see."""

    def answer(self, context: Context) -> list[QueueView]:
        return context.show_all(QueueView, context.principal.queues(context.tx))


class GetQueue(Query[QueueView]):
    """A queue's settings and schemas. Names match whatever their letter case."""

    queue: str

    def answer(self, context: Context) -> QueueView:
        return context.show(QueueView, context.queue(self.queue))


class QueueRules(Input):
    settings: Policy = Policy()
    payload_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema for `specific_data`."""
    output_schema: dict[str, Any] | None = None
    analytics_schema: dict[str, Any] | None = None

    def declaration(self, context: Context, name: str) -> Declaration:
        try:
            policy = QueuePolicy.model_validate(self.settings.model_dump()).zoned(context.project.zone)
        except ValidationError as error:
            raise Invalid(f"settings.{describe_problem(error)}") from error
        schemas: dict[str, Any] = {"output_schema": self.output_schema, "analytics_schema": self.analytics_schema}
        return Declaration(name=name, policy=policy, schema=self.payload_schema, origin="api", **schemas)


class CreateQueue(QueueRules, Update[QueueView]):
    """A queue for outside performers. It cannot have a diagram or handlers."""

    name: str = Field(examples=["invoices"])

    right, beyond_queues = Right.ADMINISTER, "create queues"

    def apply(self, context: Context) -> QueueView:
        return context.show(QueueView, create_queue(context.tx, self.declaration(context, self.name)))


class ReplaceQueueSettings(QueueRules, Update[QueueView]):
    """For a queue made over HTTP. What is left out returns to its default. Stored items are not checked again."""

    queue: str

    right = Right.ADMINISTER

    def apply(self, context: Context) -> QueueView:
        queue = context.queue(self.queue)
        wanted = self.declaration(context, queue.name)
        return context.show(QueueView, change_queue(context.tx, context.project, queue, wanted))


class QueueContents(View):
    queue: str
    items: int
    """Every attempt, deleted ones included."""


class PreviewQueueDeletion(Query[QueueContents]):
    """What deleting the queue would remove. It is refused whenever the deletion would be."""

    queue: str

    right = Right.ADMINISTER

    def answer(self, context: Context) -> QueueContents:
        queue = context.queue(self.queue)
        require_undeclared(context.project, queue, "To delete it, first take it out of that file.")
        require_removable(context.tx, queue)
        return QueueContents(queue=queue.name, items=CountItems(queue=queue.name).answer(context))


class DeleteQueue(Update[None]):
    """Remove a queue that maestro.toml does not declare, with its items and its history. None may be unfinished."""

    queue: str
    items: int | None = Field(default=None, ge=0)
    """As the preview counted them. It is refused if the queue has more by now."""

    right = Right.ADMINISTER
    warning: ClassVar[str] = (
        "The queue's items, history, comments and held references all go. Nothing is archived, and it cannot be undone."
    )

    def apply(self, context: Context) -> None:
        found = PreviewQueueDeletion(queue=self.queue).answer(context)
        if self.items is not None and found.items > self.items:
            raise Conflict(f"The queue '{found.queue}' has had items added since they were counted. Look again.")
        remove_queue(context.tx, context.queue(self.queue))


class Released(View):
    item_id: int | None
    """The item that held the reference, unless retention has removed it."""


class ReleaseReference(Update[Released]):
    """Let one held reference be added again. Its item must have finished, and stays as it is."""

    queue: str
    reference: Text = Field(min_length=1, max_length=1000, title="Reference", examples=["INV-1042"])
    """Exactly as it was added."""
    reason: Reason = ""

    warning: ClassVar[str] = "A dispatcher may then add the same work again, even work that succeeded."

    def apply(self, context: Context) -> Released:
        holder = release_reference(context.tx, context.queue(self.queue), self.reference, self.reason)
        return Released(item_id=holder.id if holder else None)


class PauseResult(View):
    paused: bool
    changed: bool
    """False if it was so already."""


class PauseQueue(Update[PauseResult]):
    """Hand out no more items. Those in progress finish, and adding goes on."""

    queue: str
    reason: Reason = ""

    def apply(self, context: Context) -> PauseResult:
        return PauseResult(paused=True, changed=pause_queue(context.tx, context.queue(self.queue), self.reason))


class ResumeQueue(Update[PauseResult]):
    """Hand out items again, and have workers that gave up on a resource try again."""

    queue: str
    reason: Reason = ""

    def apply(self, context: Context) -> PauseResult:
        queue = context.queue(self.queue)
        was_paused = resume_queue(context.tx, queue, self.reason)
        return PauseResult(paused=False, changed=ask_to_try_again(context.tx, queue.id, queue.project) or was_paused)


class StatusChange(View):
    status: Status
    before: int
    after: int


class Expired(View):
    items: int
    dispatches: int
    changes: list[StatusChange]
    """How many items the queue has now and would have then, of each status that loses some."""
    as_of: datetime
    """Give it back with `items`, to remove only what was counted."""
    purgeable: bool = Field(exclude=True)
    """Whether this project agrees with the stored rule. If not, it removes nothing."""


class CountExpired(Query[Expired]):
    """How many items the queue's retention would remove now."""

    queue: str

    def answer(self, context: Context) -> Expired:
        return self._of(context, context.queue(self.queue))

    @staticmethod
    def _of(context: Context, queue: Queue) -> Expired:
        going = count_expired(context.tx, queue)
        before = {each: CountItems(queue=queue.name, status=(each,)).answer(context) for each in Status if going[each]}
        return Expired(
            items=going.total(),
            changes=[StatusChange(status=each, before=n, after=n - going[each]) for each, n in before.items()],
            dispatches=count_expired_dispatches(context.tx, queue),
            as_of=context.tx.now,
            purgeable=retention_applies(context.project, queue),
        )


class PreviewPurge(CountExpired):
    """The same under the rule in maestro.toml, stored or not, so that a new one can be tried first."""

    right, beyond_queues = Right.ADMINISTER, "try a rule that is not stored"

    def perform(self, caller: Caller) -> Expired:
        caller.workspace.require_own(self.queue, "purge it")
        require_retention(queue := caller.workspace.queue_as_declared(self.queue))
        with caller.read() as context:
            return self._of(context, queue)


class PurgeExpired(Command[Purged]):
    """Apply the queue's retention now. Dispatch reports of that age go too. The archive is written first."""

    queue: str
    as_of: AwareDatetime | None = None
    """From the count. What has expired since is left alone."""
    items: int | None = Field(default=None, ge=0)
    """From the count. If more than these would go, nothing is removed."""

    right = Right.ADMINISTER
    warning: ClassVar[str] = "They go for good, with their history, logs and comments."

    def perform(self, caller: Caller) -> Purged:
        with caller.read() as context:
            queue = context.queue(self.queue)
            if self.items is not None and (due := count_expired(context.tx, queue, self.as_of).total()) > self.items:
                raise Conflict(f"The count was {self.items:,}, and is now {due:,}. Nothing was removed.")
        workspace = caller.workspace
        workspace.require_own(queue.name, "purge it")
        purged = purge_all_expired(
            workspace.database,
            workspace.project,
            queue,
            store=workspace.attachments,
            as_of=self.as_of,
            actor=caller.actor,
        )
        caller.workspace.attachments.sweep_all()
        return purged
