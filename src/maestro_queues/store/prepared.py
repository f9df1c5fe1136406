"""The statements that run for every item, compiled once and sent straight to the driver.

They are still written in SQLAlchemy Core. This skips only its work per call and per row, which for these few
statements cost more than the database's own.
"""

import json
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    BindParameter,
    Connection,
    Dialect,
    Executable,
    Insert,
    Text,
    Update,
    bindparam,
    column,
    exc,
    func,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import visitors

from maestro_queues.jsondata import dumps
from maestro_queues.store.columns import Instant, Json, from_microseconds, microseconds

Row = Mapping[str, Any]

# From this many rows on, one statement for all of them beats one each, although it must be planned each time.
_ROWS_AS_A_SET = 3


def send(connection: Connection, statement: Executable, rows: Sequence[Row]) -> tuple[int, list[Any]]:
    """Run a statement for each row. Returns how many rows it changed, and those that it returned.

    The statement must be made once and reused, the rows must have the same keys, and no two may write different
    things to one row of the table.
    """
    dialect = connection.dialect
    prepared = _prepare(statement, tuple(rows[0]), dialect.name)
    try:
        return prepared.run(connection.connection.dbapi_connection, rows)
    except dialect.loaded_dbapi.Error as error:
        raise exc.DBAPIError.instance(prepared.sql, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error


class _Prepared(ABC):
    def __init__(self, statement: Any, keys: tuple[str, ...], dialect: Dialect) -> None:
        self._compiled = statement.compile(dialect=dialect, column_keys=list(keys))
        self.sql = str(self._compiled)
        binds = {name: bind for bind, name in self._compiled.bind_names.items()}
        self._types = {key: binds[key].type for key in keys}
        self._writers = [(key, writer) for key, kind in self._types.items() if (writer := _writer(kind))]
        self._constants = {name: bind.effective_value for name, bind in binds.items() if name not in keys}
        returned = list(statement.exported_columns)
        names = [each.key or "_" for each in returned]
        self._shape: Any = namedtuple("Returned", names, rename=True) if returned else None
        self._readers = [(index, reader) for index, each in enumerate(returned) if (reader := _reader(each.type))]

    @abstractmethod
    def run(self, driver: Any, rows: Sequence[Row]) -> tuple[int, list[Any]]: ...

    def _stored(self, row: Row) -> dict[str, Any]:
        values = {**self._constants, **row}
        for key, write in self._writers:
            if (value := values[key]) is not None:
                values[key] = write(value)
        return values

    def _read(self, found: Sequence[Sequence[Any]]) -> list[Any]:
        rows = []
        for row in found:
            values = list(row)
            for index, read in self._readers:
                if values[index] is not None:
                    values[index] = read(values[index])
            rows.append(self._shape._make(values))
        return rows


class _OnSqlite(_Prepared):
    def run(self, driver: Any, rows: Sequence[Row]) -> tuple[int, list[Any]]:
        order = self._compiled.positiontup
        parameters = ([values[name] for name in order] for values in map(self._stored, rows))
        if self._shape is None:
            return driver.executemany(self.sql, parameters).rowcount, []
        found = self._read([row for each in parameters for row in driver.execute(self.sql, each).fetchall()])
        return len(found), found


class _OnPostgres(_Prepared):
    def __init__(self, statement: Any, keys: tuple[str, ...], dialect: Dialect) -> None:
        super().__init__(statement, keys, dialect)
        self._statement = statement

    @cached_property
    def _for_set(self) -> Any:
        return _for_a_set(self._statement, self._types).compile(dialect=self._compiled.dialect)

    def run(self, driver: Any, rows: Sequence[Row]) -> tuple[int, list[Any]]:
        stored = [self._stored(row) for row in rows]
        if len(rows) >= _ROWS_AS_A_SET:
            # Only an insert keeps its plan: a join planned while the table was small would go on reading all of it.
            # Nor is a pipeline used: in the middle of one, the server waits for a frozen worker with no time-out.
            parameters = self._for_set.construct_params({"rows": to_json(stored).decode()})
            cursors = [driver.execute(self._for_set.string, parameters, prepare=self._statement.is_insert)]
        else:
            cursors = [driver.execute(self.sql, values) for values in stored]
        found = self._read([row for cursor in cursors for row in cursor.fetchall()]) if self._shape else []
        return sum(cursor.rowcount for cursor in cursors), found


@lru_cache(maxsize=256)
def _prepare(statement: Executable, keys: tuple[str, ...], backend: str) -> _Prepared:
    # Inline, or SQLAlchemy adds a RETURNING of its own for the new id.
    statement = statement.inline() if isinstance(statement, Insert) else statement
    if backend == "sqlite":
        return _OnSqlite(statement, keys, sqlite.dialect())
    return _OnPostgres(statement, keys, postgresql.psycopg.dialect())  # type: ignore[no-untyped-call]


def _for_a_set(statement: Any, types: Mapping[str, Any]) -> Any:
    """The same write, taking its parameters from the rows of one JSON document."""
    document = func.json_to_recordset(bindparam("rows", type_=Text).cast(postgresql.JSON))
    given = document.table_valued(*(column(key, kind) for key, kind in types.items())).render_derived(with_types=True)
    if isinstance(statement, Insert):
        return statement.from_select(list(types), select(given))
    if isinstance(statement, Update) and (assigned := {key: given.c[key] for key in types if key in statement.table.c}):
        statement = statement.values(assigned)

    def from_document(element: Any, **_: Any) -> Any:
        if isinstance(element, BindParameter) and element.key in types:
            return given.c[element.key]
        # Left as it is, or the traversal would copy the document once for each use.
        return element if getattr(element, "table", None) is given else None

    return visitors.replacement_traverse(statement, {}, from_document)


def _writer(kind: object) -> Callable[[Any], Any] | None:
    return microseconds if isinstance(kind, Instant) else dumps if isinstance(kind, Json) else None


def _reader(kind: object) -> Callable[[Any], Any] | None:
    return from_microseconds if isinstance(kind, Instant) else json.loads if isinstance(kind, Json) else None
