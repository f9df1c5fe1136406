"""The validator as CI runs it: the whole process, from start to exit."""

from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import Bench, Figure, seconds_to_run
from tests.lint.generated import FAILURE_NET, wide_performer

ROOT = Path(__file__).parents[1]


def measure(bench: Bench) -> list[Figure]:
    many, wide = bench.folder(), bench.folder() / "wide.bpmn"
    samples = sorted((*ROOT.glob("bpmn/*/*.bpmn"), *ROOT.glob("tests/lint/performers/*.bpmn")))
    count = bench.size(200)
    for number, sample in enumerate(islice(cycle(samples), count)):
        (many / f"{number}.bpmn").write_bytes(sample.read_bytes())
    wide.write_bytes(wide_performer(12, 5, FAILURE_NET))
    cases = {
        "Lint one performer, with its project": (ROOT / "bpmn/expenses/performer.bpmn", (0,)),
        f"Lint {count} files": (many, (0, 1)),
        "Prove 12 parallel branches of 5 tasks, under a failure net": (wide, (0,)),
    }
    seconds = bench.medians(
        {name: partial(seconds_to_run, "lint", path, exits=exits) for name, (path, exits) in cases.items()}
    )
    return [Figure(name=name, value=seconds[name], unit="s") for name in cases]
