"""The engine in memory beside stock SpiffWorkflow, and what a long multi-instance loop costs."""

import time
from datetime import UTC, datetime
from functools import partial

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser

from benchmarks.harness import Bench, Figure
from maestro_queues.engine import Call, Instance
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker
from tests.engine import diagrams as d
from tests.engine.driver import program_of

NOW = datetime.now(UTC)
SUCCESS = {"itemOutcome": "success"}


def measure(bench: Bench) -> list[Figure]:
    count = bench.size(5_000)
    rates = bench.medians({"plugin": partial(_plugin_rate, count), "stock": partial(_stock_rate, count)})
    figures = [
        Figure(name="The pattern's performer in memory", value=rates["plugin"], unit="runs/s"),
        Figure(name="The same, against stock SpiffWorkflow", value=rates["plugin"] / rates["stock"], unit="x"),
    ]
    for order in ("parallel", "sequential"):
        diagram = d.process("start > work > end", d.job("work", d.each("=vars.rows", sequential=order == "sequential")))
        for place, run in (
            ("in memory", _loop_in_memory),
            ("through a worker on SQLite", partial(_loop_stored, bench)),
        ):
            seconds = bench.medians({f"{n} elements": partial(run, diagram, bench.size(n)) for n in (300, 3_000)})
            figures.append(
                Figure(
                    name=f"Multi-instance, {order}, {place}: 3,000 elements against 300",
                    value=seconds["3000 elements"] / seconds["300 elements"],
                    unit="x",
                    note=f"{seconds['3000 elements']:.2f} s for 3,000",
                )
            )
    return figures


def _finish(instance: Instance) -> None:
    instance.advance(NOW)
    while instance.status == "running":
        for request in instance.take_changes()[0]:
            instance.complete(request.id, SUCCESS if isinstance(request, Call) else None)
            instance.advance(NOW)
    assert instance.status == "completed"


def _plugin_rate(count: int) -> float:
    program = program_of(d.performer())
    began = time.perf_counter()
    for _ in range(count):
        _finish(Instance.start(program, inputs={"queueItem": {}}))
    return count / (time.perf_counter() - began)


def _stock_rate(count: int) -> float:
    # Stock Spiff reads conditions as Python, and needs the process to be called executable.
    source = d.performer().replace(b"=vars.", b"").replace(b"<process ", b'<process isExecutable="true" ')
    parser = BpmnParser()
    parser.add_bpmn_str(source)
    spec = parser.get_spec("Process")
    began = time.perf_counter()
    for _ in range(count):
        workflow = BpmnWorkflow(spec)
        workflow.do_engine_steps()
        while task := workflow.get_next_task(state=TaskState.STARTED):
            task.data.update(SUCCESS)
            task.complete()
            workflow.do_engine_steps()
        assert workflow.is_completed()
    return count / (time.perf_counter() - began)


def _loop_in_memory(diagram: bytes, count: int) -> float:
    instance = Instance.start(program_of(diagram), inputs={"rows": list(range(count))})
    began = time.perf_counter()
    _finish(instance)
    return time.perf_counter() - began


def _loop_stored(bench: Bench, diagram: bytes, count: int) -> float:
    folder = bench.folder()
    rows = d.variables(d.variable("rows", "array", str(list(range(count)))))
    declared = diagram.replace(
        b'<process id="Process">', f'<process id="Process">{d.tag("extensionElements", rows)}'.encode()
    )
    (folder / "loop.bpmn").write_bytes(declared)
    (folder / "handlers.py").write_text(
        f"from maestro_queues import handler\n\n@handler('work')\ndef work(task):\n"
        f"    if task.iterator['item'] == {count - 1}:\n        open({str(folder / 'done')!r}, 'w').close()\n"
    )
    (folder / "maestro.toml").write_text('[dispatchers.loop]\ndiagram = "loop.bpmn"\nhandlers = "handlers.py"\n')
    with Workspace.open(folder, None, keep_stored_settings=False) as workspace:
        worker = Worker(workspace, load_deployments(workspace.project))
        began = time.perf_counter()
        worker.run(drain=True, dispatch={"loop": {}})
        elapsed = time.perf_counter() - began
    assert (folder / "done").exists()
    return elapsed
