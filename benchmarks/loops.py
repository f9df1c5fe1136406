"""Whether a step costs the same in a long loop as in a short one: ten times the rounds, against the CPU time."""

import sys
import time
from functools import partial

from benchmarks.harness import Figure
from tests.runtime.long_loops import SHAPES

_ROUNDS = {
    "a sequential loop": 400,
    "a parallel loop that gathers results": 400,
    "a parallel subprocess with a timer": 400,
}
_OTHERS = 100
# To keep the run short. The others differ from these mostly in the engine.
_ALSO_ON_POSTGRES = ("a sequential loop", "create-and-wait, all at once", "a standard loop that is undone")


def measure(bench):
    cases = [*(("SQLite", name) for name in SHAPES), *(("PostgreSQL", name) for name in _ALSO_ON_POSTGRES)]
    return [_growth(bench, kind, name) for kind, name in cases]


def _growth(bench, kind, name):
    shape, few = SHAPES[name], max(10, bench.size(_ROUNDS.get(name, _OTHERS)))
    sys.modules.pop("handlers", None)
    with shape.project(bench.folder(), bench.database_url(kind)) as maestro:

        def seconds(rounds):
            """Of this process, in which the worker and its handlers run."""
            began = time.process_time()
            shape.run(maestro, rounds)
            return time.process_time() - began

        # The first run also imports and compiles.
        seconds(60)
        took = bench.medians({rounds: partial(seconds, rounds) for rounds in (1, few, 10 * few)})
    short, long = took[few] - took[1], took[10 * few] - took[1]
    title = f"{name}, {10 * few:,} rounds against {few:,}, {kind}"
    return Figure(name=title, value=long / short, unit="×", note=f"{long:.2f} against {short:.2f} s of CPU")
