"""A paused dispatcher starts no run by its schedule, its timer or a command. One that is under way goes on."""

from sqlalchemy import delete, select

from maestro_queues.errors import Conflict
from maestro_queues.intake.tables import dispatcher_pauses
from maestro_queues.jsondata import storable_text
from maestro_queues.queues import history
from maestro_queues.queues.queue import Pause
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


class DispatcherPaused(Conflict):
    pass


def paused_dispatchers(tx: Transaction) -> dict[str, Pause]:
    rows = tx.execute(select(dispatcher_pauses))
    return {row.dispatcher: Pause(at=row.paused_at, by=row.paused_by, reason=row.reason) for row in rows}


def require_not_paused(tx: Transaction, dispatcher: str) -> None:
    if (pause := paused_dispatchers(tx).get(dispatcher)) is not None:
        raise DispatcherPaused(f"The dispatcher '{dispatcher}' was paused by {pause.by}. Resume it first.")


def pause_dispatcher(tx: Transaction, dispatcher: str, queue_id: int | None, reason: str = "") -> None:
    # A firing takes this lock too, so none commits after the pause has.
    tx.lock(f"dispatcher/{dispatcher}")
    row = {"dispatcher": dispatcher, "paused_at": tx.now, "paused_by": tx.actor.agent, "reason": storable_text(reason)}
    if tx.execute(tx.insert_new(dispatcher_pauses).returning(dispatcher_pauses.c.dispatcher), row).first():
        message = Sentence("The dispatcher '{name}' was paused. {reason}", name=public(dispatcher), reason=reason)
        history.record(tx, "dispatcher_paused", message, queue_id=queue_id, level="WARNING")


def resume_dispatcher(tx: Transaction, dispatcher: str, queue_id: int | None) -> None:
    if tx.execute(delete(dispatcher_pauses).where(dispatcher_pauses.c.dispatcher == dispatcher)).rowcount:
        message = Sentence("The dispatcher '{name}' was resumed.", name=public(dispatcher))
        history.record(tx, "dispatcher_resumed", message, queue_id=queue_id)
