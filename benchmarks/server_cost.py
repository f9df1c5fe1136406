"""What one item costs PostgreSQL, from which to estimate where one server runs out."""

import time

import psutil
from sqlalchemy import text

from benchmarks.draining import Site
from benchmarks.harness import Figure


def measure(bench):
    count, figures = bench.size(20_000), []
    server = psutil.Process(int((bench.cluster.folder / "data" / "postmaster.pid").read_text().split()[0]))
    for concurrency in (64, 1):
        with Site(bench, "PostgreSQL") as site:
            before = _usage(site, server)
            site.drain(count, concurrency=concurrency)
            cpu, log, disk = ((end - start) / count for start, end in zip(before, _usage(site, server), strict=True))
        case = f"to add, run and mark one item of 1 KB, concurrency {concurrency}"
        figures += [
            Figure(name=f"Server CPU {case}", value=cpu * 1000, unit="ms"),
            Figure(name=f"Write-ahead log {case}", value=log / 1000, unit="KB"),
            Figure(name=f"Tables and indexes {case}", value=disk / 1000, unit="KB", note="before any vacuum"),
        ]
    return figures


def _usage(site, server):
    sizes = "SELECT (pg_current_wal_lsn() - '0/0')::bigint, pg_database_size(current_database())"
    with site.workspace.database.read() as tx:
        log, disk = tx.execute(text(sizes)).one()
    # A connection that has just closed is counted once the server has reaped its process.
    time.sleep(1)
    own = server.cpu_times()
    cpu = (
        own.children_user
        + own.children_system
        + sum(sum(each.cpu_times()[:2]) for each in [server, *server.children()])
    )
    return cpu, log, disk
