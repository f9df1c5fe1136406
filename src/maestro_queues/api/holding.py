"""An outside performer's hold on an item."""

from collections.abc import Callable

from maestro_queues.access import Principal
from maestro_queues.api.problems import Unavailable
from maestro_queues.api.receipts import Receipt
from maestro_queues.queues import Claim, Queue, heartbeat, outside_claim, queue_by_id
from maestro_queues.store import Transaction


def claim_once(
    tx: Transaction, queue: Queue, receipt: Receipt | None, take: Callable[[], Claim | None]
) -> Claim | None:
    """An empty answer writes nothing, not even a receipt: any write would wake everyone who waits."""
    if receipt is not None and (earlier := receipt.find(tx)) is not None:
        # Raises if the claim has ended since, and the item may be with someone else.
        held = outside_claim(tx, *earlier.reply[0])
        heartbeat(tx, queue, held)
        return held
    claim = take()
    if claim is not None and receipt is not None:
        twin = Unavailable("Another request with this Idempotency-Key has just been answered. Ask again.")
        receipt.keep(tx, [claim.item.id, claim.token], unless=twin)
    return claim


def held_claim(tx: Transaction, principal: Principal, item_id: int, token: str | None) -> tuple[Queue, Claim]:
    """Locks the item. Raises unless it is in one of the principal's queues, and held by an outside performer."""
    if principal.queue_ids is not None:
        # First, since the refusals below tell an item's status.
        principal.item(tx, item_id)
    claim = outside_claim(tx, item_id, token)
    return queue_by_id(tx, claim.item.queue_id), claim
