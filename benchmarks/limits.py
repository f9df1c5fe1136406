"""Drain other keys while 100,000 ready items stand in front of them, behind one busy key."""

import time
from functools import partial

from sqlalchemy import func, select

from benchmarks.draining import Site
from benchmarks.harness import DATABASES, Figure
from maestro_queues.queues.add import MAX_BATCH, add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.tables import items
from maestro_queues.runtime.admission import claim_next

_KEYS = 500
_CONCURRENCIES = (1, 8, 64)


def measure(bench):
    behind, count = bench.size(100_000), bench.size(10_000)
    figures = []
    for kind in DATABASES:
        with Site(bench, kind) as plain, Site(bench, kind, settings='exclusive_by = "supplier"') as keyed:
            _fill(keyed, "behind", behind + 1, lambda _: "busy")
            with keyed.workspace.database.write() as tx:
                assert claim_next(tx, keyed.queue)
            for concurrency in _CONCURRENCIES:
                sites = {"plain": plain, "keyed": keyed}
                rates = bench.medians({name: partial(_drain, site, count, concurrency) for name, site in sites.items()})
                figures.append(
                    Figure(
                        name=f"Other keys beside {behind:,} items behind a busy one, concurrency {concurrency}, {kind}",
                        value=100 * rates["keyed"] / rates["plain"],
                        unit="% of the plain rate",
                        note=f"{rates['keyed']:,.0f} against {rates['plain']:,.0f} items/s",
                    )
                )
    return figures


def _fill(site, prefix, count, supplier):
    for first in range(0, count, MAX_BATCH):
        batch = [
            NewItem(
                reference=f"{prefix}-{n}",
                specific_data={"number": n, "supplier": supplier(n), "text": "x" * 1000},
            )
            for n in range(first, min(count, first + MAX_BATCH))
        ]
        with site.workspace.database.write() as tx:
            assert not add_items(tx, site.queue, batch).refused


def _drain(site, count, concurrency):
    """Items per second, from the first claim to the last mark. A worker with `--drain` would wait for the busy key."""
    with site.workspace.database.read() as tx:
        since, before = tx.now, tx.execute(select(func.max(items.c.id))).scalar() or 0
    _fill(site, since.isoformat(), count, lambda n: n % _KEYS)
    site.settle()
    its = items.c.queue_id == site.queue.id
    unfinished = [
        select(items.c.id).where(its, items.c.status == status, items.c.id > before).limit(1)
        for status in ("new", "in_progress")
    ]
    with site.working("--concurrency", concurrency) as worker:
        while True:
            time.sleep(0.25)
            assert worker.poll() is None
            with site.workspace.database.read() as tx:
                if not any(tx.execute(each).first() for each in unfinished):
                    break
    span = select(func.count(), func.min(items.c.started_at), func.max(items.c.ended_at))
    with site.workspace.database.read() as tx:
        done, first, last = tx.execute(span.where(its, items.c.ended_at > since, items.c.status == "successful")).one()
    assert done == count
    return count / (last - first).total_seconds()
