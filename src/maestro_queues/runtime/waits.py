"""Durable waits: one row for each timer, message, person or item that an instance waits for.

Whoever answers a wait only sets its `due_at`, and never touches the instance. So an answer cannot race with
the worker that is parking the instance: the next worker to look finds a due wait either way.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import Row, bindparam, delete, func, insert, select, update

from maestro_queues.engine.requests import Request, StepError, Timer
from maestro_queues.queues.chain import ChainEnded, chain_outcome
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.lookup import attempts_of
from maestro_queues.queues.orchestrator_shape import orchestrator_record
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.effects import task_decided
from maestro_queues.runtime.provenance import note_received
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.tables import waits
from maestro_queues.sentences import Sentence, joined
from maestro_queues.store.locks import Rank
from maestro_queues.store.prepared import id_rows, with_id
from maestro_queues.store.transaction import Transaction

ITEM_REMOVED = StepError(code="QueueItemFailed", message="Retention has removed the item.")

_INSERT = insert(waits)
# With the same columns, waits share one batch, and so get their ids in the order in which they were opened.
_BLANK = dict.fromkeys(str(column.name) for column in waits.c if column.nullable)
_DUE = (
    select(waits)
    .where(waits.c.instance_id.in_(bindparam("instances", expanding=True)), waits.c.due_at <= bindparam("now"))
    .order_by(waits.c.due_at, waits.c.id)
)
# Every checkpoint stores the answers in hand, so an instance with thousands of them takes a few at a time.
_COLLECTED_AT_ONCE = 50
_FIRST_DUE = (
    select(waits)
    .where(waits.c.instance_id == bindparam("instance"), waits.c.due_at <= bindparam("now"))
    .order_by(waits.c.due_at, waits.c.id)
    .limit(_COLLECTED_AT_ONCE + 1)
)
_OF_REQUESTS = (
    waits.c.instance_id == bindparam("instance"),
    waits.c.request_id.in_(bindparam("requests", expanding=True)),
)
_CLOSE = delete(waits).where(*_OF_REQUESTS).returning(waits)
# Compared as an expression, so that no planner reads the index of all of an instance's due waits.
_CLOSE_ANSWERED = _CLOSE.where(func.coalesce(waits.c.due_at, waits.c.due_at).is_not(None))
_UNANSWERED = waits.c.due_at.is_(None)
_AWAITED = {
    postgres: select(waits.c.awaited_item).where(with_id(waits.c.awaited_item, postgres), _UNANSWERED)
    for postgres in (False, True)
}
_ANSWER = update(waits).where(waits.c.awaited_item == bindparam("chain"), _UNANSWERED)
_NEXT = select(func.min(waits.c.due_at)).where(
    waits.c.deployment_id == bindparam("deployment"), waits.c.due_at > bindparam("now")
)
_DESCRIPTIONS = select(waits.c.id, waits.c.description).where(*_OF_REQUESTS)
_DESCRIBED = 3
_CLOSED_AT_ONCE = 5000


def open_wait(tx: Transaction, run: Run, request: Request, kind: str, description: Sentence, **values: Any) -> None:
    row = {
        "instance_id": run.id,
        "request_id": request.id,
        "deployment_id": run.deployment_id,
        "queue_id": run.queue_id,
        "item_id": run.item_id,
        "kind": kind,
        "element": request.element,
        "description": description,
        "created_at": tx.now,
    }
    tx.batch(_INSERT, _BLANK | row | values)
    run.steps.waits.add(request.id)


def open_timer(tx: Transaction, run: Run, timer: Timer) -> None:
    description = Sentence("a timer, until {until}", until=timer.due.replace(microsecond=0))
    open_wait(tx, run, timer, "timer", description, due_at=timer.due)


def close_waits(tx: Transaction, run: Run, request_ids: Iterable[str]) -> list[Any]:
    """Remove these requests' rows, and return them."""
    closing = [request_id for request_id in request_ids if request_id in run.steps.waits]
    run.steps.waits.difference_update(closing)
    rows: list[Any] = []
    for first in range(0, len(closing), _CLOSED_AT_ONCE):
        some = closing[first : first + _CLOSED_AT_ONCE]
        which = {"instance": run.id, "requests": some}
        # Nobody else writes to a timer, or to a wait that has its answer.
        closed = list(tx.execute(_CLOSE_ANSWERED, which))
        if len(closed) < len(some):
            lock_waits(tx)
            closed += tx.execute(_CLOSE, which)
        rows += closed
    return rows


def lock_waits(tx: Transaction) -> None:
    """Before answering or removing a wait that has no answer yet."""
    tx.lock(0, Rank.WAITS)


