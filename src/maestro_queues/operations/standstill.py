"""Why is nothing moving? One sentence, with the cure."""

from sqlalchemy import select

from maestro_queues.operations.health_views import QueueHealth, Standstill, StandstillCode
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.admission import closed, holding_back
from maestro_queues.runtime.read_only import waits
from maestro_queues.runtime.roster import WorkerRecord
from maestro_queues.runtime.versions import stored_versions
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import describe_duration

_NO_WORKER = "No live worker drains this queue: start one with `maestro-queues work`."


def why_nothing_moves(
    tx: Transaction, queue: Queue, health: QueueHealth, workers: list[WorkerRecord]
) -> Standstill | None:
    if (pause := queue.pause) is not None:
        ago = describe_duration(max(tx.now, pause.at) - pause.at)
        return _stuck(
            "paused", f"The queue was paused by {pause.by} {ago} ago{': ' + pause.reason if pause.reason else '.'}"
        )
    faults = [fault for fault in health.session_faults if not fault.sessions]
    if faults and len(faults) >= len(workers) and (health.ready or health.running or _has_answered_waits(tx, queue)):
        if workers and (trying := next((fault for fault in faults if not fault.gave_up), None)):
            return _calm("no_session", trying.sentence)
        sentence = faults[-1].with_cure(queue.name)
        return _stuck("no_session", sentence if faults[-1].gave_up else f"{sentence} {_NO_WORKER}")
    unattended = queue.has_performer and all(worker.stopping for worker in workers)
    allowance = holding_back(tx, queue) if health.ready else closed(tx, queue)
    if allowance and allowance.until and (health.ready or _has_answered_waits(tx, queue)):
        sentence = f"{allowance.explanation} {_NO_WORKER}" if unattended else allowance.explanation
        return Standstill(code=allowance.limit, sentence=sentence, needs_attention=unattended, until=allowance.until)
    if unattended and (health.ready or (health.running and not health.workers) or _has_answered_waits(tx, queue)):
        return _stuck("no_worker", _NO_WORKER)
    if health.ready:
        if health.hung and not health.running:
            return _stuck("hung", f"The handler of '{health.hung[0].element}' has hung: restart its worker.")
        if allowance is not None:
            return _calm(allowance.limit, allowance.explanation)
        if not (queue.has_performer or health.running or health.pace):
            sentence = "The queue has no performer, and no outside robot has taken an item lately."
            return _stuck("no_performer", sentence)
        return None
    if health.running:
        return None
    if health.next_due is not None:
        others = f", or waiting ({health.waiting:,})" if health.waiting else ""
        due = describe_duration(health.next_due - tx.now)
        return _calm("all_postponed", f"Every unfinished item is postponed{others}, and the next is due in {due}.")
    if health.waiting:
        return _calm("all_waiting", "Every unfinished item waits for a person, a timer, a message or another item.")
    return _calm("empty", "There is nothing to do: no item is new or in progress.")


def _has_answered_waits(tx: Transaction, queue: Queue) -> bool:
    versions = stored_versions(tx, "performer", queue.name).keys()
    due = select(waits.c.id).where(waits.c.deployment_id.in_(versions), waits.c.due_at <= tx.now)
    return tx.execute(due.limit(1)).first() is not None


def _stuck(code: StandstillCode, sentence: str) -> Standstill:
    return Standstill(code=code, sentence=sentence, needs_attention=True)


def _calm(code: StandstillCode, sentence: str) -> Standstill:
    return Standstill(code=code, sentence=sentence, needs_attention=False)
