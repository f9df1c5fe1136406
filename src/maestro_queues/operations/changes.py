"""What an action would make of a few items.

The action is really taken and then undone, so the preview cannot disagree with it, and a new action needs no code here.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any

from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.jsondata import dumps
from maestro_queues.operations.actions import Action, Correction, act_on_locked
from maestro_queues.operations.caller import Context
from maestro_queues.operations.comments import list_comments
from maestro_queues.operations.corrections import MISSING, value_at
from maestro_queues.operations.mask import Mask
from maestro_queues.operations.views import View
from maestro_queues.queues.item import Item
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

_LONGEST = 300

Fact = str | datetime | None


class Difference(View):
    what: str
    """Such as `status`, `deadline` or `payload.customer.city`. Payload values are written as JSON."""
    before: Fact
    after: Fact


class ItemChange(View):
    item_id: int
    reference: str | None
    differences: list[Difference]
    """After a retry, they are those of the new attempt."""
    error: str | None = None
    """Why the action would be refused."""


class _Undo(Exception):
    pass


def changes_to(context: Context, item_ids: Collection[int], action: Action) -> list[ItemChange]:
    """In a write transaction, which is left as it was."""
    tx = context.tx
    lock_items(tx, items.c.id.in_(item_ids))
    chosen, masks = [context.item(each) for each in item_ids], context.viewer.masks(item_ids)
    changes: list[ItemChange] = []
    with suppress(_Undo), tx.savepoint():
        changes += (_change(tx, item, action, masks[item.id]) for item in chosen)
        raise _Undo
    return changes


def _change(tx: Transaction, item: Item, action: Action, mask: Mask) -> ItemChange:
    paths, reference = list(action.set if isinstance(action, Correction) else ()), mask.own.optional(item.reference)
    before = _facts(tx, item, item.id, paths, mask)
    try:
        result = act_on_locked(tx, item, action, mask)
    except (Conflict, Invalid, NotFound) as refusal:
        return ItemChange(item_id=item.id, reference=reference, differences=[], error=str(refusal))
    after = _facts(tx, get_item(tx, result.retry_id or item.id), item.id, paths, mask)
    # A field that is set is always listed. Leaving out a hidden one that stays the same would confirm a guess.
    differences = [
        Difference(what=what, before=_cut(before[what]), after=_cut(after[what]))
        for what in before
        if before[what] != after[what] or what.startswith("payload.")
    ]
    return ItemChange(item_id=item.id, reference=reference, differences=differences)


def _facts(tx: Transaction, item: Item, commented: int, paths: list[str], mask: Mask) -> dict[str, Fact]:
    """A retry shows the comments of the attempt before it, so they are read from the one that was `commented` on."""
    payload, comments = mask.own.value(item.specific_data), list_comments(tx, item_ids=[commented])
    facts: dict[str, Fact] = {
        "status": item.status.replace("_", " "),
        "attempt": str(item.attempt),
        "in doubt about": item.in_doubt,
        "priority": item.priority.value,
        "deadline": item.deadline,
        "postponed until": item.postpone_until if item.postpone_until and item.postpone_until > tx.now else None,
        "review": {"verified": "reviewed", "in_review": "in review"}.get(item.review or ""),
    }
    if not paths:
        facts["payload"] = dumps(payload)
    facts |= {f"payload.{path}": _written(value_at(payload, path)) for path in paths}
    return facts | {"latest comment": mask.text(comments[-1].text) if comments else None}


def _written(value: Any) -> str | None:
    return None if value is MISSING else dumps(value)


def _cut(fact: Fact) -> Fact:
    return f"{fact[:_LONGEST]}…" if isinstance(fact, str) and len(fact) > _LONGEST else fact
