"""Compare the database with the plan and the ledger. It reads the tables directly, and has its own state table."""

import json
from collections import Counter, defaultdict

from sqlalchemy import text

from tests.faults import effects
from tests.faults.alerts import alerts_due, check_alerts
from tests.faults.attachments import check_attachments
from tests.faults.limits import check_limits
from tests.faults.operators import AGENT
from tests.faults.performers import NEITHER
from tests.faults.workload import MAX_RETRIES, TELLS_SUCCESS

LOST, IN_PROGRESS, TWO_MARKS, ILLEGAL, UNEXPLAINED, WRONG_RETRY = (
    "items lost",
    "items or instances left in progress or in doubt",
    "items with two marks",
    "illegal histories",
    "failures that the ledger and the faults do not explain",
    "automatic retries that were wrongly made or left out",
)
_MOVES = {
    (None, "new"),
    ("new", "in_progress"),
    ("in_progress", "new"),
    ("in_progress", "successful"),
    ("in_progress", "failed"),
    *((source, "abandoned") for source in ("new", "in_progress", "failed")),
    *((source, "retried") for source in ("failed", "abandoned")),
}
_ITEMS = "SELECT id, reference, status, attempt, retries_used, failure_reason, in_doubt, output FROM items ORDER BY id"
_EVENTS = "SELECT item_id, instance_id, kind, status, element, agent, at FROM events ORDER BY id"
_UNFINISHED = "SELECT id FROM instances WHERE ended_at IS NULL UNION SELECT instance_id FROM state_entries"
_FILES = "SELECT reference, file_name, place FROM attachments JOIN items ON items.id = attachments.item_id"


def audit(tx, planned, entries, repeats, heard, store):
    """What each check found, and counts of what happened.

    `planned` maps each reference to its plan. `repeats` are the items that were retried with --repeat. `heard` has the
    event and the item of each alert that arrived. `store` is the folder of attachments.
    """
    items, events = tx.execute(text(_ITEMS)).all(), tx.execute(text(_EVENTS)).all()
    unfinished = tx.execute(text(_UNFINISHED)).scalars().all()
    chains, histories = defaultdict(list), defaultdict(list)
    for item in items:
        chains[item.reference].append(item)
    for event in events:
        histories[event.item_id].append(event)
    works = {name: effects.Work(steps=plan.steps, lines=plan.payload["lines"]) for name, plan in planned.items()}
    for entry in entries:
        works[entry.reference].entries.append(entry)
    for item in items:
        _take_note(works[item.reference], item, histories[item.id], repeats)
    found = {
        LOST: [reference for reference in planned if not _has_one_end(chains[reference])],
        IN_PROGRESS: [item.id for item in items if item.status == "in_progress" or item.in_doubt] + unfinished,
        TWO_MARKS: [item.id for item in items if _has_two_marks(histories[item.id])],
        ILLEGAL: [item.id for item in items if not _is_legal(item, histories[item.id])],
        UNEXPLAINED: [
            (item.id, item.failure_reason)
            for item in items
            if item.failure_reason and not _is_explained(item, works[item.reference], histories[item.id])
        ],
        WRONG_RETRY: [item.id for item in items if not _is_retried_as_due(item, histories[item.id])],
    } | {check: [] for check in effects.CHECKS}
    for reference, work in works.items():
        for check in effects.check_effects(work):
            found[check].append(reference)
    broken_limits, used_limits = check_limits(planned, items, histories, entries)
    due = [alert for item in items for alert in _alerts_of(item, planned[item.reference], histories[item.id])]
    files, loose = tx.execute(text(_FILES)).all(), tx.execute(text("SELECT key, place FROM loose_files")).all()
    invoiced = [reference for reference, plan in planned.items() if plan.payload["has_invoice"]]
    found |= broken_limits | check_alerts(due, heard) | check_attachments(invoiced, entries, files, loose, store)
    generated = {"items of generated performers": sum(len(plan.steps) > 1 for plan in planned.values())}
    extras = {"attachments": len(files), "alerts": len(due)}
    return found, generated | _count(items, events, entries) | used_limits | extras


