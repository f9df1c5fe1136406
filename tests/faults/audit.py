"""Compare the database with the plan and the ledger. It reads the tables directly, and has its own state table."""

from collections import Counter, defaultdict

from sqlalchemy import text

from tests.faults.workload import IDEMPOTENT, MAX_RETRIES, NOT_IDEMPOTENT

LOST, IN_PROGRESS, TWO_MARKS, RUN_TWICE, ILLEGAL, RERUN, WRONG_OUTCOME = (
    "items lost",
    "items or instances left in progress",
    "items with two marks",
    "steps not idempotent, run twice in one attempt",
    "illegal histories",
    "idempotent steps run again without an interruption",
    "outcomes that the ledger and the plan do not explain",
)
_MOVES = {
    (None, "new"),
    ("new", "in_progress"),
    ("in_progress", "new"),
    ("in_progress", "successful"),
    ("in_progress", "failed"),
    ("failed", "retried"),
}


def audit(tx, plans, effects):
    """What each check found, and counts of what happened. `plans` maps each reference to its payload."""
    items = tx.execute(text("SELECT id, reference, status, attempt, failure_reason FROM items ORDER BY id")).all()
    events = tx.execute(text("SELECT item_id, instance_id, kind, status, element FROM events ORDER BY id")).all()
    unfinished = tx.execute(text("SELECT id FROM instances WHERE ended_at IS NULL")).scalars().all()
    chains, histories = defaultdict(list), defaultdict(list)
    for item in items:
        chains[item.reference].append(item)
    for event in events:
        histories[event.item_id].append(event)
    runs = Counter((effect.item, effect.step) for effect in effects)
    in_instance = Counter((effect.instance, effect.step) for effect in effects if effect.step in IDEMPOTENT)
    interrupted = Counter((event.instance_id, event.element) for event in events if event.kind == "interrupted")
    found = {
        LOST: [reference for reference in plans if not _has_one_end(chains[reference])],
        IN_PROGRESS: [item.id for item in items if item.status == "in_progress"] + unfinished,
        TWO_MARKS: [item.id for item in items if _has_two_marks(histories[item.id])],
        RUN_TWICE: [key for key, count in runs.items() if key[1] in NOT_IDEMPOTENT and count > 1],
        ILLEGAL: [item.id for item in items if not _is_legal(item, histories[item.id])],
        RERUN: [key for key, count in in_instance.items() if count > 1 + interrupted[key]],
        WRONG_OUTCOME: [
            item.id for item in items if not _is_explained(item, plans[item.reference], runs, histories[item.id])
        ],
    }
    kinds, reasons = Counter(event.kind for event in events), [item.failure_reason or "" for item in items]
    happened = {
        "attempts": len(items),
        "successful": sum(item.status == "successful" for item in items),
        "failed": sum(item.status == "failed" for item in items),
        "handler calls": len(effects),
        "postponements": kinds["postponed"],
        "timer waits": kinds["waiting"],
        "recoveries": kinds["recovered"],
        "releases": kinds["released"],
        "stale instances refused": kinds["refused"],
        "steps interrupted": kinds["interrupted"],
        "attempts failed as outcome unknown": sum("outcome unknown" in reason for reason in reasons),
        "attempts failed after three recoveries": sum("3 recoveries" in reason for reason in reasons),
    }
    return found, happened


def _has_one_end(chain):
    statuses = [item.status for item in chain]
    numbered = [item.attempt for item in chain] == list(range(1, len(chain) + 1))
    return numbered and statuses[-1:] in (["successful"], ["failed"]) and set(statuses[:-1]) <= {"retried"}


def _has_two_marks(history):
    marks = [event for event in history if event.kind in ("succeeded", "failed", "postponed", "second_mark")]
    final = [event for event in marks if event.kind != "postponed"]
    return len(final) > 1 or len({event.instance_id for event in marks}) < len(marks)


def _is_legal(item, history):
    """Each move is allowed, each mark is by the instance that claimed, and the last move is the present status."""
    status = holder = None
    for event in (event for event in history if event.status is not None):
        if (status, event.status) not in _MOVES or (status == "in_progress" and event.instance_id != holder):
            return False
        status, holder = event.status, event.instance_id
    return status == item.status


def _is_explained(item, plan, runs, history):
    did_everything = all(runs[item.id, step] for step in IDEMPOTENT + NOT_IDEMPOTENT)
    errs, reason = item.attempt <= plan["errors"], item.failure_reason or ""
    retried_as_due = (item.status == "retried") == (item.attempt <= MAX_RETRIES)
    if item.status == "successful":
        return did_everything and not errs and not plan["refused"]
    if "planned refusal" in reason:
        return did_everything and not errs and plan["refused"] and item.status == "failed"
    if "planned error" in reason:
        return did_everything and errs and retried_as_due
    if "outcome unknown" in reason:
        return retried_as_due and any(each.kind == "interrupted" and each.element in NOT_IDEMPOTENT for each in history)
    if "3 recoveries" in reason:
        return sum(event.kind == "recovered" for event in history) == 3
    return item.status in ("new", "in_progress")
