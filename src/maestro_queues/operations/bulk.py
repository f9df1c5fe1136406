"""One action on everything that a filter matches.

The matches are listed before anything changes, so the action never reaches an item that it has itself added.
They are then taken a few at a time, each few in a short transaction that checks the filter again under lock.
"""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Self

from pydantic import Field
from sqlalchemy import select

from maestro_queues.access.principal import Principal
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import Action, ActionResult, AddComment, act_on_locked
from maestro_queues.operations.comments import has_commented
from maestro_queues.operations.conditions import changes_since, statuses_of
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_items, matching_ids, still_matching
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import View
from maestro_queues.queues.history import Event
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.read_only import events
from maestro_queues.store.columns import is_id
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction

PER_TRANSACTION = 50
_CHANGES_TOLD = 3
# Lets the workers have SQLite's one write lock between two of our transactions.
BREATH_SECONDS = 0.005


class Preview(View):
    matches: int
    eligible: int
    """The matches that the action would reach."""
    as_of: datetime
    """Give it back when the action is confirmed."""


class BulkReport(View):
    done: int
    refused: int
    items: list[ActionResult]
    """One for each eligible item, or for each id that the filter names."""
    left_alone: int = 0
    """How many of those `counted` had changed before the action began."""
    warnings: list[str] = Field(default_factory=list)
    """Why new attempts will not start, such as that no worker is alive."""

    @classmethod
    def of_results(cls, results: list[ActionResult]) -> Self:
        done = sum(result.done for result in results)
        return cls(done=done, refused=len(results) - done, items=results)

    @property
    def refusals(self) -> list[ActionResult]:
        return [result for result in self.items if not result.done]


def preview_action(tx: Transaction, wanted: ItemFilter, action: Action | type[Action], *, reader: Principal) -> Preview:
    matches, narrowed = count_items(tx, wanted, reader=reader), eligible(wanted, action)
    is_narrower = statuses_of(narrowed) != statuses_of(wanted) or narrowed.id == () or narrowed.state != wanted.state
    reached = count_items(tx, narrowed, reader=reader) if is_narrower else matches
    return Preview(matches=matches, eligible=reached, as_of=wanted.as_of or tx.now)


def act_on_matches(
    database: Database,
    wanted: ItemFilter,
    action: Action,
    *,
    actor: Actor | None = None,
    reader: Principal,
    progress: Callable[[int, int], None] | None = None,
) -> BulkReport:
    """One item's refusal does not stop the others. If the database fails midway, the report says what was not done."""
    if wanted.id is None:
        wanted = eligible(wanted, action)
        ids = list(matching_ids(database, wanted, reader=reader))
    else:
        ids = sorted(set(wanted.id))
    results: list[ActionResult] = []
    for first in range(0, len(ids), PER_TRANSACTION):
        try:
            with database.write(actor) as tx:
                some = _act_on_some(tx, wanted, ids[first : first + PER_TRANSACTION], action, reader)
        except DatabaseUnavailable as error:
            if not results:
                raise
            results += (
                ActionResult(item_id=each, reference=None, done=False, error=str(error)) for each in ids[first:]
            )
            break
        results += some
        if progress is not None:
            progress(len(results), len(ids))
        time.sleep(BREATH_SECONDS)
    return BulkReport.of_results(results)


def eligible(wanted: ItemFilter, action: Action | type[Action]) -> ItemFilter:
    if action.state is not None and wanted.state is None:
        wanted = wanted.but(state=action.state)
    spared = () if wanted.id or wanted.status else action.only_if_asked
    statuses = tuple(status for status in statuses_of(wanted) if status in action.statuses and status not in spared)
    return wanted.but(status=statuses) if statuses else wanted.but(id=())


def _act_on_some(
    tx: Transaction, wanted: ItemFilter, ids: Sequence[int], action: Action, reader: Principal
) -> list[ActionResult]:
    matching = {
        item.id: item
        for item in still_matching(
            tx, wanted.but(id=None), [each for each in ids if is_id(each)], reader=reader, lock=True
        )
    }
    masks, results = Viewer(tx, reader).masks(matching), []
    for item_id in ids:
        if (shown := matching.get(item_id)) is None:
            results.append(_passed_over(tx, wanted, item_id, reader))
            continue
        # A comment leaves the item matching, so a confirmation that is sent again would comment again.
        if isinstance(action, AddComment) and wanted.as_of and has_commented(tx, item_id, action.text, wanted.as_of):
            results.append(ActionResult(item_id=item_id, reference=shown.reference, done=True))
            continue
        try:
            results.append(act_on_locked(tx, get_item(tx, item_id), action, masks[item_id]))
        except (Conflict, Invalid, NotFound) as refusal:
            results.append(ActionResult(item_id=item_id, reference=shown.reference, done=False, error=str(refusal)))
    return results


def _passed_over(tx: Transaction, wanted: ItemFilter, item_id: int, reader: Principal) -> ActionResult:
    """Says who changed what, for an item that does not match when its turn comes."""
    anywhere = ItemFilter(queue_ids=wanted.queue_ids)
    if not (found := still_matching(tx, anywhere, [item_id] if is_id(item_id) else [], reader=reader)):
        return ActionResult(item_id=item_id, reference=None, done=False, error=f"Item {item_id} is not there.")
    error = f"Item {item_id} no longer matches."
    if wanted.as_of is not None:
        latest = select(events).where(events.c.item_id == item_id, changes_since(wanted, wanted.as_of))
        rows = tx.execute(latest.order_by(events.c.id.desc()).limit(_CHANGES_TOLD)).all()
        if changes := Viewer(tx, reader).show([Event.from_row(row) for row in reversed(rows)]):
            told = " ".join(f"By {each.agent}: {each.message.strip()}" for each in changes)
            error = f"Item {item_id} has changed meanwhile, so it was left alone. {told}"
    return ActionResult(item_id=item_id, reference=found[0].reference, done=False, error=error)
