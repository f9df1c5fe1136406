"""The one order in which transactions wait for locks, so that none can deadlock. SQLite has one writer, and no need.

A transaction waits only for a lock that comes after every lock it holds: by `Rank`, then by key. What a diagram will
ask for cannot be known beforehand, so a lock that is asked for out of order is taken only if it is free. If it is not,
the transaction ends with `LockBusy`, and for a while this process's transactions take that lock at its proper place.

Any other row is written only under one of these locks, or by a transaction that waits for nothing afterwards.
"""

import hashlib
import time
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, Executable, Select, any_, bindparam, func, select

from maestro_queues.store.connect import LockBusy

_REMEMBERED_SECONDS = 5.0


class Rank(IntEnum):
    JOB = 1
    """A name for work that one transaction does at a time, such as a migration."""
    ITEMS = 2
    """Rows, locked in one statement by id. An item's lock also covers the rows of its instances."""
    DISPATCHERS = 3
    """The rows of instances that have no item, likewise. Each covers its dispatch."""
    QUEUE = 4
    """By queue id: the queue's own row, and its limits."""
    REFERENCES = 5
    """By queue id: its held references. Those who only release their own share it."""
    WAITS = 6
    """Every unanswered wait, and the messages that are kept."""
    VERSIONS = 7
    """Diagrams and deployments."""
    FINISHING = 8
    """By dispatch id: the decision whether it has finished."""


class Lock(NamedTuple):
    rank: Rank
    key: int | str = 0
    shared: bool = False


Ask = Callable[[Executable, dict[str, int], bool], bool]
"""Runs a statement that takes a lock, and says whether it did. The flag says that it waits, and so always does."""


class Locks:
    """Those of one transaction."""

    def __init__(self, connection: Connection, contended: dict[Lock, float]) -> None:
        """`contended` is common to the process: the locks that were found busy, each with when to forget that."""
        self._contended = contended
        self._needed = connection.dialect.name == "postgresql"
        self._expected: set[Lock] = set()
        self.held: frozenset[Lock] = frozenset()

    def expect(self, lock: Lock) -> None:
        """This lock may be asked for late. Take it before any that comes after it."""
        self._expected.add(lock)

    def take(self, lock: Lock, ask: Ask) -> None:
        if not self._needed or self._has(lock):
            return
        now = time.monotonic()
        contended = {each for each, until in self._contended.copy().items() if until > now}
        for earlier in sorted(each for each in self._expected | contended if each < lock and each.rank > Rank.JOB):
            if self._is_in_order(earlier):
                self._ask(ask, earlier, wait=True)
        if not (self._has(lock) or self._ask(ask, lock, wait=self._is_in_order(lock))):
            self._contended[lock] = now + _REMEMBERED_SECONDS
            raise LockBusy

    def may_wait_for_rows(self, rank: Rank) -> bool:
        """Call before each statement that locks rows of this rank. If it answers no, the statement must not wait."""
        if not self._needed:
            return True
        in_order = self._is_in_order(Lock(rank))
        self.note_rows(rank)
        return in_order

    def note_rows(self, rank: Rank) -> None:
        """Call before a statement that locks rows of this rank and skips the busy ones."""
        if self._needed:
            self.held |= {Lock(rank)}

    def _has(self, lock: Lock) -> bool:
        return lock in self.held or lock._replace(shared=False) in self.held

    def _is_in_order(self, lock: Lock) -> bool:
        return all(each < lock for each in self.held)

    def _ask(self, ask: Ask, lock: Lock, *, wait: bool) -> bool:
        name = f"maestro_queues/{lock.rank.name}/{lock.key}"
        number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        if granted := ask(_lock_statement(wait, lock.shared), {"number": number}, wait):
            self.held |= {lock}
        return granted


@cache
def _lock_statement(wait: bool, shared: bool) -> Executable:
    function = getattr(func, f"pg_{'' if wait else 'try_'}advisory_xact_lock{'_shared' if shared else ''}")
    return select(function(bindparam("number", type_=BigInteger)))


def among_unlocked(
    column: ColumnElement[Any], chosen: Select[Any], postgres: bool, *, locking: ColumnElement[Any] | None = None
) -> ColumnElement[bool]:
    """Rows picked by a subquery that has a limit. It locks its rows of the table of `locking`, and skips busy ones."""
    if not postgres:
        return column.in_(chosen)
    unlocked = chosen.with_for_update(skip_locked=True, of=column if locking is None else locking)
    # As IN (...), the planner may run the subquery again for each row, and so pass the limit.
    return column == any_(func.array(unlocked.scalar_subquery()))