def look_for_item_waits(tx: Transaction) -> None:
    """With the next statement, find which of the items ended so far nothing awaits. The commit then need not ask."""
    if not tx.is_postgres:
        return
    if chains := list(_maybe_awaited(tx, (fact for fact in tx.announced if isinstance(fact, ChainEnded)))):

        def note(rows: list[Any]) -> None:
            tx.checked.update(("not awaited", chain) for chain in set(chains) - {row.awaited_item for row in rows})

        tx.fetch_later(_AWAITED[tx.is_postgres], *id_rows(chains, tx.is_postgres), then=note)


def answer_item_waits(tx: Transaction, endings: Iterable[ChainEnded]) -> None:
    """No wait can be missed: whoever opens one locks its item, as this transaction has."""
    if not (by_chain := _maybe_awaited(tx, endings)):
        return
    for (chain,) in set(tx.fetch(_AWAITED[tx.is_postgres], *id_rows(by_chain, tx.is_postgres))):
        lock_waits(tx)
        answer = chain_outcome(by_chain[chain].item, by_chain[chain].status)
        tx.batch(_ANSWER, {"chain": chain, "due_at": tx.now, "answer": answer})
        tx.wake_workers()


def collect_due(tx: Transaction, runs: Collection[Run]) -> list[Run]:
    """Give these instances the answers to their due waits, earliest first. Returns those that got one."""
    few = {run.id: run for run in runs if len(run.steps.waits) <= _COLLECTED_AT_ONCE}
    found: dict[str, list[Row[Any]]] = {instance_id: [] for instance_id in few}
    for row in tx.execute(_DUE, {"instances": list(few), "now": tx.now}) if few else ():
        found[row.instance_id].append(row)
    woken = {}
    for run in runs:
        due = found[run.id] if run.id in few else _first_due(tx, run)
        run.steps.more_due = len(due) > _COLLECTED_AT_ONCE
        in_hand = {answer.request_id for answer in run.driver.answers}
        for row in (row for row in due if row.request_id not in in_hand):
            woken[run.id] = run
            run.driver.answers.append(_answer_of(tx, run, row))
    return list(woken.values())


def _first_due(tx: Transaction, run: Run) -> list[Row[Any]]:
    return list(tx.execute(_FIRST_DUE, {"instance": run.id, "now": tx.now}))


def _answer_of(tx: Transaction, run: Run, wait: Row[Any]) -> Answer:
    if wait.kind == "item":
        return _outcome_of_item(tx, run, wait)
    answer = Answer(wait.request_id, wait.answer and wait.answer["result"])
    task_decided(run, answer.request_id, answer.result)
    return answer


def next_wait_due(tx: Transaction, deployment_ids: Iterable[int]) -> datetime | None:
    times = (tx.execute(_NEXT, {"deployment": each, "now": tx.now}).scalar() for each in deployment_ids)
    return min(filter(None, times), default=None)


def describe_waits(tx: Transaction, run: Run) -> Sentence:
    """Of an idle instance, whose every request is a wait."""
    oldest = {"instance": run.id, "requests": list(islice(run.engine.requests, _DESCRIBED))}
    first = [row.description for row in sorted(tx.execute(_DESCRIPTIONS, oldest), key=lambda row: row.id)]
    more = len(run.steps.waits) - len(first)
    return joined("; ", [*first, Sentence("and {more:,} more", more=more)] if more > 0 else first)


def _maybe_awaited(tx: Transaction, endings: Iterable[ChainEnded]) -> dict[int, ChainEnded]:
    by_chain = {ending.item.first_attempt: ending for ending in endings}
    return {chain: ending for chain, ending in by_chain.items() if ("not awaited", chain) not in tx.checked}


def _outcome_of_item(tx: Transaction, run: Run, wait: Row[Any]) -> Answer:
    request_id, answer = wait.request_id, wait.answer
    # By id, not the latest: an operator may have retried the item since it ended.
    item = next((item for item in attempts_of(tx, wait.awaited_item) if item.id == answer["item"]), None)
    if item is None:
        return Answer(request_id, error=ITEM_REMOVED)
    note_received(tx, run, item, wait.element)
    record, failure = orchestrator_record(item), item.failure
    if answer["status"] == Status.SUCCESSFUL:
        return Answer(request_id, record)
    outcome = f"failed: {failure.reason}" if failure else f"was {answer['status']}."
    error = StepError(
        code="QueueItemFailed",
        message=f"The item '{item.reference or item.id}' of the queue '{item.queue}' {outcome}",
        detail=failure.detail if failure else "",
        business=failure is None or failure.type is FailureType.BUSINESS,
        response=record,
    )
    return Answer(request_id, error=error)
