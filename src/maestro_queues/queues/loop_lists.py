"""The rows of the record of steps that hold a loop's list.

Each has its `history`. One that awaits a person's choice also has what the history becomes under `resume` and `repeat`.
"""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import RECORD_COLUMNS, TOOK_EFFECT, StepRecord, StepState, record_from, save_steps
from maestro_queues.queues.tables import item_steps
from maestro_queues.store.transaction import Transaction

_MAY_HAVE_ACTED = (*TOOK_EFFECT, StepState.RUNNING, StepState.IN_DOUBT)


def recorded_lists(tx: Transaction, item: Item) -> list[StepRecord]:
    return _having(tx, item, StepState.LISTED, StepState.LIST_UNCLEAR)


def unclear_lists(tx: Transaction, item: Item) -> list[StepRecord]:
    return _having(tx, item, StepState.LIST_UNCLEAR)


def settle_lists(tx: Transaction, item: Item, choice: str | None) -> None:
    """With no choice, a loop that meets the same list again asks again."""
    settled = (
        replace(each, state=StepState.LISTED, result={"history": each.result[choice or "history"]})
        for each in unclear_lists(tx, item)
    )
    save_steps(tx, item, settled)


def effects_under(tx: Transaction, item: Item, elements: Collection[str], beginning: str) -> list[tuple[str, str]]:
    """The visits to these steps that took effect, or may have, and whose occurrences begin so."""
    columns = item_steps.c
    found = select(columns.element, columns.occurrence).where(
        columns.first_attempt == item.first_attempt,
        columns.element.in_(elements),
        # A range of the primary key. A round's key begins with a hexadecimal digit.
        columns.occurrence >= beginning + "0",
        columns.occurrence < beginning + "g",
        columns.state.in_([state.value for state in _MAY_HAVE_ACTED]),
    )
    return [(row.element, row.occurrence) for row in tx.execute(found)]


def _having(tx: Transaction, item: Item, *states: StepState) -> list[StepRecord]:
    its = (item_steps.c.first_attempt == item.first_attempt, item_steps.c.state.in_([each.value for each in states]))
    return [record_from(row) for row in tx.execute(select(*RECORD_COLUMNS).where(*its).order_by(item_steps.c.element))]
