"""The statements that run for every item, compiled once and sent straight to the driver.

They are still written in SQLAlchemy Core. This skips only its work per call and per row, which for these few
statements cost more than the database's own.
"""

from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    BindParameter,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Executable,
    Insert,
    Table,
    Text,
    TypeDecorator,
    Update,
    any_,
    bindparam,
    column,
    exc,
    func,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql import visitors

from maestro_queues.store.columns import Json

Row = Mapping[str, Any]

# From this many rows on, one update for all of them beats one each, although it must be planned each time.
_ROWS_AS_A_SET = 3


def send(connection: Connection, statement: Executable, rows: Sequence[Row]) -> tuple[int, list[Any]]:
    """Run a statement for each row. Returns how many rows it changed, and those that it returned.

    The statement must be made once and reused, the rows must have the same keys, and no two may write different
    things to one row of the table.
    """
    dialect = connection.dialect
    prepared = _prepare(statement, tuple(rows[0]), dialect.name)
    try:
        return prepared.run(connection, rows)
    except dialect.loaded_dbapi.Error as error:
        lost = getattr(connection.connection.dbapi_connection, "closed", False)
        raise exc.DBAPIError.instance(
            prepared.sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=lost, dialect=dialect
        ) from error


@lru_cache(maxsize=256)
def tables_of(statement: Any) -> frozenset[str]:
    """The names of those that it reads or writes."""
    parts = [each.table if isinstance(each, Column) else each for each in visitors.iterate(statement)]
    return frozenset(each.name for each in parts if isinstance(each, Table))


def one_of(column: ColumnElement[Any], parameter: str, postgres: bool) -> ColumnElement[bool]:
    """`IN`, for a prepared statement: its text is the same however long the list in the parameter is."""
    values = bindparam(parameter, type_=Json)
    if not postgres:
        return column.in_(select(func.json_each(values).table_valued("value").c.value))
    each = func.json_array_elements_text(values.cast(postgresql.JSON)).cast(column.type)
    return column == any_(func.array(select(each).scalar_subquery()))


class _Prepared(ABC):
    def __init__(self, statement: Any, keys: tuple[str, ...], dialect: Dialect) -> None:
        self._dialect = dialect
        self._compiled = statement.compile(dialect=dialect, column_keys=list(keys))
        self.sql = str(self._compiled)
        # Plain names: those of columns are a subclass of str, which is many times slower to write as JSON.
        binds = {str(name): bind for bind, name in self._compiled.bind_names.items()}
        self._types = {key: binds[key].type for key in keys}
        self._writers = [
            (key, kind.process_bind_param) for key, kind in self._types.items() if isinstance(kind, TypeDecorator)
        ]
        if missing := [name for name, bind in binds.items() if bind.required and name not in keys]:
            raise TypeError(f"No value is given for {', '.join(missing)} in: {self.sql}")
        self._constants = {name: bind.effective_value for name, bind in binds.items() if name not in keys}
        returned = list(statement.exported_columns)
        names = [each.key or "_" for each in returned]
        self._shape: Any = namedtuple("Returned", names, rename=True) if returned else None
        self._readers = [
            (index, each.type.process_result_value)
            for index, each in enumerate(returned)
            if isinstance(each.type, TypeDecorator)
        ]

    @abstractmethod
    def run(self, connection: Connection, rows: Sequence[Row]) -> tuple[int, list[Any]]: ...

    def _stored(self, row: Row) -> dict[str, Any]:
        values = {**self._constants, **row}
        for key, write in self._writers:
            if (value := values[key]) is not None:
                values[key] = write(value, self._dialect)
        return values

    def _read(self, found: Sequence[Sequence[Any]]) -> list[Any]:
        if not self._readers:
            return [self._shape._make(row) for row in found]
        rows = []
        for row in found:
            values = list(row)
            for index, read in self._readers:
                if values[index] is not None:
                    values[index] = read(values[index], self._dialect)
            rows.append(self._shape._make(values))
        return rows


class _OnSqlite(_Prepared):
    @cached_property
    def _in_order(self) -> Callable[[Row], Sequence[Any]]:
        names = self._compiled.positiontup
        return itemgetter(*names) if len(names) > 1 else lambda values: [values[name] for name in names]

    def run(self, connection: Connection, rows: Sequence[Row]) -> tuple[int, list[Any]]:
        driver: Any = connection.connection.dbapi_connection
        parameters = map(self._in_order, map(self._stored, rows))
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
        return _for_a_set(self._statement, self._types).compile(dialect=self._dialect)

    def run(self, connection: Connection, rows: Sequence[Row]) -> tuple[int, list[Any]]:
        stored = [self._stored(row) for row in rows]
        if len(rows) < (2 if self._statement.is_insert else _ROWS_AS_A_SET):
            calls = [(self.sql, values, None) for values in stored]
        else:
            # Only an insert keeps its plan: a join planned while the table was small would go on reading all of it.
            # Nor is a pipeline used: in the middle of one, the server waits for a frozen worker with no time-out.
            parameters = self._for_set.construct_params({"rows": to_json(stored).decode()})
            calls = [(self._for_set.string, parameters, self._statement.is_insert)]
        changed, found = 0, list[Any]()
        for sql, values, prepare in calls:
            cursor = _cursor(connection, sql).execute(sql, values, prepare=prepare)
            changed += cursor.rowcount
            found += cursor.fetchall() if self._shape else ()
        return changed, self._read(found)


def _cursor(connection: Connection, sql: str) -> Any:
    """A cursor that runs the same statement again keeps what it has worked out about its types."""
    cursors = connection.info.setdefault("cursors", {})
    if sql not in cursors:
        cursors[sql] = connection.connection.cursor()
    return cursors[sql]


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
