"""An item filter, as an address holds it."""

from collections.abc import Iterable
from datetime import datetime

from maestro_queues.console.visit import Visit
from maestro_queues.operations.filters import ItemFilter, parse_filter

_NOT_CONDITIONS = ("action", "before", "format", "every")


def filter_pairs(visit: Visit) -> list[tuple[str, str]]:
    return [(k, v) for k, v in visit.request.query_params.multi_items() if k not in _NOT_CONDITIONS and v.strip()]


def item_filter(visit: Visit, queue_ids: Iterable[int] | None, now: datetime) -> ItemFilter:
    return parse_filter(filter_pairs(visit), queue_ids=queue_ids, zone=visit.workspace.project.zone)
