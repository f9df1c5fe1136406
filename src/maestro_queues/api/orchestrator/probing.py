"""Keep a query from giving masked values away through which items it finds, or in what order."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Select, case, false, true

from maestro_queues.access.principal import Forbidden
from maestro_queues.api.orchestrator.query import Query
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.read_only import items
from maestro_queues.runtime.held_values import has_received
from maestro_queues.store.transaction import Transaction


def reference_as_seen(tx: Transaction, viewer: Viewer, query: Query, guarded: Collection[int]) -> ColumnElement[Any]:
    """A reference that quotes a secret is masked, and then does not equal what the filter guesses."""
    guesses = query.filter.texts() if query.filter else []
    matches = select_items().where(items.c.reference.in_(guesses), items.c.queue_id.in_(guarded))
    stored = [item_from(row) for row in tx.execute(matches)] if guesses else []
    hidden = [
        item.id for item, shown in zip(stored, viewer.show(stored), strict=True) if item.reference != shown.reference
    ]
    return case((items.c.id.in_(hidden), HIDDEN), else_=items.c.reference) if hidden else items.c.reference


def refuse_probing(tx: Transaction, query: Query, rows: Select[Any], guarded: Collection[int]) -> None:
    """Raises if a search through text, or an order by it, would decide about an item of these queues."""
    masked: ColumnElement[bool] = items.c.queue_id.in_(guarded)
    if query.filter is not None and query.filter.searches("OutputData"):
        # An output may hold what another queue gave the item's performer.
        masked |= has_received()
    rows = rows.where(masked)
    searches = query.filter is not None and query.filter.searches_text()
    if query.filter is not None:
        rows = rows.where(query.filter.condition(searches_give=true()))
        if not query.orders_by("Reference"):
            # A search decides about a row only if these two differ on it. Neither reads the text.
            rows = rows.where(query.filter.condition(searches_give=false()).is_not(true()))
    if (searches or query.orders_by("Reference")) and (row := tx.execute(rows.limit(1)).first()) is not None:
        raise Forbidden(
            f"The queue '{row.queue}' may hold sensitive values, so this token may not search or sort by its "
            "items' text. Name another queue in the filter."
        )
