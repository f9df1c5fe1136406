"""An outside performer's hold on an item."""

from maestro_queues.access import Principal
from maestro_queues.queues import Claim, Queue, outside_claim, queue_by_id
from maestro_queues.store import Transaction


def held_claim(tx: Transaction, principal: Principal, item_id: int, token: str | None) -> tuple[Queue, Claim]:
    """Locks the item. Raises unless it is in one of the principal's queues, and held by an outside performer."""
    if principal.queue_ids is not None:
        # First, since the refusals below tell an item's status.
        principal.item(tx, item_id)
    claim = outside_claim(tx, item_id, token)
    return queue_by_id(tx, claim.item.queue_id), claim
