"""A filter, as an address holds it."""

from maestro_queues.console.visit import Visit
from maestro_queues.operations.filters import ItemConditions
from maestro_queues.operations.forms import form_fields

_NOT_CONDITIONS = ("action", "as_of", "before", "format", "counted", "origin", "count")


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


def filter_in_words(visit: Visit) -> dict[str, str]:
    """Each condition under its field's title. Ticked ids are told by their number instead."""
    fields = form_fields(ItemConditions)
    return {
        fields[name].title: " or ".join(values).replace(",", " or ").replace("_", " ")
        if fields[name].choices
        else " and ".join(values)
        for name, values in conditions(visit).items()
        if name != "id"
    }
