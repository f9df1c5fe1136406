"""What each package's `tables.py` is made of: column types that behave the same on SQLite and PostgreSQL.

The busy tables have no foreign keys: PostgreSQL would lock the queue's row for every row inserted.
Rows that belong together are written and removed in one transaction instead.
"""

import json
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Dialect,
    Index,
    Integer,
    MetaData,
    Text,
    TextClause,
    TypeDecorator,
    literal_column,
    text,
)

from maestro_queues.jsondata import dumps
from maestro_queues.sentences import from_stored, to_stored

metadata = MetaData(naming_convention={"pk": "%(table_name)s_pk", "uq": "%(table_name)s_%(column_0_N_name)s_uq"})

# SQLite numbers rows by itself only in a column declared exactly INTEGER, which is 64 bits wide there.
Id = BigInteger().with_variant(Integer(), "sqlite")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


# Most rows of a transaction carry the same moment.
@lru_cache(maxsize=16)
def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


@lru_cache(maxsize=16)
def from_microseconds(count: int) -> datetime:
    return _EPOCH + _MICROSECOND * count


def is_id(number: int) -> bool:
    """Whether a number that a user typed fits an id column; the drivers raise on one that does not."""
    return 0 < number < 2**63


def constant(word: str) -> ColumnElement[str]:
    """One of our own words, written into the SQL: a planner uses a partial index only when it can see the value."""
    return literal_column(f"'{word}'", Text)


def partial_index(name: str, *columns: str | TextClause, where: str, unique: bool = False) -> Index:
    predicate: dict[str, Any] = {"sqlite_where": text(where), "postgresql_where": text(where)}
    return Index(name, *columns, unique=unique, **predicate)


class Instant(TypeDecorator[datetime]):
    """Microseconds since 1970 in UTC, so that comparing and bucketing times is the same SQL everywhere."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else microseconds(value)

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else from_microseconds(value)


class Json(TypeDecorator[Any]):
    """Compact JSON as text. PostgreSQL's jsonb would reorder users' keys and respell their numbers."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class CheckedJson(Json):
    """For values that have all passed `plain`. It writes them several times faster, and would not refuse a NaN."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value).decode()


class BoundedJson(Json):
    """For values that have passed `bounded`. It reads them several times faster, but only 200 levels deep."""

    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else from_json(value, cache_strings="keys")


class SentenceJson(Json):
    """Text that keeps its template and fields, if it is a `Sentence`."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else dumps(to_stored(value))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else from_stored(json.loads(value))
