"""Drain 10,000 items of 1 KB, beside the peers."""

import os
import subprocess
from functools import partial
from pathlib import Path

from benchmarks.draining import PERFORMER, Site
from benchmarks.harness import DATABASES, Figure

_PEERS = Path(__file__).parent / "peers"
_PEERS_PYTHON = Path(__file__).parent.parent / ".venv-peers" / "bin" / "python"


def peer_rate(bench, count, name, kind=None):
    target = bench.database_url(kind) if kind else PERFORMER
    quiet = os.environ | {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}
    script = [_PEERS_PYTHON, _PEERS / f"drain_{name}.py", target, str(count)]
    done = subprocess.run(script, capture_output=True, text=True, env=quiet, cwd=bench.folder())
    assert done.returncode == 0, done.stderr
    if kind == "PostgreSQL":
        bench.cluster.drop_database(target)
    return float(done.stdout.split()[-1])


def measure(bench):
    count = bench.size(10_000)

    def ours(kind, **options):
        with Site(bench, kind) as site:
            return site.drain(count, **options)

    peer = partial(peer_rate, bench, count)
    contenders = {"stock SpiffWorkflow in memory": partial(peer, "spiff")}
    for kind in DATABASES:
        contenders |= {
            f"concurrency 1, {kind}": partial(ours, kind),
            f"concurrency 64, {kind}": partial(ours, kind, concurrency=64),
            f"DBOS, {kind}": partial(peer, "dbos", kind),
        }
    contenders |= {
        "procrastinate, PostgreSQL": partial(peer, "procrastinate", "PostgreSQL"),
        "pgqueuer, PostgreSQL": partial(peer, "pgqueuer", "PostgreSQL"),
    }
    rates = bench.medians(contenders)

    def ratio(name, other):
        note = f"{rates[name]:,.0f} against {rates[other]:,.0f} items/s"
        return Figure(
            name=f"{name}, against {other.partition(',')[0]}",
            value=rates[name] / rates[other],
            unit="×",
            note=note,
        )

    on_postgres = "concurrency 64, PostgreSQL"
    return [
        *(ratio(f"concurrency 64, {kind}", f"DBOS, {kind}") for kind in DATABASES),
        ratio(on_postgres, "procrastinate, PostgreSQL"),
        ratio(on_postgres, "pgqueuer, PostgreSQL"),
        ratio("concurrency 1, SQLite", "stock SpiffWorkflow in memory"),
        ratio("concurrency 1, PostgreSQL", "stock SpiffWorkflow in memory"),
    ]
