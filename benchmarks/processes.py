"""Drain PostgreSQL with `work --processes 2`, beside one process and two of the peers."""

from functools import partial

from benchmarks.draining import Site
from benchmarks.harness import Figure
from benchmarks.throughput import peer_rate


def measure(bench):
    count = bench.size(10_000)

    def ours(**options):
        with Site(bench, "PostgreSQL") as site:
            return site.drain(count, concurrency=64, **options)

    rates = bench.medians(
        {
            "2 processes": partial(ours, processes=2),
            "one process": ours,
            "DBOS": partial(peer_rate, bench, count, "dbos", "PostgreSQL"),
            "pgqueuer": partial(peer_rate, bench, count, "pgqueuer", "PostgreSQL"),
        }
    )
    two = rates.pop("2 processes")
    return [
        Figure(
            name=f"2 processes, PostgreSQL, against {name}",
            value=two / rate,
            unit="×",
            note=f"{two:,.0f} against {rate:,.0f} items/s",
        )
        for name, rate in rates.items()
    ]
