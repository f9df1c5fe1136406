"""Failures grouped by cause."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import Any

from pydantic import computed_field
from sqlalchemy import ColumnElement, Row, func, select

from maestro_queues.access.principal import Principal
from maestro_queues.failure_causes import cause_key
from maestro_queues.operations.causes import HAS_CAUSE, cause_texts, in_parts, keys_of
from maestro_queues.operations.conditions import conditions, scope
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_items, decided_in_sql, matching_ids
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import View
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

MOST_CAUSES = 1000
"""Counting is quick at any size, but each cause's words are read from an item and masked."""

_GROUP = (items.c.queue_id, items.c.failure_cause, items.c.failure_type)
_TALLIES = (
    select(
        *_GROUP,
        func.count().label("size"),
        func.min(items.c.ended_at).label("first_seen"),
        func.max(items.c.ended_at).label("last_seen"),
        func.max(items.c.id).label("newest"),
    )
    .where(HAS_CAUSE)
    .group_by(*_GROUP)
)


class FailureGroup(View):
    key: str
    """Filter by it as `cause`."""
    type: FailureType
    cause: str
    count: int
    first_seen: datetime
    last_seen: datetime
    example_id: int
    example_reason: str


class FailureGroups(View):
    groups: list[FailureGroup]
    """Largest first."""
    causes: int
    """How many groups there are, listed or not."""
    examined: int
    total: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """If not, the smallest groups are left out, or only the newest failures were asked for."""
        return self.examined >= self.total


def failure_groups(
    tx: Transaction,
    wanted: ItemFilter,
    *,
    limit: int | None = None,
    most_causes: int | None = MOST_CAUSES,
    reader: Principal,
) -> FailureGroups:
    """Of the failed items, unless the filter names statuses. With a `limit`, only of that many of the newest."""
    wanted = wanted.but(status=wanted.status or (Status.FAILED,), failure_type=wanted.failure_type or "any")
    if limit is None and decided_in_sql(tx, wanted, reader):
        rows = list(tx.execute(_TALLIES.where(*_matching(tx, wanted))))
    else:
        ids = list(islice(matching_ids(tx, wanted, newest_first=True, reader=reader), limit))
        rows = [row for some in in_parts(ids) for row in tx.execute(_TALLIES.where(items.c.id.in_(some)))]
    counted = sum(row.size for row in rows)
    total = count_items(tx, wanted, reader=reader) if counted == limit else counted
    # Stored causes that differ only in what is masked are one group, so they are ranked again once they have keys.
    candidates = _largest(rows, attrgetter("failure_cause"), most_causes and max(most_causes, MOST_CAUSES))
    keys = keys_of(tx, candidates)
    listed = _largest(candidates, lambda row: keys.get((row.queue_id, row.failure_cause)), most_causes)
    groups = sorted(_worded(tx, listed, reader), key=attrgetter("count", "last_seen"), reverse=True)
    causes = len({keys.get((row.queue_id, row.failure_cause), row.failure_cause) for row in rows})
    return FailureGroups(groups=groups, causes=causes, examined=sum(group.count for group in groups), total=total)


def _largest(rows: list[Row[Any]], group_of: Callable[[Row[Any]], object], most: int | None) -> list[Row[Any]]:
    """The rows of the largest groups."""
    sizes = Counter[object]()
    for row in rows:
        sizes[group_of(row)] += row.size
    largest = dict(sizes.most_common(most))
    return [row for row in rows if group_of(row) in largest]


def _matching(tx: Transaction, wanted: ItemFilter) -> list[ColumnElement[bool]]:
    """Worded so that the index of causes answers it."""
    in_queues = [] if wanted.queue_ids is None else [items.c.queue_id.in_(wanted.queue_ids)]
    return [*in_queues, *scope(wanted), *conditions(tx, wanted)]


def _worded(tx: Transaction, rows: list[Row[Any]], reader: Principal) -> list[FailureGroup]:
    texts = cause_texts(tx, rows)
    alike: dict[tuple[str, str], list[Row[Any]]] = defaultdict(list)
    for row in rows:
        if text := texts.get((row.queue_id, row.failure_cause)):
            alike[row.failure_type, text].append(row)
    examples = {max(row.newest for row in parts): group for group, parts in alike.items()}
    masks = Viewer(tx, reader).masks(examples)
    return [
        FailureGroup(
            key=cause_key(*group),
            type=FailureType(group[0]),
            cause=group[1],
            count=sum(row.size for row in alike[group]),
            first_seen=min(row.first_seen for row in alike[group]),
            last_seen=max(row.last_seen for row in alike[group]),
            example_id=example.id,
            example_reason=masks[example.id].text(example.failure_reason),
        )
        for some in in_parts(list(examples))
        for example in tx.execute(select(items.c.id, items.c.failure_reason).where(items.c.id.in_(some)))
        for group in [examples[example.id]]
    ]
