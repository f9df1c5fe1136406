"""32 outside performers that claim and mark in batches, against release 0.1.0, where each item takes two requests."""

import os
from functools import partial

from benchmarks.api import items_per_second, perform_singly
from benchmarks.harness import DATABASES, Figure
from benchmarks.release import released_tree

_BATCH = 20


def perform_in_batches(line) -> list[int]:
    seen = []
    while claims := line.ask("/api/v1/queues/work/claims", {"count": _BATCH})["claims"]:
        marks = [
            {"item_id": each["item"]["id"], "token": each["token"], "mark": "succeed", "output": {"ok": 1}}
            for each in claims
        ]
        for result in line.ask("/api/v1/marks", {"marks": marks})["results"]:
            assert result["status"] == "successful"
            seen.append(result["item_id"])
    return seen


def measure(bench):
    release = os.environ | {"PYTHONPATH": str(released_tree(bench) / "src")}
    ways = {"now": (perform_in_batches, None), "0.1.0": (perform_singly, release)}
    rates = bench.medians(
        {
            f"{name}, {kind}": partial(items_per_second, bench, kind, bench.size(10_000), *way)
            for kind in DATABASES
            for name, way in ways.items()
        }
    )
    return [
        Figure(
            name=f"HTTP clients with {_BATCH} items a request, {kind}, against 0.1.0",
            value=rates[f"now, {kind}"] / rates[f"0.1.0, {kind}"],
            unit="×",
            note=f"{rates[f'now, {kind}']:,.0f} against {rates[f'0.1.0, {kind}']:,.0f} items/s",
        )
        for kind in DATABASES
    ]
