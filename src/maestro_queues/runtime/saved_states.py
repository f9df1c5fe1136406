"""Where an unfinished instance's state is stored, and a finished one's trail.

A small state is written whole into the instance's row at every checkpoint. For a large one that would make a loop cost
the square of its length. So its row holds only `IN_JOURNAL`, and each checkpoint adds an entry to `state_entries`.
A first state that says nothing of its item is among the `shared_texts`, as are most trails.
"""

import json
from collections.abc import Collection
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Select, case, delete, func, select

from maestro_queues.engine.saved import is_bare_start, read_snapshot
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.shared_texts import KEY_PREFIX, share, shared_text, unshared
from maestro_queues.runtime.tables import instances, state_entries
from maestro_queues.store.transaction import Transaction, insert_new

IN_JOURNAL = ""
_LARGE_BYTES = 4096
# A short run with a large item writes it only a few times, and is spared the journal's statements.
_FEW_REQUESTS = 5

# A worker that has lost the instance may give a number that is taken, and is then refused for its epoch.
_INSERTS = {postgres: insert_new(state_entries, postgres) for postgres in (False, True)}
_ENTRIES = select(func.aggregate_strings(state_entries.c.entry, "\n")).where(
    state_entries.c.instance_id == instances.c.id
)
SAVED_STATE = case(
    (instances.c.state == IN_JOURNAL, _ENTRIES.scalar_subquery()), else_=unshared(instances.c.state)
).label("state")
"""An instance's whole state, for `SavedState.parse`. It is read in one statement, so no checkpoint can come between."""
SAVED_TRAIL = unshared(instances.c.trail).label("trail")
"""A finished instance's trail, for `Trail.parse`."""


def is_elsewhere(stored: str) -> bool:
    """Whether what an instance's row holds only stands for its state, which `read_state` gives."""
    return stored == IN_JOURNAL or stored.startswith(KEY_PREFIX)


def read_state(tx: Transaction, instance_id: str) -> dict[str, Any]:
    return read_snapshot(tx.execute(select(SAVED_STATE).where(instances.c.id == instance_id)).scalar_one())


def write_state(tx: Transaction, run: Run) -> str:
    """Returns what the instance's row must hold."""
    # The item holds the payload, and its record the undo log. But after a mark, others may change both.
    whole = run.item is None or run.mark is not None
    if run.journal is None:
        # Several times faster than `dumps`, whose checks the engine has made on every value that it took in.
        state = to_json(snapshot := run.engine.snapshot(with_undo_log=whole, with_payload=whole))
        if not run.stored and is_bare_start(snapshot):
            return share(tx, run.deployment_id, state.decode())
        if len(state) < _LARGE_BYTES or run.engine.requests_made <= _FEW_REQUESTS:
            return state.decode()
        run.journal = run.engine.journal()
    entry = run.journal.next_entry(with_undo_log=whole, with_payload=whole)
    if entry.number == 0:
        drop_entries(tx, [run.id])
    tx.batch(_INSERTS[tx.is_postgres], {"instance_id": run.id, "number": entry.number, "entry": entry.text})
    return IN_JOURNAL


def write_steps(tx: Transaction, run: Run, state: str | None) -> dict[str, Any] | str:
    """Returns what the instance's row must hold beside this state. Steps are shared only where their state is."""
    steps = run.progress_as_json()
    if state and state.startswith(KEY_PREFIX) and steps.keys() <= {"started", "effects"}:
        stored = share(tx, run.deployment_id, to_json(steps).decode())
        return stored if stored.startswith(KEY_PREFIX) else steps
    return steps


def read_steps(tx: Transaction, stored: dict[str, Any] | str | None) -> dict[str, Any]:
    return json.loads(shared_text(tx, stored)) if isinstance(stored, str) else stored or {}


def drop_entries(tx: Transaction, instance_ids: Collection[str] | Select[Any]) -> None:
    """Whoever ends an instance, or writes its state into its row, must also do this."""
    tx.execute(delete(state_entries).where(state_entries.c.instance_id.in_(instance_ids)))
