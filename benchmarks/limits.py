"""Drain other keys while 100,000 ready items stand in front of them, behind one busy key."""

import time
from functools import partial

from sqlalchemy import func, select

from benchmarks.draining import Site
from benchmarks.harness import DATABASES, Figure
from maestro_queues.queues.tables import items
from maestro_queues.runtime.admission import claim_next

_KEYS = 500
# How many items are drained at each concurrency: about three seconds' worth.
_COUNTS = {1: 1_500, 8: 4_000, 64: 6_000}


def measure(bench):
    behind, figures = bench.size(100_000), []
    for kind in DATABASES:
        with Site(bench, kind) as plain, Site(bench, kind, settings='exclusive_by = "supplier"') as keyed:
            keyed.fill(behind + 1, suppliers=1)
            with keyed.workspace.database.write() as tx:
                assert claim_next(tx, keyed.queue)
            for concurrency, count in _COUNTS.items():
                sites = {"plain": plain, "keyed": keyed}
                rates = bench.medians(
                    {name: partial(_drain, site, bench.size(count), concurrency) for name, site in sites.items()}
                )
                figures.append(
                    Figure(
                        name=f"Other keys beside {behind:,} items behind a busy one, concurrency {concurrency}, {kind}",
                        value=100 * rates["keyed"] / rates["plain"],
                        unit="% of the plain rate",
                        note=f"{rates['keyed']:,.0f} against {rates['plain']:,.0f} items/s",
                    )
                )
    return figures


def _drain(site, count, concurrency):
    """Items per second, from the first claim to the last mark. A worker with `--drain` would wait for the busy key."""
    with site.workspace.database.read() as tx:
        before = tx.execute(select(func.max(items.c.id))).scalar() or 0
    site.fill(count, suppliers=_KEYS)
    site.settle()
    added = items.c.id > before
    # From the end, where an unfinished one is found at once.
    unfinished = select(items.c.id).where(added, items.c.ended_at.is_(None)).order_by(items.c.id.desc()).limit(1)
    with site.working("--concurrency", concurrency) as worker:
        while True:
            time.sleep(0.25)
            assert worker.poll() is None
            with site.workspace.database.read() as tx:
                if not tx.execute(unfinished).first():
                    break
    span = select(func.count(), func.min(items.c.started_at), func.max(items.c.ended_at))
    with site.workspace.database.read() as tx:
        done, first, last = tx.execute(span.where(added, items.c.status == "successful")).one()
    assert done == count
    return count / (last - first).total_seconds()
