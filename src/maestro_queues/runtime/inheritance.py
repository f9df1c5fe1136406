"""What is sensitive in a performer's hands stays so in the items that it adds.

The new item's queue inherits the names of the fields. An item that quotes such a value anywhere else keeps a note of
what it quotes, so that it stays masked whatever becomes of the item whose performer added it.
"""

from dataclasses import replace

from sqlalchemy import select

from maestro_queues.engine.requests import AddItems
from maestro_queues.project.field_names import is_sensitive, sensitive_names
from maestro_queues.project.quotations import Quotations
from maestro_queues.queues.item import Item, NewItem
from maestro_queues.queues.queue import Queue, inherit_sensitive
from maestro_queues.queues.read_only import queues
from maestro_queues.runtime.held_values import Origins, held_by, origins_of
from maestro_queues.runtime.progress import InHand
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction

_LISTS = select(queues.c.id, queues.c.policy, queues.c.inherited)


def pass_on_sensitive(tx: Transaction, run: Run, request: AddItems, queue: Queue) -> None:
    """Before a performer's step adds to this queue."""
    if (item := run.item) is None:
        return
    if run.adds.in_hand is None:
        run.adds.in_hand = _in_hand(tx, item)
    hand = run.adds.in_hand
    if not hand.queue_ids <= hand.fields.keys():
        _learn_fields(tx, hand)
    inherit_sensitive(tx, queue, hand.fields)
    if not (names := sensitive_names(name for each in hand.fields.values() for name in each)):
        return
    if names != hand.quotations.names:
        hand.quotations = Quotations(names)
        hand.quotations.add_fields_of(list(hand.sources.values()))
    hand.add(list(held_by(tx, hand.unread).values()))
    hand.unread.clear()
    for name, value in run.engine.variables_for(request.id).items():
        hand.add({name: value} if is_sensitive(name, names) else value)
    hand.add(request.looped)


def with_inherited(run: Run, item: NewItem) -> NewItem:
    if run.adds.in_hand is None or not (quotations := run.adds.in_hand.quotations):
        return item
    quoted = sorted(set(quotations.found_in([item.reference, item.specific_data])))
    # Under each name, so that they are looked for as long as any of the fields is sensitive.
    return replace(item, inherited=dict.fromkeys(sorted(quotations.names), quoted)) if quoted else item


def _in_hand(tx: Transaction, item: Item) -> InHand:
    origins = origins_of(tx, [item.first_attempt]).get(item.first_attempt, Origins())
    hand = InHand({item.first_attempt, *origins.chains}, {item.queue_id, *origins.queues})
    # Those that were noted at the time count only for a queue that has been removed.
    hand.fields |= {each: list(dict.fromkeys(names)) for each, names in origins.queues.items()}
    _learn_fields(tx, hand)
    return hand


def _learn_fields(tx: Transaction, hand: InHand) -> None:
    stored = {row.id: row for row in tx.execute(_LISTS)}
    for queue_id in hand.queue_ids & stored.keys():
        for giver, names in {queue_id: [], **(stored[queue_id].inherited or {})}.items():
            hand.fields[int(giver)] = stored[int(giver)].policy["sensitive"] if int(giver) in stored else names