def _alerts_of(item, plan, history):
    tells_success = plan.queue == TELLS_SUCCESS
    return alerts_due(item.id, history, was_retried=_was_retried_automatically(history), tells_success=tells_success)


def _take_note(work, item, history, repeats):
    if item.id in repeats:
        work.repeats.append(item.id)
    work.interruptions.update((event.instance_id, event.element) for event in history if event.kind == "interrupted")
    if item.status == "successful":
        work.succeeded_in = next((event.instance_id for event in history if event.kind == "succeeded"), "")
        work.output = json.loads(item.output or "null")


def _count(items, events, entries):
    kinds, reasons = Counter(event.kind for event in events), [item.failure_reason or "" for item in items]
    statuses, did = Counter(item.status for item in items), Counter(entry.kind for entry in entries)
    return {
        "attempts": len(items),
        "successful": statuses["successful"],
        "left failed or abandoned": statuses["failed"] + statuses["abandoned"],
        "effects": did["effect"],
        "refusals": did["refuse"],
        "postponements": kinds["postponed"],
        "timer waits": kinds["waiting"],
        "recoveries": kinds["recovered"],
        "releases": kinds["released"],
        "stale instances refused": kinds["refused"],
        "steps interrupted": kinds["interrupted"],
        "attempts in doubt": kinds["in_doubt"],
        "attempts stopped at a finished step": sum(map(_stopped_at_a_finished_step, reasons)),
        "attempts failed after three recoveries": sum("3 recoveries" in reason for reason in reasons),
    }


def _has_one_end(chain):
    statuses = [item.status for item in chain]
    numbered = [item.attempt for item in chain] == list(range(1, len(chain) + 1))
    ends = statuses[-1:] in (["successful"], ["failed"], ["abandoned"])
    return numbered and ends and set(statuses[:-1]) <= {"retried"}


def _has_two_marks(history):
    marks = [event for event in history if event.kind in ("succeeded", "failed", "postponed", "second_mark")]
    final = [event for event in marks if event.kind != "postponed"]
    return len(final) > 1 or len({event.instance_id for event in marks}) < len(marks)


def _is_legal(item, history):
    """Each move is allowed, each mark is by the instance that claimed, and the last move is the present status."""
    status = holder = None
    for event in (event for event in history if event.status is not None):
        if event.status == "abandoned":
            is_entitled = event.agent == AGENT
        else:
            is_entitled = status != "in_progress" or event.instance_id == holder
        if (status, event.status) not in _MOVES or not is_entitled:
            return False
        status, holder = event.status, event.instance_id
    return status == item.status


def _stopped_at_a_finished_step(reason):
    return "idempotent" in reason and "once" in reason


def _is_explained(item, work, history):
    reason, did = item.failure_reason, {entry.kind for entry in work.entries if entry.item == item.id}
    named = [step for step in work.steps if step.id in reason]
    if "planned refusal" in reason:
        return "refuse" in did
    if "planned error" in reason:
        return "raise" in did
    if _stopped_at_a_finished_step(reason):
        finished = {effect.step for effect in work.effects if effect.item <= item.id}
        return any(step.declared == NEITHER and step.id in finished for step in named)
    interrupted = any(event.kind == "interrupted" for event in history)
    if "outcome unknown" in reason:
        return interrupted
    if "3 recoveries" in reason:
        return sum(event.kind == "recovered" for event in history) == 3
    # Any step can be late, on a worker that is frozen.
    may_be_late = any(step.has_timeout for step in named)
    if "cannot be postponed" in reason:
        return "defer" in did and (interrupted or may_be_late or "raise" in did)
    return "timed out" in reason and may_be_late


def _was_retried_automatically(history):
    return any(event.kind == "retried" and event.agent != AGENT for event in history)


def _is_retried_as_due(item, history):
    reason = item.failure_reason or ""
    was_retried = _was_retried_automatically(history)
    in_doubt = any(event.kind == "in_doubt" for event in history)
    if in_doubt or "planned refusal" in reason or _stopped_at_a_finished_step(reason):
        return not was_retried
    return "planned error" not in reason or was_retried == (item.retries_used < MAX_RETRIES)
