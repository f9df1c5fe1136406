"""16 workers of 4 slots on one queue, with handlers of 200 ms, with and without limits."""

from functools import partial
from typing import NamedTuple

from sqlalchemy import select, text

from benchmarks.draining import Site
from benchmarks.harness import Figure
from maestro_queues.queues.tables import items

_WORKERS, _SLOTS, _SECONDS = 16, 4, 0.2
_KEYED = 'exclusive_by = "supplier"'
_DEADLOCKS = text("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()")


class Case(NamedTuple):
    settings: str
    items_per_round: int
    round_seconds: float = _SECONDS
    suppliers: int | None = None


_PLAIN = Case("", _WORKERS * _SLOTS)
_ALL_THREE = Case(f'max_running = 32\n{_KEYED}\nrate_limit = "200/1s"', 32, suppliers=128)
_CASES = {
    ("no limit", "PostgreSQL"): _PLAIN,
    ("max_running", "PostgreSQL"): Case("max_running = 32", 32),
    ("exclusive_by", "PostgreSQL"): Case(_KEYED, 32, suppliers=32),
    ("rate_limit", "PostgreSQL"): Case('rate_limit = "128/1s"', 128, round_seconds=1),
    ("all three limits", "PostgreSQL"): _ALL_THREE,
    ("no limit", "SQLite"): _PLAIN,
    ("all three limits", "SQLite"): _ALL_THREE,
}


def measure(bench):
    deadlocks = []

    def share_of_ideal(case, kind):
        rounds = max(4, bench.size(round(5 / case.round_seconds)))
        with Site(bench, kind, f"time.sleep({_SECONDS})", case.settings) as site:
            site.drain(rounds * case.items_per_round, concurrency=_SLOTS, processes=_WORKERS, suppliers=case.suppliers)
            with site.workspace.database.read() as tx:
                ends = tx.execute(select(items.c.ended_at).order_by(items.c.ended_at)).scalars().all()
                if kind == "PostgreSQL":
                    deadlocks.append(tx.execute(_DEADLOCKS).scalar_one())
        return steady_share(case, ends)

    shares = bench.medians({", ".join(key): partial(share_of_ideal, case, key[1]) for key, case in _CASES.items()})
    return [
        *(
            Figure(name=f"{_WORKERS} workers, {key}", value=share, unit="% of the ideal")
            for key, share in shares.items()
        ),
        Figure(name="Deadlocks", value=sum(deadlocks), unit="", note=f"PostgreSQL's count, in {len(deadlocks)} drains"),
    ]


def steady_share(case, ends):
    """Without the first third, in which each worker compiles its statements, or the last round, when work runs out."""
    rounds = ends[case.items_per_round - 1 :: case.items_per_round]
    steady = rounds[len(rounds) // 3 : -1]
    return 100 * (len(steady) - 1) * case.round_seconds / (steady[-1] - steady[0]).total_seconds()
