"""A person says whether a step in doubt took effect, and the item goes on accordingly."""

from dataclasses import replace
from typing import Any

from maestro_queues import jsondata
from maestro_queues.errors import Conflict
from maestro_queues.queues import history
from maestro_queues.queues.chain import end_chain
from maestro_queues.queues.changed_rounds import settle_rounds
from maestro_queues.queues.doubt import MAY_BE_IN_DOUBT, OUTSIDE_PERFORMER, describe_step, refresh_doubt
from maestro_queues.queues.intervene import retry_item
from maestro_queues.queues.item import Item, Status
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.loop_lists import settle_lists
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import queue_by_id
from maestro_queues.queues.steps import StepRecord, StepState, forget_steps, save_steps, steps_in_doubt
from maestro_queues.queues.tables import items
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction


class NotInDoubt(Conflict):
    pass


def resolve_item(
    tx: Transaction, item_id: int, *, done: bool, result: Any = None, step: str | None = None, retry: bool = True
) -> int | None:
    """Settle one step: the one named, else the oldest. After the last, a new attempt passes every finished step.

    `result` is what the step's handler would have returned, or an outside performer's output.
    Returns the id of the new attempt, if there is one. A successful item gets none.
    """
    item = get_item(tx, item_id, lock=True)
    doubt, result = _choose(tx, item, step), jsondata.bounded(result, "the result")
    verdict = public("took effect" if done else "took no effect")
    message = Sentence("Resolved: {step} {verdict}.", step=describe_step(doubt), verdict=verdict)
    element = None if doubt.element == OUTSIDE_PERFORMER else doubt.element
    history.record(tx, "resolved", message, queue_id=item.queue_id, item_id=item.id, element=element, data=result)
    if done and doubt.element == OUTSIDE_PERFORMER:
        _confirm_outside_work(tx, item, result)
        return None
    state = StepState.FINISHED if done else StepState.NOT_DONE
    save_steps(tx, item, [replace(doubt, state=state, resumed=done, result=result)])
    if refresh_doubt(tx, item) is not None or not retry or item.status is Status.SUCCESSFUL:
        return None
    # The person has spoken of a step, and not of a list that has changed.
    settle_lists(tx, item, None)
    settle_rounds(tx, item, None)
    return retry_item(tx, item.id, finished_steps="resume")


def _choose(tx: Transaction, item: Item, name: str | None) -> StepRecord:
    doubts = steps_in_doubt(tx, item)
    if doubts and item.status in (Status.NEW, Status.IN_PROGRESS):
        raise NotInDoubt(f"Item {item.id} is {item.status}. Let it end, or abandon it, and then resolve it.")
    if not doubts or item.status not in MAY_BE_IN_DOUBT:
        raise NotInDoubt(f"Item {item.id} is {item.status} and not in doubt, so there is nothing to resolve.")
    if name is None:
        return doubts[0]
    named = [doubt for doubt in doubts if name in (doubt.label, doubt.element)]
    if len({doubt.label for doubt in named}) != 1:
        labels = ", ".join(doubt.label for doubt in doubts[:20])
        raise NotInDoubt(f"Name one of the steps that are in doubt for item {item.id}: {labels}.")
    return named[0]


def _confirm_outside_work(tx: Transaction, item: Item, output: Any) -> None:
    queue = queue_by_id(tx, item.queue_id)
    if output is not None:
        queue.output_contract.check(output)
    Move.CONFIRM.require(item)
    cleared = dict.fromkeys(("in_doubt", "review", "failure_type", "failure_reason", "failure_detail", "failure_cause"))
    tx.execute(Move.CONFIRM.statement().where(items.c.id == item.id).values(output=output, **cleared))
    history.record_move(tx, item, Move.CONFIRM, Sentence("Successful, on a person's word."))
    forget_steps(tx, item)
    end_chain(tx, queue, item, Status.SUCCESSFUL)
