"""Retry a few, follow them to their marks, and release the rest in batches only while they succeed.

All of its state is stored, and `advance_sample_retries` is one bounded step that any worker may take. A batch is
released only when every earlier retry has ended. An item counts as failed once its chain has, automatic retries
included; a postponed or waiting one is still being followed.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import computed_field
from sqlalchemy import Row, bindparam, func, insert, or_, select, update

from maestro_queues.access.principal import MASKED, Principal
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import Retry, act
from maestro_queues.operations.bulk import PER_TRANSACTION, eligible
from maestro_queues.operations.causes import with_causes
from maestro_queues.operations.conditions import conditions, statuses_of
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import matching_ids
from maestro_queues.operations.tables import sample_retries
from maestro_queues.operations.tables import sample_retry_items as members
from maestro_queues.operations.views import View
from maestro_queues.queues import history
from maestro_queues.queues.intervene import FinishedSteps, require_no_choice
from maestro_queues.queues.item import Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items, queues
from maestro_queues.queues.steps import first_needing_choice
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.columns import is_id
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction

_LISTED_AT_ONCE = 5000

SampleStatus = Literal["preparing", "sampling", "releasing", "completed", "stopped", "cancelled"]
MemberState = Literal["held", "released", "succeeded", "failed", "skipped"]

_RECORDS = select(sample_retries, queues.c.name.label("queue")).join(queues, queues.c.id == sample_retries.c.queue_id)
FOLLOWING = or_(
    sample_retries.c.ended_at.is_(None),
    sample_retries.c.released > sample_retries.c.succeeded + sample_retries.c.failed,
)
"""One that has stopped still follows the retries that were out, so that its figures come true."""
_FOLLOWED = _RECORDS.where(FOLLOWING, sample_retries.c.status != "preparing")
_MEMBER = update(members).where(members.c.sample_retry_id == bindparam("run"), members.c.position == bindparam("at"))
_LATEST = select(items.c.status).where(items.c.first_attempt == members.c.first_attempt).order_by(items.c.id.desc())


class UnknownSampleRetry(NotFound):
    pass


class SampleRetry(View):
    id: int
    queue_id: int
    queue: str
    status: SampleStatus
    sample: int
    batch: int
    tolerate: int
    """Failures allowed after the sample, which itself must succeed whole."""
    total: int
    released: int
    succeeded: int
    failed: int
    skipped: int
    """Could not be retried: they had changed since they were chosen, were in doubt, or had lost their reference."""
    note: str | None
    """Why it ended as it did."""
    agent: str
    machine: str
    started_at: datetime
    ended_at: datetime | None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def in_flight(self) -> int:
        return self.released - self.succeeded - self.failed

    @computed_field  # type: ignore[prop-decorator]
    @property
    def held(self) -> int:
        """Not retried so far. They are still failed or abandoned."""
        return self.total - self.released - self.skipped


class SampleRetryItem(View):
    position: int
    item_id: int
    state: MemberState
    retry_id: int | None
    note: str | None
    """Why it was skipped."""


def start_sample_retry(
    database: Database,
    queue: Queue,
    wanted: ItemFilter,
    *,
    sample: int = 5,
    batch: int = 100,
    tolerate: int = 0,
    finished_steps: FinishedSteps | None = None,
    actor: Actor | None = None,
    reader: Principal,
) -> SampleRetry:
    """Fix which items it covers, and release the sample. That takes from each cause of failure in turn."""
    with database.read() as tx:
        chosen_at = tx.now
    wanted = eligible(wanted.but(queue_ids=(queue.id,)), Retry())
    ids = list(matching_ids(database, wanted, reader=reader))
    if not ids:
        raise Conflict("No failed item matches, so there is nothing to retry. Ask for abandoned ones by their status.")
    if wanted.as_of is not None:
        _require_no_run_since(database, queue, wanted.as_of, ids)
    if finished_steps is None:
        _require_no_choice(database, ids)
    ids = _causes_in_turn(database, ids)
    with database.write(actor) as tx:
        plan = {"sample": sample, "batch": batch, "tolerate": tolerate, "total": len(ids), "owed": sample}
        origin = {"queue_id": queue.id, "agent": tx.actor.agent, "machine": tx.actor.machine, "started_at": chosen_at}
        row = plan | origin | dict.fromkeys(("released", "succeeded", "failed", "skipped"), 0) | {"status": "preparing"}
        new = insert(sample_retries).values(finished_steps=finished_steps)
        run_id = tx.execute(new.returning(sample_retries.c.id), row).scalar_one()
    for first in range(0, len(ids), _LISTED_AT_ONCE):
        with database.write(actor) as tx:
            _enlist(tx, run_id, wanted, ids[first : first + _LISTED_AT_ONCE], first)
    with database.write(actor) as tx:
        if (run := _locked(tx, run_id)).status == "preparing":
            _save(tx, run, status="sampling")
            _tell(tx, run, f"began, with a sample of {min(sample, len(ids)):,} of {len(ids):,} items.")
            _advance(tx, _locked(tx, run_id))
        return get_sample_retry(tx, run_id)


def advance_sample_retries(database: Database, *, stall_limit: timedelta | None = None) -> int:
    """One step for each that is under way, in the name of whoever started it. Returns how many items it released."""
    with database.read() as tx:
        due = _with_news(tx)
    released = 0
    for run in due:
        with database.write(Actor(agent=run.agent, machine=run.machine), stall_limit=stall_limit) as tx:
            released += _advance(tx, _locked(tx, run.id))
    return released


def sample_retries_due(tx: Transaction, queue_names: Collection[str]) -> bool:
    """Whether one on these queues is about to take a step, so that a drain should wait for it."""
    folded = {name.casefold() for name in queue_names}
    return any(run.queue.casefold() in folded for run in _with_news(tx))


def cancel_sample_retry(tx: Transaction, sample_retry_id: int) -> SampleRetry:
    """Release no more. Retries that are out already go on."""
    run = _locked(tx, get_sample_retry(tx, sample_retry_id).id)
    if run.ended_at is not None:
        raise Conflict(f"The sample-first retry {run.id} is {run.status} already.")
    _end(tx, run, "cancelled", f"Cancelled by {tx.actor.agent}.")
    return get_sample_retry(tx, run.id)


def get_sample_retry(tx: Transaction, sample_retry_id: int) -> SampleRetry:
    found = _RECORDS.where(sample_retries.c.id == sample_retry_id)
    if not is_id(sample_retry_id) or (row := tx.execute(found).first()) is None:
        raise UnknownSampleRetry(f"There is no sample-first retry {sample_retry_id}.")
    return _record(row)


def list_sample_retries(
    tx: Transaction, *, queue_ids: Collection[int] | None = None, under_way: bool = False, limit: int = 50
) -> list[SampleRetry]:
    """Newest first."""
    found = _RECORDS.order_by(sample_retries.c.id.desc()).limit(limit)
    if queue_ids is not None:
        found = found.where(sample_retries.c.queue_id.in_(queue_ids))
    if under_way:
        found = found.where(sample_retries.c.ended_at.is_(None))
    return [_record(row) for row in tx.execute(found)]


def sample_retry_items(
    tx: Transaction, sample_retry_id: int, *, states: Collection[str] = (), after: int = 0, limit: int | None = 100
) -> list[SampleRetryItem]:
    """In the order of release, so the sample comes first. For the next page, pass the last position as `after`."""
    found = select(*(members.c[name] for name in SampleRetryItem.model_fields))
    found = found.where(members.c.sample_retry_id == sample_retry_id, members.c.position > after)
    if states:
        found = found.where(members.c.state.in_(states))
    return [SampleRetryItem(**row._asdict()) for row in tx.execute(found.order_by(members.c.position).limit(limit))]


def _require_no_choice(database: Database, ids: list[int]) -> None:
    """Asked now, while there is someone to answer. Later, such an item would only be skipped."""
    for first in range(0, len(ids), _LISTED_AT_ONCE):
        with database.read() as tx:
            if (item_id := first_needing_choice(tx, ids[first : first + _LISTED_AT_ONCE])) is not None:
                require_no_choice(tx, get_item(tx, item_id))


def _causes_in_turn(database: Database, ids: list[int]) -> list[int]:
    """A sample of the oldest few could all share the one cause that has been mended."""
    groups: dict[str | None, list[int]] = defaultdict(list)
    for first in range(0, len(ids), _LISTED_AT_ONCE):
        some = ids[first : first + _LISTED_AT_ONCE]
        with database.read() as tx:
            causes = {row.id: cause for row, cause in with_causes(tx, some)}
        for item_id in some:
            groups[causes.get(item_id)].append(item_id)
    largest_first = sorted(groups.values(), key=len, reverse=True)
    turns = ((turn, rank, each) for rank, group in enumerate(largest_first) for turn, each in enumerate(group))
    return [item_id for _, _, item_id in sorted(turns)]


def _require_no_run_since(database: Database, queue: Queue, as_of: datetime, ids: list[int]) -> None:
    """Held items still match, so a confirmation that is sent again would release a second sample."""
    runs, chosen = sample_retries.c, set(ids)
    since = select(runs.id, runs.agent, members.c.item_id).where(
        runs.queue_id == queue.id, runs.started_at >= as_of, members.c.sample_retry_id == runs.id
    )
    with database.read() as tx:
        if run := next((row for row in tx.execute(since).all() if row.item_id in chosen), None):
            raise Conflict(f"Since the count, {run.agent} has started sample-first retry {run.id} on these items.")


def _enlist(tx: Transaction, run_id: int, wanted: ItemFilter, ids: list[int], before: int) -> None:
    found = tx.execute(select(items.c.id, items.c.first_attempt, items.c.status).where(items.c.id.in_(ids))).all()
    chain_of = {row.id: row.first_attempt for row in found}
    # One that has moved on since it was listed is given a status that it no longer has.
    allowed = statuses_of(wanted)
    status_of = {row.id: row.status for row in found if row.status in allowed}
    rows = [
        {"sample_retry_id": run_id, "position": n, "item_id": each, "first_attempt": chain_of.get(each) or each}
        | {"chosen_status": status_of.get(each) or allowed[0].value}
        for n, each in enumerate(ids, before + 1)
    ]
    tx.execute(insert(members).values(state="held"), rows)


def _with_news(tx: Transaction) -> list[Row[Any]]:
    followed = tx.execute(_FOLLOWED).all()
    return [
        run for run in followed if run.owed or run.released == run.succeeded + run.failed or _ended_retries(tx, run)
    ]


def _ended_retries(tx: Transaction, run: Row[Any]) -> list[Row[Any]]:
    latest = _LATEST.limit(1).scalar_subquery().label("status")
    followed = select(members.c.position, members.c.item_id, members.c.retry_id, latest)
    rows = tx.execute(followed.where(members.c.sample_retry_id == run.id, members.c.state == "released"))
    return [row for row in rows if row.status not in (Status.NEW, Status.IN_PROGRESS)]


def _advance(tx: Transaction, run: Row[Any]) -> int:
    ended = _ended_retries(tx, run)
    failed = [row.item_id for row in ended if row.status != Status.SUCCESSFUL]
    for row in ended:
        state = "succeeded" if row.status == Status.SUCCESSFUL else "failed"
        tx.batch(_MEMBER, {"run": run.id, "at": row.position, "state": state, "retry_id": row.retry_id, "note": None})
    run = _save(tx, run, succeeded=run.succeeded + len(ended) - len(failed), failed=run.failed + len(failed))
    if run.ended_at is not None:
        return 0
    if failed and (run.status == "sampling" or run.failed > run.tolerate):
        where = "in the sample " if run.status == "sampling" else ""
        _end(tx, run, "stopped", f"The retry of item {failed[0]} {where}did not succeed, so no more were released.")
        return 0
    if not run.owed and run.released == run.succeeded + run.failed:
        if run.released + run.skipped == run.total:
            _end(tx, run, "completed", f"{run.succeeded:,} succeeded, {run.failed:,} failed, {run.skipped:,} skipped.")
            return 0
        run = _save(tx, run, status="releasing", owed=run.batch)
    return _release(tx, run) if run.owed else 0


def _release(tx: Transaction, run: Row[Any]) -> int:
    """An item that cannot be retried proves nothing, so the next one takes its place in the sample or batch."""
    held = sample_retry_items(tx, run.id, states=["held"], limit=min(run.owed, PER_TRANSACTION))
    lock_items(tx, items.c.id.in_([each.item_id for each in held]))
    unchanged, released = _unchanged(tx, run, held), 0
    retry = Retry(finished_steps=run.finished_steps)
    for member in held:
        change: dict[str, Any]
        try:
            if member.item_id not in unchanged:
                raise Conflict(f"Item {member.item_id} has changed since it was chosen.")
            retry.require_fit_for_many(tx, get_item(tx, member.item_id))
            change = {
                "state": "released",
                "retry_id": act(tx, member.item_id, retry, reader=MASKED).retry_id,
                "note": None,
            }
            released += 1
        except (Conflict, Invalid, NotFound) as refusal:
            change = {"state": "skipped", "retry_id": None, "note": str(refusal)}
        tx.batch(_MEMBER, {"run": run.id, "at": member.position} | change)
    owed = run.owed - released if held and run.released + run.skipped + len(held) < run.total else 0
    _save(tx, run, released=run.released + released, skipped=run.skipped + len(held) - released, owed=owed)
    return len(held)


def _unchanged(tx: Transaction, run: Row[Any], held: list[SampleRetryItem]) -> set[int]:
    """By the rule that a bulk action has. The status too, since a change may commit well after the time it bears."""
    these = (members.c.sample_retry_id == run.id, members.c.position.in_([each.position for each in held]))
    same_status = func.coalesce(members.c.chosen_status, items.c.status) == items.c.status
    untouched = conditions(tx, ItemFilter(as_of=run.started_at))
    found = select(items.c.id).join(members, members.c.item_id == items.c.id).where(*these, same_status, *untouched)
    return set(tx.execute(found).scalars())


def _locked(tx: Transaction, run_id: int) -> Row[Any]:
    return tx.execute(select(sample_retries).where(sample_retries.c.id == run_id).with_for_update()).one()


def _save(tx: Transaction, run: Row[Any], **values: Any) -> Row[Any]:
    this = update(sample_retries).where(sample_retries.c.id == run.id)
    return tx.execute(this.values(values).returning(sample_retries)).one()


def _end(tx: Transaction, run: Row[Any], status: SampleStatus, note: str) -> None:
    _save(tx, run, status=status, note=note, owed=0, ended_at=tx.now)
    _tell(tx, run, f"{status}. {note}", "WARNING" if status == "stopped" else "INFO")


def _tell(tx: Transaction, run: Row[Any], news: str, level: history.Level = "INFO") -> None:
    message = Sentence("The sample-first retry {id} {news}", id=run.id, news=public(news))
    history.record(tx, "sample_retry", message, queue_id=run.queue_id, level=level)


def _record(row: Row[Any]) -> SampleRetry:
    return SampleRetry(**{name: getattr(row, name) for name in SampleRetry.model_fields})
