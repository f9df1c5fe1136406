"""Tasks that wait for a person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Row, select, update

from maestro_queues.engine.requests import HumanTask
from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.jsondata import bounded, dumps
from maestro_queues.queues import history
from maestro_queues.queues.read_only import items, queues
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.tables import waits
from maestro_queues.runtime.waits import open_wait
from maestro_queues.sentences import Sentence
from maestro_queues.store.columns import constant, is_id
from maestro_queues.store.transaction import Transaction

_OPEN = (
    select(waits, queues.c.name.label("queue"), items.c.reference)
    .select_from(
        waits.outerjoin(queues, queues.c.id == waits.c.queue_id).outerjoin(items, items.c.id == waits.c.item_id)
    )
    .where(waits.c.kind == constant("task"), waits.c.due_at.is_(None))
)
_KINDS: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "integer": (int,),
    **dict.fromkeys(("number", "double", "float"), (int, float)),
}


class UnknownTask(NotFound):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class OpenTask:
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
    assignee: str | None
    priority: str | None
    created_at: datetime


def open_task(tx: Transaction, run: Run, task: HumanTask) -> None:
    details = {name: getattr(task, name) for name in ("title", "options", "inputs", "fields", "assignee", "priority")}
    open_wait(tx, run, task, "task", Sentence("a person: {title}", title=task.title[:300]), details=details)


def list_tasks(
    tx: Transaction, *, queue_ids: Collection[int] | None = None, after: int = 0, limit: int | None = None
) -> list[OpenTask]:
    """Oldest first."""
    found = _OPEN.where(waits.c.id > after).order_by(waits.c.id).limit(limit)
    return [
        _task(row) for row in tx.execute(found if queue_ids is None else found.where(waits.c.queue_id.in_(queue_ids)))
    ]


def get_task(tx: Transaction, task_id: int, *, lock: bool = False) -> OpenTask:
    found = _OPEN.where(waits.c.id == task_id)
    row = tx.execute(found.with_for_update(of=waits) if lock else found).first() if is_id(task_id) else None
    if row is None:
        raise UnknownTask(f"There is no open task {task_id}. It may have been completed, or have timed out.")
    return _task(row)


def complete_task(
    tx: Transaction, task_id: int, *, action: str | None = None, answers: Mapping[str, Any] | None = None
) -> OpenTask:
    """Record a person's decision. A worker then carries the instance on."""
    task = get_task(tx, task_id, lock=True)
    result = bounded(dict(answers or {}), "the answer")
    # The diagram reads `Comment`, so an answer typed as `comment` would be lost.
    spelling = {name.casefold(): name for name in ("Action", *task.fields)} if task.options or task.fields else {}
    for name in [name for name in result if name not in task.fields]:
        if (known := spelling.get(name.casefold(), name)) not in result:
            result[known] = result.pop(name)
    action = action if action is not None else result.get("Action")
    if task.options:
        chosen = next((option for option in task.options if option.casefold() == str(action).casefold()), None)
        if action is None or chosen is None:
            hint = did_you_mean(str(action or ""), task.options)
            raise Invalid(f"Task {task.id} needs one of these actions: {', '.join(task.options)}.{hint}")
        action = chosen
    if action is not None:
        result["Action"] = bounded(action, "the action")
    for name, declared in task.fields.items():
        if declared == "string" and isinstance(result.get(name), int):
            # `--answer account=1234` arrives as a number.
            result[name] = dumps(result[name])
        if result.get(name) is not None and declared in _KINDS and type(result[name]) not in _KINDS[declared]:
            raise Invalid(f"The answer '{name}' must be of type {declared}, not {result[name]!r:.80}.")
    tx.execute(update(waits).where(waits.c.id == task.id).values(due_at=tx.now, answer={"result": result}))
    ending = Sentence(" with: {action}.", action=action) if action else Sentence(".")
    history.record(
        tx,
        "decided",
        Sentence("Completed the task '{title}'{ending}", title=task.title, ending=ending),
        queue_id=task.queue_id,
        item_id=task.item_id,
        instance_id=task.instance_id,
        element=task.element,
    )
    tx.wake_workers()
    return task


def _task(row: Row[Any]) -> OpenTask:
    place = ("id", "element", "instance_id", "queue_id", "queue", "item_id", "reference", "created_at")
    return OpenTask(**{name: getattr(row, name) for name in place}, **row.details)
