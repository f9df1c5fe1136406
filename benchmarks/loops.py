"""Whether a step costs the same in a long loop as in a short one: ten times the rounds, against the CPU time."""

import sys
import time
from functools import partial

from benchmarks.harness import DATABASES, Figure
from tests.runtime.long_loops import SHAPES

_ROUNDS = {"a sequential loop": 400}
_OTHERS = 100


def measure(bench):
    figures = []
    for kind in DATABASES:
        for name, shape in SHAPES.items():
            few = max(2, bench.size(_ROUNDS.get(name, _OTHERS)))
            # The first run of each also imports and compiles.
            _seconds(bench, kind, shape, 10)
            sizes = (1, few, 10 * few)
            took = bench.medians({rounds: partial(_seconds, bench, kind, shape, rounds) for rounds in sizes})
            short, long = (took[rounds] - took[1] for rounds in sizes[1:])
            title = f"{name}, {10 * few:,} rounds against {few:,}, {kind}"
            figures.append(Figure(name=title, value=long / short, unit="×", note=f"{long:.2f} against {short:.2f} s"))
    return figures


def _seconds(bench, kind, shape, rounds):
    """Of this process, in which the worker and its handlers run."""
    sys.modules.pop("handlers", None)
    with shape.project(bench.folder(), bench.database_url(kind), rounds) as maestro:
        began = time.process_time()
        shape.run(maestro)
        return time.process_time() - began
