"""The schema, one module per area.

The busy tables have no foreign keys: PostgreSQL would lock the queue's row for every row inserted.
Rows that belong together are written and removed in one transaction instead.
"""

import importlib
import pkgutil
from typing import Any

from sqlalchemy import Index, MetaData, text

from maestro_queues.store.columns import metadata


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    predicate: dict[str, Any] = {"sqlite_where": text(where), "postgresql_where": text(where)}
    return Index(name, *columns, unique=unique, **predicate)


def whole_schema() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
