"""A dispatch's stored rows, as one reader may see them."""

import json
from decimal import Decimal
from typing import Any

from maestro_queues.intake.dispatches import DispatchSummary
from maestro_queues.intake.written import Layout, WrittenRow
from maestro_queues.jsondata import dumps
from maestro_queues.operations.caller import Context
from maestro_queues.operations.mask import HIDDEN, NO_MASK, WITHHOLD, Mask
from maestro_queues.runtime.held_values import queues_reached


def hidden_in(context: Context, dispatch: DispatchSummary) -> frozenset[str]:
    """The fields of every queue that it fed which the reader may not see."""
    reached = queues_reached(context.tx, dispatch.instance_id) if dispatch.instance_id else set()
    if dispatch.queue_id is None or reached is None:
        return context.viewer.hidden_names()
    return context.viewer.hidden_names({dispatch.queue_id, *reached})


def masked_row(row: WrittenRow, layout: Layout, names: frozenset[str], *, rejected: bool) -> tuple[WrittenRow, Mask]:
    """The row, which is the same object if nothing in it is hidden, and the mask for what is said about it.

    A row may have been rejected because a sensitive value is in the wrong column, so it shows only its reference.
    """
    if not names:
        return row, NO_MASK
    if layout.header is None:
        if not isinstance(value := parsed(row), dict):
            return row._replace(cells=[dumps(HIDDEN)]), WITHHOLD
        mask = Mask(names, [value])
        if rejected:
            kept = {key: mask.field(key, each) for key, each in value.items() if key.casefold() == "reference"}
            return row._replace(cells=[dumps(WITHHOLD.value(mask.value(value)) | kept)]), mask
        return row if (shown := mask.value(value)) == value else row._replace(cells=[dumps(shown)]), mask
    if row.ragged:
        # Any of its cells may be the sensitive one.
        return row._replace(cells=[cell and HIDDEN for cell in row.cells], kinds=""), WITHHOLD
    columns = list(zip(layout.header, layout.keys or (), row.cells, strict=False))
    spelled = [{columns[index][1]: text} for index, text in row.spelled]
    mask = Mask(names, [*({name: cell, key: cell} for name, key, cell in columns), *spelled])
    cells = [
        cell and (HIDDEN if mask.hides(name) or mask.hides(key) else mask.text(cell)) for name, key, cell in columns
    ]
    if rejected:
        cells = [cell if index in layout.references else cell and HIDDEN for index, cell in enumerate(cells)]
    if cells == row.cells:
        return row, mask
    return row._replace(cells=cells, spelled=tuple(each for each in row.spelled if HIDDEN not in cells[each[0]])), mask


def parsed(row: WrittenRow) -> Any:
    """A JSON row's value, or its text if that is not JSON."""
    try:
        return json.loads(row.cells[0], parse_constant=str, parse_float=_exact)
    except (ValueError, RecursionError):
        return row.cells[0]


def _exact(text: str) -> float | str:
    return number if Decimal(repr(number := float(text))) == Decimal(text) else text
