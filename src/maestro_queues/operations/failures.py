"""Failures grouped by cause."""

from datetime import datetime
from itertools import islice

from pydantic import computed_field

from maestro_queues.access.principal import Principal
from maestro_queues.operations.causes import cause_key, with_causes
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_items, matching_ids
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import View
from maestro_queues.queues.item import FailureType, Status
from maestro_queues.store.transaction import Transaction

LATEST_FAILURES = 2000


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
