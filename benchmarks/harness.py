"""What every benchmark shares: fresh databases and folders, interleaved runs, and figures as rows of a table."""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATABASES = ("SQLite", "PostgreSQL")


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str
    value: float
    unit: str
    note: str = ""

    def as_row(self) -> str:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.name} | {value} {self.unit} | {self.note} |"


class Bench:
    def __init__(self, root: Path, cluster, *, runs: int, scale: float) -> None:
        self.cluster = cluster
        self.runs = runs
        self._root, self._scale = root, scale
        self._numbers = itertools.count()

    def size(self, full: int) -> int:
        """A count of items or rows. It is smaller under --scale, which only checks that a benchmark works."""
        return max(1, round(full * self._scale))

    def folder(self) -> Path:
        folder = self._root / f"run{next(self._numbers)}"
        folder.mkdir()
        return folder

    def database_url(self, kind: str) -> str:
        """An empty database, of one of `DATABASES`."""
        return f"sqlite:///{self.folder() / 'queues.db'}" if kind == "SQLite" else self.cluster.create_database()

    def medians(self, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
        """Run each in turn, several times over, so that a slow spell of the machine falls on all alike."""
        results: dict[str, list[float]] = {name: [] for name in contenders}
        for _, (name, measure) in itertools.product(range(self.runs), contenders.items()):
            results[name].append(measure())
            print(f"  {name}: {results[name][-1]:,.4g}", file=sys.stderr)
        return {name: statistics.median(values) for name, values in results.items()}


def command(*arguments: object) -> list[str]:
    """The real program, as a user starts it."""
    return [sys.executable, "-m", "maestro_queues", *map(str, arguments)]


def seconds_to_run(*arguments: object, exits: tuple[int, ...] = (0,)) -> float:
    began = time.perf_counter()
    done = subprocess.run(command(*arguments), capture_output=True, encoding="utf-8")
    elapsed = time.perf_counter() - began
    assert done.returncode in exits, done.stdout + done.stderr
    return elapsed
