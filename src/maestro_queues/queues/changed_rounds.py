"""The steps whose numbered rounds have finished with other data than they are now given, until a person has chosen."""

from sqlalchemy import delete, select, update

from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import RECORD_COLUMNS, StepRecord, StepState, record_from
from maestro_queues.queues.tables import item_steps
from maestro_queues.store.transaction import Transaction

_IN_QUESTION = item_steps.c.state == StepState.GIVEN_OTHER.value
_GIVEN = item_steps.c.state.in_([StepState.GIVEN.value, StepState.GIVEN_OTHER.value])
_FINISHED = item_steps.c.state.in_([StepState.FINISHED.value, StepState.RESULT_LOST.value])


def changed_rounds(tx: Transaction, item: Item) -> list[StepRecord]:
    found = select(*RECORD_COLUMNS).where(item_steps.c.first_attempt == item.first_attempt, _IN_QUESTION)
    return [record_from(row) for row in tx.execute(found.order_by(item_steps.c.element))]


def settle_rounds(tx: Transaction, item: Item, choice: str | None) -> None:
    """The choice holds for all the rounds of such a step. With none, a round that gets the same data asks again."""
    if not (asked := {each.element for each in changed_rounds(tx, item)}):
        return
    its = (item_steps.c.first_attempt == item.first_attempt, item_steps.c.element.in_(asked))
    if choice is None:
        tx.execute(update(item_steps).where(*its, _IN_QUESTION).values(state=StepState.GIVEN.value))
    else:
        tx.execute(delete(item_steps).where(*its, _GIVEN if choice == "resume" else _GIVEN | _FINISHED))
