"""Drain PostgreSQL with `work --processes 2`, beside one process and two of the peers."""

from functools import partial

from benchmarks.draining import Site
from benchmarks.harness import Figure
from benchmarks.throughput import peer_rate

# Together they hold as many items as one of pgqueuer's batches.
_WIDE = "2 processes of 250 slots"


def measure(bench):
    count = bench.size(10_000)

    def ours(concurrency=64, **options):
        with Site(bench, "PostgreSQL") as site:
            return site.drain(count, concurrency=concurrency, **options)

    rates = bench.medians(
        {
            "2 processes": partial(ours, processes=2),
            _WIDE: partial(ours, 250, processes=2),
            "one process": ours,
            "DBOS": partial(peer_rate, bench, count, "dbos", "PostgreSQL"),
            "pgqueuer": partial(peer_rate, bench, count, "pgqueuer", "PostgreSQL"),
        }
    )
    two, wide = rates.pop("2 processes"), rates.pop(_WIDE)
    pairs = [*(("2 processes", two, name) for name in rates), (_WIDE, wide, "pgqueuer")]
    return [
        Figure(
            name=f"{case}, PostgreSQL, against {other}",
            value=rate / rates[other],
            unit="×",
            note=f"{rate:,.0f} against {rates[other]:,.0f} items/s",
        )
        for case, rate, other in pairs
    ]
