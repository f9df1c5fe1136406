"""The record of what an item's steps have done, along its whole chain of deliveries and attempts.

Only steps that may not simply run again, or may only under the same key, are recorded. A step that raised, refused or
deferred has no row, or one that says it is not done.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Insert,
    Row,
    and_,
    bindparam,
    case,
    delete,
    exists,
    func,
    literal,
    or_,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from maestro_queues.queues.item import Item
from maestro_queues.queues.tables import item_steps, items
from maestro_queues.store.columns import constant
from maestro_queues.store.transaction import Transaction


class StepState(StrEnum):
    RUNNING = "running"
    """Stored only where a second instance of the same item could reach the step."""
    FINISHED = "finished"
    RESULT_LOST = "result_lost"
    """It finished, but its result could not be stored."""
    IN_DOUBT = "in_doubt"
    CAUGHT = "caught"
    """It was cut off, and the diagram took that in hand. It is in doubt only if it is reached again."""
    NOT_DONE = "not_done"
    """It did not finish, or a person has said that it took no effect."""
    UNRECORDED = "unrecorded"
    """It may have finished under a release that kept no record. The row stands for every occurrence."""
    KEY_USED = "key_used"
    """An idempotent step took effect, or may have. It runs again, but must not do so under another key."""
    LISTED = "listed"
    """No step, but a loop's list. See `loop_lists`."""
    LIST_UNCLEAR = "list_unclear"
    """A list that has changed so that a person must say which of its elements have been worked on."""
    GIVEN = "given"
    """Beside a round that is known by its number: digests of its data."""
    GIVEN_OTHER = "given_other"
    """The same, once a later delivery has brought that round other data. A person must say what that means."""
    UNDOABLE = "undoable"
    """Beside a finished step that has a compensation handler. Its result is what that handler will need."""
    UNDONE = "undone"
    SHARED = "shared"
    """No step, but a large variable that `UNDOABLE` rows refer to. Its occurrence is a digest of its result."""


@dataclass(frozen=True, kw_only=True, slots=True)
class StepRecord:
    element: str
    occurrence: str
    """Tells apart the visits to one element."""
    state: StepState
    round: int | None = None
    """In a loop, counting from 1."""
    position: str | None = None
    """Where the step was in its diagram, so that a later version can tell whether it is still there."""
    once: bool = False
    resumed: bool = False
    """A person has chosen that its result be used."""
    instance_id: str | None = None
    result: Any = None

    @property
    def label(self) -> str:
        return step_label(self.element, self.round)


def step_label(element: str, round: int | None) -> str:
    return element if round is None else f"{element}[{round}]"


ANY_OCCURRENCE = "*"
WHOLE_INSTANCE = ""
"""The element of a row that stands for an instance of storage format 1. Its occurrence is the instance's id."""

_FIELDS = [field.name for field in fields(StepRecord)]
_OF_CHAIN = item_steps.c.first_attempt == bindparam("chain")
_THE_STEP = and_(_OF_CHAIN, item_steps.c.element == bindparam("step"), item_steps.c.occurrence == bindparam("visit"))
RECORD_COLUMNS = [item_steps.c[name] for name in _FIELDS]
_RECORDS = select(*RECORD_COLUMNS)
_FIND = _RECORDS.where(_THE_STEP)
_IN_ORDER = _RECORDS.where(_OF_CHAIN).order_by(item_steps.c.at, item_steps.c.element, item_steps.c.round)
_FORGET = delete(item_steps).where(_THE_STEP)
_FORGET_ALL = delete(item_steps).where(_OF_CHAIN)


def _is(state: StepState) -> ColumnElement[bool]:
    return item_steps.c.state == constant(state)


_DOUBTS = _IN_ORDER.where(_is(StepState.IN_DOUBT))
TOOK_EFFECT = (StepState.FINISHED, StepState.RESULT_LOST, StepState.KEY_USED, StepState.CAUGHT)
"""Or may have, though the item is not in doubt."""
_TOOK_EFFECT = or_(*map(_is, TOOK_EFFECT))
_NEEDS_CHOICE = or_(_is(StepState.RESULT_LOST), and_(_is(StepState.FINISHED), ~item_steps.c.once))


def _upsert(postgres: bool, where: ColumnElement[bool] | None = None) -> Insert:
    statement = postgresql.insert(item_steps) if postgres else sqlite.insert(item_steps)
    values = {column.name: statement.excluded[column.name] for column in item_steps.c if not column.primary_key}
    return statement.on_conflict_do_update(index_elements=list(item_steps.primary_key), set_=values, where=where)


_SAVE = {postgres: _upsert(postgres) for postgres in (False, True)}
_BEGIN = {
    postgres: _upsert(postgres, _is(StepState.NOT_DONE)).returning(item_steps.c.state) for postgres in (False, True)
}


def find_step(tx: Transaction, item: Item, element: str, occurrence: str) -> StepRecord | None:
    row = tx.execute(_FIND, {"chain": item.first_attempt, "step": element, "visit": occurrence}).first()
    return None if row is None else record_from(row)


def steps_in_doubt(tx: Transaction, item: Item) -> list[StepRecord]:
    """Oldest first."""
    return [record_from(row) for row in tx.execute(_DOUBTS, {"chain": item.first_attempt})]


def is_in_doubt(tx: Transaction, item: Item, element: str, round: int | None) -> bool:
    """On any visit to this step, in this round of its loop."""
    same = _DOUBTS.where(item_steps.c.element == element, item_steps.c.round == round)
    return tx.execute(same.limit(1), {"chain": item.first_attempt}).first() is not None


