"""Tasks for people. An open one is a wait, and `task_endings` keeps it under the same id once it has closed."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Row, Select, Table, or_, select, update

from maestro_queues.diagram.people import task_form
from maestro_queues.engine.requests import HumanTask
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.queues import history
from maestro_queues.queues.form_schema import ACTION
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.read_only import items, queues
from maestro_queues.runtime.assignment import Decider, names_in, searchable
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.tables import closed_tasks, waits
from maestro_queues.runtime.waits import lock_waits, open_wait
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.columns import constant, is_id
from maestro_queues.store.transaction import Transaction

TaskStatus = Literal["open", "decided", "expired", "withdrawn"]

_REQUESTED = ("title", "options", "inputs", "fields", "assignee", "exclude", "priority")


def _with_names(tasks: Table) -> Select[Any]:
    joined = tasks.outerjoin(queues, queues.c.id == tasks.c.queue_id).outerjoin(items, items.c.id == tasks.c.item_id)
    return select(tasks, queues.c.name.label("queue"), items.c.reference).select_from(joined)


_UNANSWERED = _with_names(waits).where(waits.c.kind == constant("task"), waits.c.due_at.is_(None))
_CLOSED = _with_names(closed_tasks)


class UnknownTask(NotFound):
    """There is no such task, or it is no longer open."""


@dataclass(frozen=True, kw_only=True, slots=True)
class TaskRecord:
    id: int
    title: str
    element: str
    instance_id: str
    queue_id: int | None
    queue: str | None
    item_id: int | None
    reference: str | None
    options: list[str]
    inputs: dict[str, Any]
    fields: dict[str, str]
    """The answers that the diagram reads besides the option, each with its declared type."""
    form: dict[str, Any] | None = None
    assignee: str | None
    exclude: Collection[str] = ()
    priority: str | None
    created_at: datetime
    expires_at: datetime | None
    status: TaskStatus = "open"
    closed_at: datetime | None = None
    closed_by: str | None = None
    entry_point: str | None = None
    action: Any = None
    answers: dict[str, Any] | None = None

    def ending(self) -> Sentence:
        """Of a task that is not open. It quotes nothing, so it is the same for every reader."""
        by, at = public(self.closed_by), self.closed_at
        if self.status == "expired":
            return Sentence("Its time ran out at {at}, and nobody had decided it.", at=at)
        if self.status == "decided":
            return Sentence("It was decided by {by} at {at}.", by=by, at=at)
        if self.closed_by is None:
            return Sentence("It was withdrawn at {at}, since its process went on without it or stopped.", at=at)
        return Sentence("It was withdrawn by {by} at {at}.", by=by, at=at)


class TaskOpened(NamedTuple):
    instance_id: str
    request_id: str


def open_task(tx: Transaction, run: Run, task: HumanTask, expires_at: datetime | None) -> None:
    """Every task opens here."""
    form = task_form(run.deployment.program.diagram.nodes[task.element])
    open_wait(
        tx,
        run,
        task,
        "task",
        Sentence("a person: {title}", title=task.title[:300]),
        details={name: getattr(task, name) for name in _REQUESTED} | {"form": form},
        assignees=searchable([task.assignee or ""]),
        excluded=searchable(task.exclude),
        expires_at=expires_at,
    )
    tx.announced.append(TaskOpened(run.id, task.id))


def list_tasks(
    tx: Transaction,
    *,
    queue_ids: Collection[int] | None = None,
    decider: Decider | None = None,
    after: int = 0,
    limit: int | None = None,
) -> list[TaskRecord]:
    """The open ones, oldest first. With `decider`, only those that are theirs to decide."""
    found = _UNANSWERED.where(waits.c.id > after, or_(waits.c.expires_at.is_(None), waits.c.expires_at > tx.now))
    if queue_ids is not None:
        found = found.where(waits.c.queue_id.in_(queue_ids))
    if decider is not None:
        found = found.where(decider.inbox_condition(waits))
    return [_task(row) for row in tx.execute(found.order_by(waits.c.id).limit(limit))]


def list_closed_tasks(
    tx: Transaction, *, queue_ids: Collection[int] | None, decider: Decider | None, before: int | None, limit: int
) -> list[TaskRecord]:
    """Newest first. With `decider`, only those that were theirs to decide."""
    closed, expired = _CLOSED, _UNANSWERED.where(waits.c.expires_at <= tx.now)
    if decider is not None:
        closed = closed.where(or_(decider.inbox_condition(closed_tasks), closed_tasks.c.closed_by == decider.name))
        expired = expired.where(decider.inbox_condition(waits))
    tasks: dict[int, TaskRecord] = {}
    for table, found, read in ((waits, expired, _expired_task), (closed_tasks, closed, _closed_task)):
        found = found if queue_ids is None else found.where(table.c.queue_id.in_(queue_ids))
        found = found if before is None else found.where(table.c.id < before)
        tasks |= {row.id: read(row) for row in tx.execute(found.order_by(table.c.id.desc()).limit(limit))}
    return [tasks[task_id] for task_id in sorted(tasks, reverse=True)[:limit]]


def get_task(tx: Transaction, task_id: int) -> TaskRecord:
    """Open or closed. One whose timer is due has expired, even if no worker has fired the timer yet."""
    if is_id(task_id):
        if (row := tx.execute(_UNANSWERED.where(waits.c.id == task_id)).first()) is not None:
            return _task(row) if row.expires_at is None or row.expires_at > tx.now else _expired_task(row)
        if (row := tx.execute(_CLOSED.where(closed_tasks.c.id == task_id)).first()) is not None:
            return _closed_task(row)
    raise no_such_task(task_id)


def no_such_task(task_id: int) -> UnknownTask:
    return UnknownTask(f"There is no open task {task_id}.")


def lock_open_tasks(tx: Transaction, task_ids: Collection[int]) -> list[TaskRecord]:
    """Nobody else decides, reassigns or withdraws them before the commit. Their items are locked too."""
    lock_items(tx, items.c.id.in_([each for task_id in task_ids if (each := get_task(tx, task_id).item_id)]))
    lock_waits(tx)
    tasks = [get_task(tx, task_id) for task_id in task_ids]
    for task in tasks:
        if task.status != "open":
            raise UnknownTask(f"Task {task.id} is no longer open. {task.ending()}")
    return tasks


def reassign_task(tx: Transaction, task_id: int, assignee: str | None, reason: str) -> TaskRecord:
    """None leaves it unassigned. Whoever was excluded stays so."""
    [task] = lock_open_tasks(tx, [task_id])
    if assignee is not None and names_in([assignee]) <= names_in(task.exclude):
        raise Invalid(f"Task {task.id} needs an assignee whom it does not exclude.")
    details = {name: getattr(task, name) for name in _REQUESTED} | {"form": task.form, "assignee": assignee}
    reassigned = update(waits).where(waits.c.id == task.id)
    tx.execute(reassigned.values(details=details, assignees=searchable([assignee or ""])))
    message = Sentence(
        "Reassigned the task '{title}' from {former} to {assignee}. {reason}",
        title=task.title,
        former=task.assignee or Sentence("anyone"),
        assignee=assignee or Sentence("anyone"),
        reason=reason,
    )
    history.record(tx, "task_reassigned", message, **place_of(task))
    return get_task(tx, task.id)


def place_of(task: TaskRecord | Row[Any]) -> dict[str, Any]:
    """Where its events belong."""
    return {name: getattr(task, name) for name in ("queue_id", "item_id", "instance_id", "element")}


def _task(row: Row[Any], **ending: Any) -> TaskRecord:
    stored = {name: getattr(row, name) for name in ("id", "queue", "reference", "created_at", "expires_at")}
    return TaskRecord(**place_of(row), **stored, **row.details, **ending)


def _expired_task(row: Row[Any]) -> TaskRecord:
    return _task(row, status="expired", closed_at=row.expires_at)


def _closed_task(row: Row[Any]) -> TaskRecord:
    ending = {name: getattr(row, name) for name in ("status", "closed_at", "closed_by", "entry_point")}
    if row.result is not None:
        answers = dict(row.result)
        ending |= {"action": answers.pop(ACTION, None), "answers": answers}
    return _task(row, **ending)
