"""Send PostgreSQL several statements, and wait only once for their answers.

This is libpq's pipeline mode. The server stops its time-out for idle transactions at each message, and starts it again
only at a Sync. So a client that froze in a plain pipeline, such as psycopg's, would keep its locks for ever. Here the
statements go in groups, each ended by a Sync and short enough for libpq to send it in one write. A statement that is
too long for that takes a round trip of its own.

The price is that a group runs even if the one before it has failed. Inside a transaction it then fails too.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import psycopg
from psycopg import abc, generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult
from sqlalchemy import Connection

from maestro_queues.store.postgres_session import GROUP_BYTES, POOLED, PREPARED

Answer = tuple[int, list[Any]]
"""How many rows a statement changed, and those that it returned."""


class _Query(NamedTuple):
    sql: str
    values: Sequence[Any] = ()
    keeps_plan: bool = True

    @property
    def size(self) -> int:
        """At most, in bytes, with the protocol's own."""
        return 150 + len(self.sql) + sum(4 + len(value or b"") for value in self.values)


_BEGIN = _Query("BEGIN ISOLATION LEVEL READ COMMITTED")
_COMMIT = _Query("COMMIT")
# Were BEGIN cancelled, each later group would commit by itself. So those check that it was not.
_NOTE_BEGUN = _Query("SET LOCAL maestro_queues.begun = true")
_REQUIRE_BEGUN = _Query("SELECT CAST(current_setting('maestro_queues.begun') AS BOOLEAN)")


def round_trip(
    connection: Connection, queries: Sequence[tuple[str, Sequence[Any], bool]], *, commit: bool = False
) -> Iterator[Answer]:
    """Given each query's text, its values for `$1` and so on, and whether it may keep its plan.

    An error is raised in its query's place, and that of the commit at the end. The caller must still commit, which
    costs nothing if it is done already.
    """
    driver: Any = connection.connection.dbapi_connection
    adapters = connection.info.get("adapters") or connection.info.setdefault("adapters", Transformer(driver))
    short: list[_Query] = []
    for sql, values, keeps_plan in queries:
        query = _Query(sql, adapters.dump_sequence(values, [PyFormat.TEXT] * len(values)), keeps_plan)
        if query.size <= GROUP_BYTES:
            short.append(query)
            continue
        yield from _in_pipeline(connection, adapters, short)
        short = []
        cursor = psycopg.RawCursor(driver).execute(sql, values, prepare=keeps_plan)
        yield cursor.rowcount, cursor.fetchall() if cursor.description else []
    yield from _in_pipeline(connection, adapters, short, commit=commit)


def _in_pipeline(
    connection: Connection, adapters: abc.Transformer, queries: list[_Query], *, commit: bool = False
) -> Iterator[Answer]:
    if not queries:
        return
    driver: Any = connection.connection.dbapi_connection
    pipeline = _Pipeline(driver.pgconn, _prepared_names(connection))
    try:
        places = pipeline.send([*queries, _COMMIT] if commit else queries)[: len(queries)]
        results = driver.wait(pipeline.results())
    except BaseException:
        # Answers may be left unread, so it is of no more use.
        connection.invalidate()
        raise
    failed = next((at for at, each in enumerate(results) if each.status == ExecStatus.FATAL_ERROR), len(results))
    for result in (results[at] for at in places if at < failed):
        adapters.set_pgresult(result)
        yield result.command_tuples or 0, adapters.load_rows(0, result.ntuples, tuple)
    if failed < len(results):
        raise psycopg.errors.error_from_result(results[failed])


class _Pipeline:
    def __init__(self, pgconn: PGconn, prepared: set[bytes] | None) -> None:
        """With no set of `prepared` statements, none is left on the session."""
        self._pgconn, self._prepared = pgconn, prepared
        self._expected = 0

    def send(self, queries: list[_Query]) -> list[int]:
        """Returns where each one's result will be."""
        begins, groups = self._pgconn.transaction_status == TransactionStatus.IDLE, _in_groups(queries)
        places: list[int] = []
        first, later = ([_BEGIN, _NOTE_BEGUN] if len(groups) > 1 else [_BEGIN]), [_REQUIRE_BEGUN]
        self._pgconn.enter_pipeline_mode()
        for group in groups:
            for query in (first if group is groups[0] else later) if begins else ():
                self._add(query)
            places += map(self._add, group)
            self._sync()
        return places

    def results(self) -> abc.PQGen[list[PGresult]]:
        yield from generators.send(self._pgconn)
        results: list[PGresult] = []
        while len(results) < self._expected:
            if not (more := (yield from generators.fetch_many(self._pgconn))):
                raise psycopg.OperationalError("the connection was lost")
            if more[0].error_field(DiagnosticField.SEVERITY_NONLOCALIZED) in (b"FATAL", b"PANIC"):
                raise psycopg.errors.error_from_result(more[0])
            results.append(more[0])
        self._pgconn.exit_pipeline_mode()
        return results

    def _add(self, query: _Query) -> int:
        kept = self._prepared if query.keeps_plan else None
        # psycopg 3.2 takes no other kind of sequence.
        values = list(query.values)
        if kept is None:
            self._pgconn.send_query_params(query.sql.encode(), values)
        else:
            if (name := _name_of(query.sql)) not in kept:
                self._pgconn.send_prepare(name, query.sql.encode())
                self._expected += 1
                kept.add(name)
            self._pgconn.send_query_prepared(name, values)
        self._expected += 1
        return self._expected - 1

    def _sync(self) -> None:
        self._pgconn.pipeline_sync()
        self._expected += 1


def _in_groups(queries: list[_Query]) -> list[list[_Query]]:
    groups: list[list[_Query]] = []
    room = 0
    for query in queries:
        if (size := query.size) > room:
            groups.append([])
            room = GROUP_BYTES
        groups[-1].append(query)
        room -= size
    return groups


def _prepared_names(connection: Connection) -> set[bytes] | None:
    if connection.info[POOLED]:
        return None
    if PREPARED not in connection.info:
        found = connection.exec_driver_sql("SELECT name FROM pg_prepared_statements").scalars()
        connection.info[PREPARED] = {name.encode() for name in found}
    names: set[bytes] = connection.info[PREPARED]
    return names


@lru_cache(maxsize=512)
def _name_of(sql: str) -> bytes:
    return b"maestro_" + hashlib.sha256(sql.encode()).hexdigest()[:24].encode()