def steps_needing_choice(tx: Transaction, item: Item) -> list[StepRecord]:
    """The finished steps that a new attempt may neither run again nor pass without a person's word."""
    return [record_from(row) for row in tx.execute(_IN_ORDER.where(_NEEDS_CHOICE), {"chain": item.first_attempt})]


def first_needing_choice(tx: Transaction, item_ids: Collection[int]) -> int | None:
    """One of these items, not in doubt, that has such steps."""
    its_own = item_steps.c.first_attempt == func.coalesce(items.c.first_attempt, items.c.id)
    found = select(items.c.id).where(items.c.id.in_(item_ids), items.c.in_doubt.is_(None))
    return tx.execute(found.where(exists().where(its_own, _NEEDS_CHOICE)).order_by(items.c.id).limit(1)).scalar()


def recorded_positions(tx: Transaction, item: Item) -> list[tuple[str, str | None]]:
    """Each recorded element, with the position at which it finished, if it did and that is known."""
    found = (
        select(item_steps.c.element, case((_TOOK_EFFECT, item_steps.c.position)).label("position"))
        .where(_OF_CHAIN)
        .distinct()
    )
    rows = tx.execute(found.order_by(item_steps.c.element), {"chain": item.first_attempt})
    return [(row.element, row.position) for row in rows]


def unrecorded_instances(tx: Transaction, item: Item) -> list[str]:
    found = select(item_steps.c.occurrence).where(_OF_CHAIN, item_steps.c.element == WHOLE_INSTANCE)
    return list(tx.execute(found, {"chain": item.first_attempt}).scalars())


def save_steps(tx: Transaction, item: Item, records: Iterable[StepRecord]) -> None:
    """No two of the records may be about the same visit."""
    for record in records:
        tx.batch(_SAVE[tx.is_postgres], _row(tx, item, record))


def begin_step(tx: Transaction, item: Item, record: StepRecord) -> bool:
    """Store a step as running. False if another instance of the item got there first."""
    return tx.execute(_BEGIN[tx.is_postgres], _row(tx, item, record)).first() is not None


def forget_step(tx: Transaction, item: Item, element: str, occurrence: str) -> None:
    tx.execute(_FORGET, {"chain": item.first_attempt, "step": element, "visit": occurrence})


def undo_records(tx: Transaction, item: Item) -> list[StepRecord]:
    found = _IN_ORDER.where(or_(_is(StepState.UNDOABLE), _is(StepState.UNDONE), _is(StepState.SHARED)))
    return [record_from(row) for row in tx.execute(found, {"chain": item.first_attempt})]


def forget_undone(tx: Transaction, item: Item, elements: Collection[str], occurrence: str) -> None:
    """A step that has been undone, and those inside it."""
    tx.execute(_FORGET_ALL.where(_finished_in_range(elements)), _ranges_under(item, occurrence))


def close_undoing(tx: Transaction, item: Item, elements: Collection[str], occurrence: str) -> None:
    """A compensation handler's steps never run again for the same work, and need nobody's choice."""
    closed = update(item_steps).where(_OF_CHAIN, _finished_in_range(elements))
    values = {"state": StepState.FINISHED.value, "once": True, "resumed": True, "position": None}
    tx.execute(closed.values(values), _ranges_under(item, occurrence))


def _finished_in_range(elements: Collection[str]) -> ColumnElement[bool]:
    own = item_steps.c.occurrence
    named = item_steps.c.element.in_([literal(element) for element in elements])
    return and_(named, _TOOK_EFFECT, own >= bindparam("low"), own < bindparam("high"))


def _ranges_under(item: Item, occurrence: str) -> list[dict[str, Any]]:
    """The occurrence and those inside it, as ranges of the primary key. A pattern would read every round's row."""
    ends = (("", "\x01"), ("/", "0"), (":", ";"))
    return [{"chain": item.first_attempt, "low": occurrence + low, "high": occurrence + high} for low, high in ends]


def end_running_steps(tx: Transaction, item: Item, instance_id: str) -> None:
    """Those that a stopped instance had in hand, but never started."""
    own = update(item_steps).where(_OF_CHAIN, _is(StepState.RUNNING), item_steps.c.instance_id == instance_id)
    tx.execute(own.values(state=StepState.NOT_DONE.value), {"chain": item.first_attempt})


def forget_steps(tx: Transaction, item: Item) -> None:
    """The work has succeeded, so nothing will ask again."""
    tx.batch(_FORGET_ALL, {"chain": item.first_attempt})


def resume_steps(tx: Transaction, item: Item) -> None:
    tx.execute(update(item_steps).where(_OF_CHAIN, _NEEDS_CHOICE).values(resumed=True), {"chain": item.first_attempt})


def repeat_steps(tx: Transaction, item: Item) -> None:
    tx.execute(_FORGET_ALL.where(or_(_NEEDS_CHOICE, _is(StepState.UNRECORDED))), {"chain": item.first_attempt})


def _row(tx: Transaction, item: Item, record: StepRecord) -> dict[str, Any]:
    own = {name: getattr(record, name) for name in _FIELDS} | {"state": record.state.value}
    return own | {"first_attempt": item.first_attempt, "queue_id": item.queue_id, "at": tx.now}


def record_from(row: Row[Any]) -> StepRecord:
    """The row begins with `RECORD_COLUMNS`."""
    stored: dict[str, Any] = dict(zip(_FIELDS, row, strict=False)) | {"state": StepState(row.state)}
    return StepRecord(**stored)
