"""Run the benchmarks, and print their figures as Markdown: python -m benchmarks [TOPIC]..."""

import argparse
import importlib
import os
import platform
import re
import tempfile
from pathlib import Path

from benchmarks.harness import Bench
from tests.postgres import Cluster

TOPICS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def measure\(", path.read_text("utf-8"), re.M)
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run nothing else on the machine meanwhile.")
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
parser.add_argument("--runs", type=int, default=3, help="how many runs each median is taken from")
parser.add_argument("--scale", type=float, default=1.0, help="shrink every size, to check that the suite works")
arguments = parser.parse_args()
if unknown := set(arguments.topics) - set(TOPICS):
    parser.error(f"no such topic: {', '.join(unknown)}")

print(f"{os.cpu_count()} {platform.machine()} cores, {platform.system()}, Python {platform.python_version()}")
for topic in arguments.topics or TOPICS:
    with tempfile.TemporaryDirectory(prefix="maestro-bench-") as root, Cluster() as cluster:
        bench = Bench(Path(root), cluster, runs=arguments.runs, scale=arguments.scale)
        figures = importlib.import_module(f"benchmarks.{topic}").measure(bench)
    print(f"\n### {topic}\n\n| Measure | Result | Note |\n| --- | --- | --- |")
    print("\n".join(figure.as_row() for figure in figures), flush=True)
