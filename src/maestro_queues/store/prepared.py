"""The statements that run for every item, compiled once and sent straight to the driver.

They are still written in SQLAlchemy Core. This skips only its work per call and per row, which for these few
statements cost more than the database's own.
"""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from sqlalchemy.sql import operators, visitors

from maestro_queues.store.columns import CheckedJson
from maestro_queues.store.postgres_session import GROUP_BYTES

Row = Mapping[str, Any]
Then = Callable[[int, list[Any]], object]

# From this many rows on, one update for all of them beats one each, although it must be planned each time.
_ROWS_AS_A_SET = 3
_SHORT_DOCUMENTS = 10


class Call:
    """A statement, to be run for each of some rows.

    The statement must be made once and reused, the rows must have the same keys, and no two may write different
    things to one row of the table. `then` is given how many rows it changed, and those that it returned.
    """

    __slots__ = ("prepared", "rows", "then")

    def __init__(self, statement: Executable, rows: Sequence[Row], postgres: bool, then: Then | None = None) -> None:
        self.prepared = _prepare(statement, tuple(rows[0]), postgres)
        self.rows, self.then = rows, then


def send(connection: Connection, calls: Sequence[Call], *, commit: bool = False) -> None:
    """Run them in order. On PostgreSQL that is one round trip, which may also `commit` if no call has a `then`."""
    dialect, sql = connection.dialect, "COMMIT"
    outcomes = _on_sqlite(connection, calls) if dialect.name == "sqlite" else _on_postgres(connection, calls, commit)
    try:
        for call in calls:
            sql = call.prepared.sql
            changed, found = next(outcomes)
            if call.then is not None:
                call.then(changed, found and call.prepared.read(found))
        sql = "COMMIT"
        next(outcomes, None)
    except dialect.loaded_dbapi.Error as error:
        lost = connection.invalidated or getattr(connection.connection.dbapi_connection, "closed", False)
        raise exc.DBAPIError.instance(
            sql, None, error, dialect.loaded_dbapi.Error, connection_invalidated=lost, dialect=dialect
        ) from error


@lru_cache(maxsize=256)
def tables_of(statement: Any) -> frozenset[str]:
    """The names of those that it reads or writes."""
    parts = [each.table if isinstance(each, Column) else each for each in visitors.iterate(statement)]
    return frozenset(each.name for each in parts if isinstance(each, Table))


def one_of(column: ColumnElement[Any], parameter: str, postgres: bool) -> ColumnElement[bool]:
    """`IN`, for a prepared statement: its text is the same however long the list in the parameter is."""
    values = bindparam(parameter, type_=CheckedJson)
    if not postgres:
        return column.in_(select(func.json_each(values).table_valued("value").c.value))
    each = func.json_array_elements_text(values.cast(postgresql.JSON)).cast(column.type)
    return column == any_(func.array(select(each).scalar_subquery()))


def with_id(column: ColumnElement[Any], postgres: bool) -> ColumnElement[bool]:
    """For a read of the rows that have some ids, which `id_rows` gives. SQLite is quicker if it is asked for each."""
    return one_of(column, "ids", postgres) if postgres else column == bindparam("one")


def id_rows(ids: Iterable[int | str], postgres: bool) -> list[Row]:
    return [{"ids": list(ids)}] if postgres else [{"one": each} for each in ids]


class _Prepared:
    def __init__(self, statement: Any, keys: tuple[str, ...], dialect: Dialect) -> None:
        self._statement, self._dialect = statement, dialect
        self._compiled = statement.compile(dialect=dialect, column_keys=list(keys))
        self.sql = str(self._compiled)
        # Plain names: those of columns are a subclass of str, which is many times slower to write as JSON.
        binds = {str(name): bind for bind, name in self._compiled.bind_names.items()}
        self._types = {key: binds[key].type for key in keys}
        self._short_names = {key: str(place) for place, key in enumerate(keys)}
        self._writers = [
            (key, kind.process_bind_param) for key, kind in self._types.items() if isinstance(kind, TypeDecorator)
        ]
        if missing := [name for name, bind in binds.items() if bind.required and name not in keys]:
            raise TypeError(f"No value is given for {', '.join(missing)} in: {self.sql}")
        self._constants = {name: bind.effective_value for name, bind in binds.items() if name not in keys}
        returned = list(statement.exported_columns)
        names = [each.key or "_" for each in returned]
        self.shape: Any = namedtuple("Returned", names, rename=True) if returned else None
        self._readers = [
            (index, each.type.process_result_value)
            for index, each in enumerate(returned)
            if isinstance(each.type, TypeDecorator)
        ]

    @cached_property
    def _in_order(self) -> Callable[[Row], Sequence[Any]]:
        names = self._compiled.positiontup
        return itemgetter(*names) if len(names) > 1 else lambda values: [values[name] for name in names]

    @cached_property
    def _for_set(self) -> tuple[Any, bool]:
        """And whether it names its rows by their primary key."""
        given = _given(self._types, self._short_names)
        statement, by_key = _for_a_set(self._statement, given), _by_key(self._statement, given)
        narrowed = statement if by_key is None else statement.where(by_key)
        return narrowed.compile(dialect=self._dialect), by_key is not None

    def each(self, rows: Sequence[Row]) -> Iterator[Sequence[Any]]:
        """Each row's values for `sql`."""
        return map(self._in_order, map(self._stored, rows) if self._constants or self._writers else rows)

    def queries(self, rows: Sequence[Row]) -> list[tuple[str, Sequence[Any], bool]]:
        """For PostgreSQL: each query's text and values, and whether it may keep its plan."""
        if len(rows) < (2 if self._statement.is_insert else _ROWS_AS_A_SET):
            return [(self.sql, values, True) for values in self.each(rows)]
        compiled, by_key = self._for_set
        documents = _documents(list(map(self._as_json, rows)), GROUP_BYTES - len(compiled.string) - 400)
        values = (compiled.construct_params({"rows": document}) for document in documents)
        # A join that was planned while the table was small would go on reading all of it, or every pair of its rows.
        keeps_plan = self._statement.is_insert or (by_key and len(documents[0]) < GROUP_BYTES)
        return [(compiled.string, [each[name] for name in compiled.positiontup], keeps_plan) for each in values]

    def _stored(self, row: Row) -> dict[str, Any]:
        values = {**self._constants, **row}
        for key, write in self._writers:
            if (value := values[key]) is not None:
                values[key] = write(value, self._dialect)
        return values

    def _as_json(self, row: Row) -> bytes:
        """As short as it can be, since reading it is a good part of the server's work. What is left out is null."""
        names = self._short_names
        document = {names[key]: value for key, value in row.items() if value is not None}
        for key, write in self._writers:
            if (name := names[key]) in document:
                document[name] = write(document[name], self._dialect)
        return to_json(document)

    def read(self, found: Sequence[Sequence[Any]]) -> list[Any]:
        if not self._readers:
            return list(map(self.shape._make, found))
        rows = []
        for row in found:
            values = list(row)
            for index, read in self._readers:
                if values[index] is not None:
                    values[index] = read(values[index], self._dialect)
            rows.append(self.shape._make(values))
        return rows


