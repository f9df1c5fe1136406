"""One action on everything that a filter matches.

The matches are listed before anything changes, so the action never reaches an item that it has itself added.
They are then taken a few at a time, each few in a short transaction that checks the filter again under lock.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime

from pydantic import Field
from sqlalchemy import select

from maestro_queues.access.principal import Principal
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations.actions import Action, ActionResult, AddComment, act_on_locked
from maestro_queues.operations.causes import in_parts
from maestro_queues.operations.comments import has_commented
from maestro_queues.operations.conditions import changes_since, statuses_of
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_and_name, count_items, matching_ids, still_matching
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
MOST_NAMED = 20_000
"""A preview names this many items at most, since they travel in its form."""
_CHANGES_TOLD = 3
# Lets the workers have SQLite's one write lock between two of our transactions.
BREATH_SECONDS = 0.005


class Preview(View):
    matches: int
    eligible: int
    """The matches that the action would reach."""
    as_of: datetime
    """Give it back when the action is confirmed."""
    ids: list[int] | None
    """Of the eligible items. Null if there are more than 20,000."""


class BulkReport(View):
    done: int
    refused: int
    items: list[ActionResult]
    """One for each eligible item, or for each id that the filter names."""
    left_alone: int = 0
    """How many of those `counted` had changed before the action began."""
    left_alone_items: list[ActionResult] = Field(default_factory=list)
    """Each of those, with who changed what, if `counted_ids` was given."""
    warnings: list[str] = Field(default_factory=list)
    """Why new attempts will not start, such as that no worker is alive."""

    @property
    def refusals(self) -> list[ActionResult]:
        return [result for result in self.items if not result.done]


def preview_action(tx: Transaction, wanted: ItemFilter, action: Action | type[Action], *, reader: Principal) -> Preview:
    narrowed = eligible(wanted, action)
    is_narrower = statuses_of(narrowed) != statuses_of(wanted) or narrowed.id == () or narrowed.state != wanted.state
    reached, ids = count_and_name(tx, narrowed, MOST_NAMED, reader=reader)
    matches = count_items(tx, wanted, reader=reader) if is_narrower or action.needs_content else reached
    return Preview(matches=max(matches, reached), eligible=reached, as_of=wanted.as_of or tx.now, ids=ids)


def act_on_matches(
    database: Database,
    wanted: ItemFilter,
    action: Action,
    *,
    actor: Actor | None = None,
    reader: Principal,
    counted_ids: Sequence[int] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> BulkReport:
    """One item's refusal does not stop the others. If the database fails midway, the report says what was not done."""
    if wanted.id is None:
        wanted = eligible(wanted, action)
        ids = list(matching_ids(database, wanted, reader=reader))
    else:
        ids = sorted(set(wanted.id))
    left_alone: list[ActionResult] = []
    if counted_ids is not None and wanted.id is None:
        with database.read() as tx:
            left_alone = list(_passed_over(tx, wanted, sorted(set(counted_ids) - set(ids)), reader).values())
        ids = sorted(set(counted_ids) & set(ids))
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
    done = sum(result.done for result in results)
    return BulkReport(
        done=done, refused=len(results) - done, items=results, left_alone=len(left_alone), left_alone_items=left_alone
    )


def eligible(wanted: ItemFilter, action: Action | type[Action]) -> ItemFilter:
    if action.state is not None and wanted.state is None:
        wanted = wanted.but(state=action.state)
    wanted = wanted.but(with_content=action.needs_content)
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
    passed_over = _passed_over(tx, wanted, [each for each in ids if each not in matching], reader)
    for item_id in ids:
        if (shown := matching.get(item_id)) is None:
            results.append(passed_over[item_id])
            continue
        # A comment leaves the item matching, so a confirmation that is sent again would comment again.
        if isinstance(action, AddComment) and wanted.as_of and has_commented(tx, item_id, action.text, wanted.as_of):
            results.append(ActionResult(item_id=item_id, reference=shown.reference, done=True))
            continue
        try:
            item = get_item(tx, item_id)
            if len(wanted.id or ()) != 1:
                action.require_fit_for_many(tx, item)
            results.append(act_on_locked(tx, item, action, masks[item_id]))
        except (Conflict, Invalid, NotFound) as refusal:
            results.append(ActionResult(item_id=item_id, reference=shown.reference, done=False, error=str(refusal)))
    return results


def _passed_over(tx: Transaction, wanted: ItemFilter, ids: list[int], reader: Principal) -> dict[int, ActionResult]:
    """Says who changed what, for items that do not match when their turn comes."""
    anywhere, results = ItemFilter(queue_ids=wanted.queue_ids), {}
    for some in in_parts(ids):
        found = still_matching(tx, anywhere, list(filter(is_id, some)), reader=reader)
        references = {item.id: item.reference for item in found}
        changes = _changes_told(tx, wanted, list(references), reader)
        for item_id in some:
            if told := " ".join(changes[item_id][-_CHANGES_TOLD:]):
                error = f"Item {item_id} has changed meanwhile, so it was left alone. {told}"
            else:
                error = f"Item {item_id} {'no longer matches' if item_id in references else 'is not there'}."
            results[item_id] = ActionResult(item_id=item_id, reference=references.get(item_id), done=False, error=error)
    return results


def _changes_told(
    tx: Transaction, wanted: ItemFilter, ids: list[int], reader: Principal
) -> dict[int | None, list[str]]:
    """By item, oldest first."""
    told: dict[int | None, list[str]] = defaultdict(list)
    if wanted.as_of is not None:
        since = select(events).where(events.c.item_id.in_(ids), changes_since(wanted, wanted.as_of))
        for event in Viewer(tx, reader).show([Event.from_row(row) for row in tx.execute(since.order_by(events.c.id))]):
            told[event.item_id].append(f"By {event.agent}: {event.message.strip()}")
    return told
