"""16 workers of 4 slots on one queue, with handlers of 200 ms, with and without limits."""

import math
from functools import partial

from sqlalchemy import text

from benchmarks.draining import Site
from benchmarks.harness import Figure

_WORKERS, _SLOTS, _SECONDS = 16, 4, 0.2
_ALL = _WORKERS * _SLOTS
_RATE = 2 * _ALL
_KEYED = 'exclusive_by = "supplier"'
_TOGETHER = f'max_running = 32\n{_KEYED}\nrate_limit = "200/1s"'
# The settings, how many suppliers there are, and how many items they let run at once.
_CASES = {
    ("no limit", "PostgreSQL"): ("", 1, _ALL),
    ("max_running", "PostgreSQL"): ("max_running = 32", 1, 32),
    ("exclusive_by", "PostgreSQL"): (_KEYED, 32, 32),
    ("rate_limit", "PostgreSQL"): (f'rate_limit = "{_RATE}/1s"', 1, _ALL),
    ("all three limits", "PostgreSQL"): (_TOGETHER, 128, 32),
    ("no limit", "SQLite"): ("", 1, _ALL),
    ("all three limits", "SQLite"): (_TOGETHER, 128, 32),
}
_DEADLOCKS = text("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()")


def measure(bench):
    deadlocks = []
    shares = bench.medians(
        {f"{limit}, {kind}": partial(share_of_ideal, bench, limit, kind, deadlocks) for limit, kind in _CASES}
    )
    return [
        *(
            Figure(name=f"{_WORKERS} workers, {case}", value=share, unit="% of the ideal")
            for case, share in shares.items()
        ),
        Figure(
            name="Deadlocks", value=sum(deadlocks), unit="", note=f"PostgreSQL's own count, in {len(deadlocks)} drains"
        ),
    ]


def share_of_ideal(bench, limit, kind, deadlocks):
    settings, suppliers, at_once = _CASES[limit, kind]
    if limit == "rate_limit":
        windows = math.ceil(bench.size(768) / _RATE)
        count, ideal_seconds = windows * _RATE, windows - 1 + _RATE / at_once * _SECONDS
    else:
        rounds = bench.size(24)
        count, ideal_seconds = rounds * at_once, rounds * _SECONDS
    with Site(bench, kind, f"time.sleep({_SECONDS})", settings) as site:
        rate = site.drain(count, concurrency=_SLOTS, processes=_WORKERS, suppliers=suppliers)
        if kind == "PostgreSQL":
            with site.workspace.database.read() as tx:
                deadlocks.append(tx.execute(_DEADLOCKS).scalar_one())
    return 100 * rate * ideal_seconds / count