def _documents(rows: list[bytes], room: int) -> list[str]:
    """JSON arrays that are short enough to share a round trip, or one long one if they would be many."""
    parts, left = [rows], 0
    if sum(map(len, rows)) <= _SHORT_DOCUMENTS * room and max(map(len, rows)) < room:
        parts = []
        for row in rows:
            if len(row) >= left:
                parts.append([])
                left = room
            parts[-1].append(row)
            left -= len(row) + 1
    return [f"[{b','.join(part).decode()}]" for part in parts]


def _on_sqlite(connection: Connection, calls: Sequence[Call]) -> Iterator[tuple[int, list[Any]]]:
    driver: Any = connection.connection.dbapi_connection
    for call in calls:
        sql, values = call.prepared.sql, call.prepared.each(call.rows)
        if call.prepared.shape is None:
            yield driver.executemany(sql, values).rowcount, []
        else:
            found = [row for each in values for row in driver.execute(sql, each).fetchall()]
            yield len(found), found


def _on_postgres(connection: Connection, calls: Sequence[Call], commit: bool) -> Iterator[tuple[int, list[Any]]]:
    # Its driver is an extra.
    from maestro_queues.store.round_trip import round_trip

    queries = [call.prepared.queries(call.rows) for call in calls]
    answers = round_trip(connection, [each for its in queries for each in its], commit=commit)
    for its in queries:
        own = [next(answers) for _ in its]
        yield sum(changed for changed, _ in own), [row for _, rows in own for row in rows]
    next(answers, None)


@lru_cache(maxsize=256)
def _prepare(statement: Executable, keys: tuple[str, ...], postgres: bool) -> _Prepared:
    # Inline, or SQLAlchemy adds a RETURNING of its own for the new id.
    statement = statement.inline() if isinstance(statement, Insert) else statement
    if postgres:
        return _Prepared(statement, keys, postgresql.psycopg.dialect(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
    return _Prepared(statement, keys, sqlite.dialect())


def _given(types: Mapping[str, Any], names: Mapping[str, str]) -> Any:
    """The rows of one JSON document, in which each key has another name."""
    document = func.json_to_recordset(bindparam("rows", type_=Text).cast(postgresql.JSON))
    rows = document.table_valued(*(column(names[key], types[key]) for key in types)).render_derived(with_types=True)
    return select(*(rows.c[names[key]].label(key) for key in types)).cte("given")


def _by_key(statement: Any, given: Any) -> ColumnElement[bool] | None:
    """For a write of one row by its primary key: a condition that leaves a set's plan no other rows to read."""
    if statement.is_insert or len(primary_key := list(statement.table.primary_key)) != 1:
        return None
    where = statement.whereclause
    for each in where.clauses if getattr(where, "operator", None) is operators.and_ else [where]:
        if (
            getattr(each, "operator", None) is operators.eq
            and each.left is primary_key[0]
            and each.right.key in given.c
        ):
            keys = select(given.c[each.right.key]).correlate(None)
            among: ColumnElement[bool] = primary_key[0] == any_(func.array(keys.scalar_subquery()))
            return among
    return None


def _for_a_set(statement: Any, given: Any) -> Any:
    """The same write, taking its parameters from the given rows."""
    if isinstance(statement, Insert):
        return statement.from_select(given.c.keys(), select(given))
    assigned = {key: value for key, value in given.c.items() if key in statement.table.c}
    if isinstance(statement, Update) and assigned:
        statement = statement.values(assigned)

    def from_document(element: Any, **_: Any) -> Any:
        if isinstance(element, BindParameter) and element.key in given.c:
            return given.c[element.key]
        # Left as it is, or the traversal would copy the document once for each use.
        return element if getattr(element, "table", None) is given else None

    return visitors.replacement_traverse(statement, {}, from_document)
