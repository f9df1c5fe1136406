"""One action on everything that a filter matches.

The matches are listed before anything changes, so the action never reaches an item that it has itself added.
They are then taken a few at a time, each few in a short transaction that checks the filter again under lock.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import Action, Outcome, Retry, act_on_locked
from maestro_queues.operations.conditions import statuses_of
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.masking import Masking
from maestro_queues.operations.search import count_items, matching_ids, still_matching
from maestro_queues.queues.lookup import get_item
from maestro_queues.store.columns import is_id
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction
from maestro_queues.times import iso

PER_TRANSACTION = 50
# Lets the workers have SQLite's one write lock between two of our transactions.
BREATH_SECONDS = 0.005


@dataclass(frozen=True, kw_only=True, slots=True)
class ActionPreview:
    matches: int
    eligible: int
    """The matches whose status allows the action."""
    as_of: datetime
    """Put it in the filter when the action is confirmed."""

    def as_json(self) -> dict[str, Any]:
        return {"matches": self.matches, "eligible": self.eligible, "as_of": iso(self.as_of)}


@dataclass(frozen=True, kw_only=True)
class BulkReport:
    outcomes: list[Outcome]
    """One for each eligible item, or for each id that the filter names."""

    @property
    def done(self) -> int:
        return len(self.outcomes) - len(self.refused)

    @property
    def refused(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error is not None]

    def as_json(self) -> dict[str, Any]:
        return {"done": self.done, "refused": len(self.refused), "items": [each.as_json() for each in self.outcomes]}


def preview_action(tx: Transaction, wanted: ItemFilter, action: Action, *, reveal: bool = False) -> ActionPreview:
    _check(wanted, action)
    matches, narrowed = count_items(tx, wanted, reveal=reveal), eligible(wanted, action)
    if statuses_of(narrowed) != statuses_of(wanted) or narrowed.ids == ():
        return ActionPreview(matches=matches, eligible=count_items(tx, narrowed, reveal=reveal), as_of=tx.now)
    return ActionPreview(matches=matches, eligible=matches, as_of=tx.now)


def act_on_matches(
    database: Database,
    wanted: ItemFilter,
    action: Action,
    *,
    actor: Actor | None = None,
    reveal: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> BulkReport:
    """One item's refusal does not stop the others. If the database fails midway, the report says what was not done."""
    _check(wanted, action)
    if wanted.ids is None:
        wanted = eligible(wanted, action)
        ids = list(matching_ids(database, wanted, reveal=reveal))
    else:
        ids = sorted(set(wanted.ids))
    outcomes: list[Outcome] = []
    for first in range(0, len(ids), PER_TRANSACTION):
        try:
            with database.write(actor) as tx:
                some = _act_on_some(tx, wanted, ids[first : first + PER_TRANSACTION], action, reveal)
        except DatabaseUnavailable as error:
            if not outcomes:
                raise
            outcomes += (Outcome(item_id=each, reference=None, error=str(error)) for each in ids[first:])
            break
        outcomes += some
        if progress is not None:
            progress(len(outcomes), len(ids))
        time.sleep(BREATH_SECONDS)
    return BulkReport(outcomes=outcomes)


def eligible(wanted: ItemFilter, action: Action) -> ItemFilter:
    statuses = tuple(status for status in statuses_of(wanted) if status in action.statuses)
    return replace(wanted, statuses=statuses) if statuses else replace(wanted, ids=())


def _act_on_some(
    tx: Transaction, wanted: ItemFilter, ids: Sequence[int], action: Action, reveal: bool
) -> list[Outcome]:
    matching = {
        item.id: item
        for item in still_matching(
            tx, replace(wanted, ids=None), [each for each in ids if is_id(each)], reveal=reveal, lock=True
        )
    }
    masks, outcomes = Masking(tx, reveal=reveal).masks(matching), []
    for item_id in ids:
        if (shown := matching.get(item_id)) is None:
            error = f"Item {item_id} is not there, or no longer matches."
            outcomes.append(Outcome(item_id=item_id, reference=None, error=error))
            continue
        try:
            outcomes.append(act_on_locked(tx, get_item(tx, item_id), action, masks[item_id]))
        except (Conflict, Invalid, NotFound) as refusal:
            outcomes.append(Outcome(item_id=item_id, reference=shown.reference, error=str(refusal)))
    return outcomes


def _check(wanted: ItemFilter, action: Action) -> None:
    if isinstance(action, Retry) and action.payload is not None and len(wanted.ids or ()) != 1:
        raise Invalid("A whole payload replaces that of one item only. To mend many, set single fields.")
