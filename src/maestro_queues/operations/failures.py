"""Failures grouped by cause."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import computed_field
from sqlalchemy import Row, case, or_, select

from maestro_queues.access.principal import MASKED, Principal
from maestro_queues.jsondata import dumps
from maestro_queues.operations.causes import cause_key, cause_of
from maestro_queues.operations.conditions import PAYLOAD_TEXT
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_items, matching_ids
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import View
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

LATEST_FAILURES = 2000
_AT_ONCE = 2000
_QUOTES = or_(items.c.failure_reason.contains("'"), items.c.failure_reason.contains('"'))
_FAILURES = select(
    *(items.c[name] for name in ("id", "reference", "failure_type", "failure_reason", "ended_at")),
    case((_QUOTES, PAYLOAD_TEXT), else_="").label("payload_text"),
).where(items.c.failure_type.is_not(None))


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
    examined: int
    total: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        """If not, the groups describe only the newest `examined` items. Filtering by a key still finds all."""
        return self.examined >= self.total


def failure_groups(
    tx: Transaction, wanted: ItemFilter, *, limit: int | None = LATEST_FAILURES, reader: Principal
) -> FailureGroups:
    """Of the failed items, unless the filter names statuses. With `limit=None`, of however many there are."""
    wanted = wanted.but(status=wanted.status or (Status.FAILED,))
    ids = list(islice(matching_ids(tx, wanted, newest_first=True, reader=reader), limit))
    examples: dict[tuple[str, str], tuple[int, str]] = {}
    seen: dict[tuple[str, str], list[datetime]] = {}
    for row, cause in with_causes(tx, ids):
        group = (row.failure_type, cause)
        examples.setdefault(group, (row.id, row.failure_reason))
        seen.setdefault(group, []).append(row.ended_at)
    masks = Viewer(tx, reader).masks(item_id for item_id, _ in examples.values())
    groups = [
        FailureGroup(
            key=cause_key(*group),
            type=FailureType(group[0]),
            cause=group[1],
            count=len(times),
            first_seen=min(times),
            last_seen=max(times),
            example_id=examples[group][0],
            example_reason=masks[examples[group][0]].text(examples[group][1]),
        )
        for group, times in seen.items()
    ]
    groups.sort(key=lambda group: (group.count, group.last_seen), reverse=True)
    total = count_items(tx, wanted, reader=reader) if len(ids) == limit else len(ids)
    # An item that was abandoned or deleted may never have failed.
    never_failed = len(ids) - sum(group.count for group in groups)
    return FailureGroups(groups=groups, examined=len(ids) - never_failed, total=total - never_failed)


def with_causes(tx: Transaction, ids: list[int]) -> Iterator[tuple[Row[Any], str]]:
    """Each of these items that has a failure, with its cause. That is masked, so it is the same for every reader."""
    viewer = Viewer(tx, MASKED)
    for first in range(0, len(ids), _AT_ONCE):
        some = ids[first : first + _AT_ONCE]
        masks = viewer.masks(some)
        for row in tx.execute(_FAILURES.where(items.c.id.in_(some)).order_by(items.c.id.desc())).all():
            mask = masks[row.id]
            reason, payload = mask.text(row.failure_reason), row.payload_text
            if payload and mask.names:
                payload = dumps(mask.value(json.loads(payload)))
            yield row, cause_of(reason, mask.optional(row.reference), payload)
