"""Steps that were renamed after an item had been through them.

The record of steps is rewritten under the new ids. Idempotency keys cannot be, since other systems hold them. So every
attempt of the chain keeps a log of `[old, new, timestamp]`, from which a step's first id can be found again. An empty
`new` says that the step's work may be forgotten.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from sqlalchemy import bindparam, select, update

from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import RECORD_COLUMNS, StepRecord, record_from
from maestro_queues.queues.tables import item_steps, items
from maestro_queues.store.transaction import Transaction

_LOG = update(items).where(items.c.id == bindparam("item"))
_REWRITE = update(item_steps).where(
    item_steps.c.first_attempt == bindparam("chain"),
    item_steps.c.element == bindparam("step"),
    item_steps.c.occurrence == bindparam("visit"),
)


def as_first_named(item: Item, element: str, occurrence: str) -> tuple[str, str]:
    """What a step's idempotency key is made from."""

    def first(name: str) -> str:
        for number, (old, new, _) in reversed(list(enumerate(item.renamed_steps or ()))):
            if name == new:
                name = old
            elif name == old and new:
                # A later step has taken the id that another gave up here, and must not take that one's keys too.
                return f"{name}#{number}"
        return name

    return first(element), renamed_occurrence(occurrence, first)


def present_id(item: Item, element: str, since: datetime | None) -> str:
    """Of an element in the path of an instance that ended then. Empty if it is forgotten."""
    for old, new, at in item.renamed_steps or ():
        if element == old and since is not None and at >= since.timestamp():
            element = new
    return element


def renamed_occurrence(occurrence: str, rename: Callable[[str], str]) -> str:
    """In a compensation handler, an occurrence begins with the id of the step that is being undone."""
    undone, space, rest = occurrence.partition(" ")
    return f"{rename(undone)} {rest}" if space else occurrence


def log_renames(tx: Transaction, attempts: Collection[Item], renames: Iterable[tuple[str, str]]) -> None:
    entries = [[old, new, tx.now.timestamp()] for old, new in renames]
    for item in attempts if entries else ():
        tx.batch(_LOG, {"item": item.id, "renamed_steps": [*(item.renamed_steps or ()), *entries]})


def records_of(tx: Transaction, chains: Collection[int]) -> dict[int, list[StepRecord]]:
    found: dict[int, list[StepRecord]] = {chain: [] for chain in chains}
    rows = select(*RECORD_COLUMNS, item_steps.c.first_attempt).where(item_steps.c.first_attempt.in_(chains))
    for row in tx.execute(rows.order_by(*item_steps.primary_key)):
        found[row.first_attempt].append(record_from(row))
    return found


def rewrite_record(tx: Transaction, item: Item, before: StepRecord, after: StepRecord) -> None:
    which = {"chain": item.first_attempt, "step": before.element, "visit": before.occurrence}
    tx.batch(_REWRITE, which | {name: getattr(after, name) for name in ("element", "occurrence", "position", "result")})
