"""How a person's task ends: it is decided, its timer runs out, or it is withdrawn. Each leaves a closed task behind."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Row, delete, insert, select, update

from maestro_queues.queues import history
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.form_schema import ACTION, COMPLETED_AT, COMPLETED_BY
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.mark import show_wait
from maestro_queues.runtime.human_tasks import TaskRecord, get_task, lock_open_tasks, place_of
from maestro_queues.runtime.tables import closed_tasks, instances, waits
from maestro_queues.runtime.task_forms import checked_result
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import iso

_KEPT = [str(column.name) for column in closed_tasks.c if column.name in waits.c]
_INSERT = insert(closed_tasks)


def complete_task(
    tx: Transaction,
    task_id: int,
    *,
    action: str | None = None,
    answers: Mapping[str, Any] | None = None,
    by: str | None = None,
    entry_point: str = "Python",
    asked_only: bool = False,
) -> TaskRecord:
    """Record a decision, once the caller has checked that it is `by`'s to make. A worker then carries on."""
    [task] = lock_open_tasks(tx, [task_id])
    by = by or tx.actor.agent
    result = checked_result(task, action, answers or {}, asked_only=asked_only)
    answer = {"result": result | {COMPLETED_BY: by, COMPLETED_AT: iso(tx.now)}}
    waiting_for = Sentence("a worker, now that this task is decided: {title}", title=task.title[:300])
    answered = update(waits).where(waits.c.id == task.id).values(due_at=tx.now, answer=answer, description=waiting_for)
    wait = tx.execute(answered.returning(waits)).one()
    _keep(tx, wait, status="decided", closed_at=tx.now, closed_by=by, entry_point=entry_point, result=result)
    _show_on_item(tx, task, waiting_for)
    message = Sentence(
        "Completed the task '{title}'{ending} Decided by {by}, from {entry_point}.",
        title=task.title,
        ending=Sentence(" with: {action}.", action=result[ACTION]) if result.get(ACTION) else Sentence("."),
        by=public(by),
        entry_point=public(entry_point),
    )
    history.record(tx, "decided", message, **place_of(task))
    tx.wake_workers()
    return get_task(tx, task.id)


def withdraw_tasks(tx: Transaction, removed: Iterable[Row[Any]], *, by: str | None = None) -> None:
    """Account for the tasks among these waits, which have been removed. `by` is None if the diagram did that."""
    for wait in (wait for wait in removed if wait.kind == "task"):
        title, place = wait.details["title"], place_of(wait)
        if wait.answer is not None:
            tx.execute(delete(closed_tasks).where(closed_tasks.c.id == wait.id))
            text = Sentence("The decision was not used: a timer, another event or a cancellation ended the task first.")
            history.record(tx, "decided_late", text, level="WARNING", **place)
        if wait.answer is None and wait.expires_at is not None and wait.expires_at <= tx.now:
            _keep(tx, wait, status="expired", closed_at=wait.expires_at)
            text = Sentence("Nobody decided the task '{title}' by {at}.", title=title, at=wait.expires_at)
            history.record(tx, "task_expired", text, level="WARNING", **place)
        else:
            _keep(tx, wait, status="withdrawn", closed_at=tx.now, closed_by=by)
            history.record(tx, "task_withdrawn", Sentence("The task '{title}' was withdrawn.", title=title), **place)


def _keep(tx: Transaction, wait: Row[Any], **ending: Any) -> None:
    kept = {name: getattr(wait, name) for name in _KEPT}
    tx.batch(_INSERT, kept | dict.fromkeys(("closed_by", "entry_point", "result")) | ending)


def _show_on_item(tx: Transaction, task: TaskRecord, waiting_for: Sentence) -> None:
    parked = (instances.c.id == task.instance_id, instances.c.status == "waiting", instances.c.mark.is_(None))
    if task.item_id is not None and (token := tx.execute(select(instances.c.claim).where(*parked)).scalar()):
        show_wait(tx, Claim(item=get_item(tx, task.item_id), token=token, instance_id=task.instance_id), waiting_for)
