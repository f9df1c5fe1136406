"""A filter, as an address holds it."""

from maestro_queues.console.visit import Visit
from maestro_queues.operations.filters import ItemConditions

_NOT_CONDITIONS = ("action", "as_of", "before", "format", "every")


def filter_pairs(visit: Visit) -> list[tuple[str, str]]:
    """A form sends its empty fields too. They are no conditions."""
    return [(k, v) for k, v in visit.request.query_params.multi_items() if k not in _NOT_CONDITIONS and v.strip()]


def conditions(visit: Visit) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    for key, value in filter_pairs(visit):
        given.setdefault(key, []).append(value)
    return given


def item_conditions(visit: Visit) -> ItemConditions:
    return ItemConditions.parse(conditions(visit))
