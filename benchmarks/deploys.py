"""Checking a deploy, and moving waiting instances after a step was renamed: the cost for each, at two sizes."""

import time

from benchmarks.harness import DATABASES, Bench, Figure
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.testing import Maestro
from tests.engine import diagrams as d
from tests.engine.elements import GATE

SETTINGS = '[queues.work]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\nconcurrency = 64\n'
HANDLERS = 'from maestro_queues import handler\n\n@handler("{}", once=True)\ndef step(task): pass\n'


def measure(bench: Bench) -> list[Figure]:
    figures, few, many = [], bench.size(500), bench.size(5_000)
    for kind in DATABASES:
        small, large = (_seconds_each(bench, kind, count) for count in (few, many))
        for name in large:
            note = f"{large[name] / small[name]:.2f} times that of {few:,}"
            figures.append(
                Figure(name=f"{name}, {many:,} waiting, {kind}", value=large[name] * 1e3, unit="ms each", note=note)
            )
    return figures


def _deploy(folder, step: str) -> None:
    flow = f"start > {step} > ask > outcome_gate"
    (folder / "maestro.toml").write_text(SETTINGS)
    (folder / "handlers.py").write_text(HANDLERS.format(step))
    (folder / "performer.bpmn").write_bytes(d.process(flow, d.node("userTask", "ask"), *GATE))


def _seconds_each(bench: Bench, kind: str, count: int) -> dict[str, float]:
    folder = bench.folder()
    _deploy(folder, "reserve")
    with Maestro(folder, bench.database_url(kind)) as maestro:
        queue = maestro.workspace.queue("work")
        with maestro.workspace.database.write() as tx:
            add_items(tx, queue, [NewItem(reference=str(n), specific_data={"amount": n}) for n in range(count)])
        maestro.drain()
        _deploy(folder, "hold")
        works = {
            "deploy check": lambda: maestro.check_deploy(folder).findings[0].count,
            "instances migrate --dry-run": lambda: maestro.migrate("work", {"reserve": "hold"}, dry_run=True).moved,
            "Moving them": lambda: maestro.migrate("work", {"reserve": "hold"}).moved,
        }
        seconds = {}
        for name, work in works.items():
            began = time.perf_counter()
            assert work() == count
            seconds[name] = (time.perf_counter() - began) / count
    return seconds
