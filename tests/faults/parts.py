"""One part of the long run, in a process of its own."""

import multiprocessing
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.faults.crew import LASTING
from tests.faults.storm import Report, run_storm

UNFINISHED = "parts that the harness could not finish"

_SPAWN = multiprocessing.get_context("spawn")


class Part(NamedTuple):
    database: str
    seed: int
    items: int
    faults: int

    def __str__(self):
        return f"{self.database}, seed {self.seed}: {self.items:,} items, {self.faults:,} faults"


def run_apart(options, part):
    """Not on a thread, since a part's operators and receiver must not wait for another's."""
    receiving, sending = _SPAWN.Pipe(duplex=False)
    with receiving:
        with sending:
            process = _SPAWN.Process(target=_run, args=(options, part, sending))
            process.start()
        report = receiving.recv()
    process.join()
    return report


def _run(options, part, sending):
    # So that its workers and its servers go with it. Ctrl-C comes through the parent, and only once.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, began = Path(tempfile.mkdtemp(prefix="maestro-faults-")), time.monotonic()
    settings = {name: getattr(options, name) for name in ("generated", "lease", "slowness", "sabotage")}
    say = partial(print, f"{part.database}, seed {part.seed},", file=sys.stderr) if options.verbose else None
    try:
        report = run_storm(folder, **part._asdict(), **settings, say=say)
    except Exception:
        report = Report(faults=Counter(), happened={}, found={UNFINISHED: [traceback.format_exc()]}, memory={})
    lines = [f"{part}, {time.monotonic() - began:.0f} s: {'FAILED' if report.broken else 'passed'}"]
    lines += _describe_memory(report.memory)
    if report.broken:
        lines += [f"For example: {report.broken!s:.6000}", f"The project and the workers' logs are in {folder}"]
    else:
        shutil.rmtree(folder)
    print(*lines, sep="\n  ", flush=True)
    sending.send(report)


def _describe_memory(memory):
    """The worker that lives throughout, at each fifth of the run, and the largest size of each other."""
    lines, peaks = [], [max(sizes) for name, sizes in memory.items() if name != LASTING]
    if sizes := memory.get(LASTING):
        fifths = ", ".join(f"{sizes[(len(sizes) - 1) * fifth // 5]:.0f}" for fifth in range(6))
        lines.append(f"MB of the worker that lived throughout: {fifths}")
    if peaks:
        lines.append(f"MB of the {len(peaks)} others at their peaks: median {median(peaks):.0f}, most {max(peaks):.0f}")
    return lines
