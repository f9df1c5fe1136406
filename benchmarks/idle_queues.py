"""What a worker pays for queues that have no work: at each wake-up, and while nothing happens."""

import time
from functools import partial

import psutil

from benchmarks.draining import Site
from benchmarks.harness import DATABASES, Figure

_IDLE_SECONDS = 5
_HANDLERS = """
import pathlib, time
from maestro_queues import defer, handler

times = []

@handler("per_item_action")
def perform(task):
    times.append(time.process_time())
    if len(times) <= {wake_ups}:
        return defer("0s")
    # The first few also compile their statements.
    pathlib.Path(__file__ + ".partial").write_text(str((times[-1] - times[10]) / (len(times) - 11)))
    pathlib.Path(__file__ + ".partial").rename(__file__ + ".seconds")
"""
_WITH_SESSION = """
from maestro_queues import handler, resource

@resource("portal")
def portal(slot):
    yield None

@handler("per_item_action")
def perform(task):
    pass
"""
_LIMITS = 'max_running = 2\nrate_limit = "10/1m"\nexclusive_by = "vendor"\nhours = "Mon-Fri 08:00-18:00"\n'
_KINDS = {
    "idle queues": 'handlers = "handlers.py"\n',
    "idle queues with limits and sessions": f'handlers = "sessions.py"\n{_LIMITS}',
}


def measure(bench):
    figures, count = [], bench.size(199)
    for kind in DATABASES:
        idle = {name: [] for name in _KINDS}
        contenders = {name: partial(_wake_up, bench, kind, count, _KINDS[name], idle[name]) for name in _KINDS}
        seconds = bench.medians({"none": partial(_wake_up, bench, kind, 0, "", None)} | contenders)
        for name in _KINDS:
            beside = f"beside {count} {name}"
            note = f"{seconds[name] * 1000:.1f} against {seconds['none'] * 1000:.1f} ms of the worker's CPU"
            figures += [
                Figure(
                    name=f"a wake-up {beside}, against none, {kind}",
                    value=seconds[name] / seconds["none"],
                    unit="×",
                    note=note,
                ),
                Figure(name=f"an idle worker {beside}, {kind}", value=max(idle[name]), unit="% of a core"),
            ]
    return figures


def _wake_up(bench, kind, count, settings, idle_shares):
    """One item is postponed again and again, and each time wakes the worker. Returns the CPU seconds of one time."""
    others = "".join(f'[queues.idle{n}]\nperformer = "performer.bpmn"\n{settings}' for n in range(count))
    with Site(bench, kind, settings="max_postponements = 1000\n") as site:
        with (site.folder / "maestro.toml").open("a") as file:
            file.write(others)
        (site.folder / "handlers.py").write_text(_HANDLERS.format(wake_ups=20 + bench.size(280)))
        (site.folder / "sessions.py").write_text(_WITH_SESSION)
        site.fill(1)
        with site.working() as worker:
            result = site.folder / "handlers.py.seconds"
            while not result.exists():
                assert worker.poll() is None
                time.sleep(0.5)
            if idle_shares is not None:
                idle_shares.append(psutil.Process(worker.pid).cpu_percent(interval=_IDLE_SECONDS))
        return float(result.read_text())
