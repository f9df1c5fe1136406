"""Drain 10,000 items of 1 KB with this checkout, and with release 0.1.0 taken from git."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import DATABASES, Figure

RELEASE = "61e465f"
_CHECKOUT = Path(__file__).parent.parent
# Each tree drains with its own `Site`, as their inner names differ.
_DRAIN = """
import sys
from pathlib import Path
from types import SimpleNamespace
from benchmarks.draining import Site

folder, url, count, concurrency = sys.argv[1:]
site = Site(SimpleNamespace(folder=lambda: Path(folder), database_url=lambda kind: url), None)
print(site.drain(int(count), concurrency=concurrency))
"""


def released_tree(bench):
    folder = bench.folder()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=_CHECKOUT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def measure(bench):
    trees = {"now": _CHECKOUT, "0.1.0": released_tree(bench)}

    def drain(tree, kind, concurrency):
        url, count = bench.database_url(kind), bench.size(10_000 if concurrency > 1 else 3_000)
        script = [sys.executable, "-c", _DRAIN, bench.folder(), url, str(count), str(concurrency)]
        environment = os.environ | {"PYTHONPATH": str(tree / "src")}
        rate = float(subprocess.check_output(script, cwd=tree, env=environment))
        if kind == "PostgreSQL":
            bench.cluster.drop_database(url)
        return rate

    cases = {f"concurrency {slots}, {kind}": (kind, slots) for kind in DATABASES for slots in (1, 64)}
    rates = bench.medians(
        {f"{case}, {name}": partial(drain, tree, *cases[case]) for case in cases for name, tree in trees.items()}
    )
    return [
        Figure(
            name=f"{case}, against 0.1.0",
            value=rates[f"{case}, now"] / rates[f"{case}, 0.1.0"],
            unit="×",
            note=f"{rates[f'{case}, now']:,.0f} against {rates[f'{case}, 0.1.0']:,.0f} items/s",
        )
        for case in cases
    ]
