"""The one place that hears that items have ended for good, whoever ended them.

It hears of all that a transaction has ended at once, just before the commit. Whatever is added here must likewise cost
a statement for each transaction, and none for each item.
"""

from maestro_queues.queues.chain import ChainEnded
from maestro_queues.runtime.admission import slot_freed
from maestro_queues.runtime.waits import answer_item_waits
from maestro_queues.store.transaction import Transaction


def items_ended(tx: Transaction, endings: list[ChainEnded]) -> None:
    answer_item_waits(tx, endings)
    for queue in {ending.queue.id: ending.queue for ending in endings}.values():
        slot_freed(tx, queue)
