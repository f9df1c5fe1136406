"""A project for each way in which an instance can grow with its number of rounds. The benchmarks run them too."""

from dataclasses import dataclass
from unittest.mock import patch

from maestro_queues.store.keys import new_key
from maestro_queues.testing import Maestro
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.python import diagrams as py

HANDLERS = """
from pathlib import Path
from maestro_queues import failure, handler

@handler("fetch")
def fetch(task):
    rounds, padding = map(int, Path(__file__).with_name("size.txt").read_text().split())
    lines = [{"id": n, "amount": 12.5, "sku": "ABC-123" + "x" * padding} for n in range(rounds)]
    return {"lines": lines, "count": rounds}

@handler("pay")
def pay(task):
    return {"paid": task.idempotency_key}

@handler("refund")
def refund(task): ...

@handler("refuse")
def refuse(task):
    return failure("No stock")

@handler("child", idempotent=True)
def child(task): ...
"""
_IN_TURN, _AT_ONCE = d.each("=vars.lines", sequential=True), d.each("=vars.lines")
_RESULTS = d.variables(d.variable("results", "array"))
_CHILD = {"ItemData": {"Reference": '=metadata.InstanceId + "-" + iterator.loopCounter', "SpecificContent": {"n": 1}}}
_UNDO = (e.throw("undo", e.compensate()), *e.undone_by("pay", "refund"))


@dataclass(frozen=True)
class Shape:
    diagram: bytes
    is_dispatcher: bool = False
    language: str = "maestro"

    def project(self, folder, url):
        role = 'dispatchers.work]\nqueue = "children"\ndiagram' if self.is_dispatcher else "queues.work]\nperformer"
        language = 'language = "python"\n' if self.language == "python" else ""
        (folder / "maestro.toml").write_text(
            f'[{role} = "loop.bpmn"\nhandlers = "handlers.py"\n{language}'
            '[queues.children]\nperformer = "child.bpmn"\nhandlers = "handlers.py"\n'
        )
        (folder / "loop.bpmn").write_bytes(self.diagram)
        (folder / "child.bpmn").write_bytes(d.process("start > child > set_successful"))
        (folder / "handlers.py").write_text(HANDLERS)
        maestro = Maestro(folder, url)
        with patch("maestro_queues.lint.checking.lint_performer", return_value=[]):
            assert maestro.deployments
        return maestro

    def run(self, maestro, rounds, padding=0):
        """One instance, which must complete."""
        (maestro.workspace.project.root / "size.txt").write_text(f"{rounds} {padding}")
        work = maestro.dispatch("work") if self.is_dispatcher else maestro.add("work", reference=new_key())
        maestro.drain()
        instance = maestro.instance(work)
        assert instance.status == "completed", instance.fault


def _add(type, *children):
    return d.node(
        "serviceTask",
        "add",
        d.typed(f"Orchestrator.{type}", context={"queueName": "children"}, inputs=_CHILD),
        *children,
    )


def _performer(steps, *parts):
    return Shape(d.process(f"start > fetch > {steps} > set_successful", *parts))


def _dispatcher(steps, *parts):
    return Shape(e.process(f"start > fetch > {steps}", *parts), is_dispatcher=True)


SHAPES = {
    "a sequential loop": _performer("pay", d.node("serviceTask", "pay", _IN_TURN)),
    "create-and-wait, all at once": _performer("add", _add("CreateAndWaitForQueueItem", _AT_ONCE)),
    "create-and-wait, one at a time": _performer("add", _add("CreateAndWaitForQueueItem", _IN_TURN)),
    "a parallel loop that gathers results": _performer(
        "pay", _RESULTS, d.job("pay", _AT_ONCE, outputs={"results": "=result"})
    ),
    "a parallel subprocess with a timer": _performer(
        "line", d.subprocess("line", _AT_ONCE, "start_line > pause > pay", d.catch("pause", d.timer("PT0S")))
    ),
    "a loop whose every round is refused": Shape(
        d.process("start > fetch > refuse > set_failed", d.node("serviceTask", "refuse", _IN_TURN))
    ),
    "a standard loop that is undone": _performer(
        "pay > undo",
        d.node("serviceTask", "pay", d.repeat("=loopCounter < vars.count")),
        *_UNDO,
    ),
    "a dispatcher's loop of adds": _dispatcher("add", _add("CreateQueueItem", _IN_TURN)),
    "a dispatcher's loop that is undone": _dispatcher("pay > undo", d.node("serviceTask", "pay", _IN_TURN), *_UNDO),
    "a Python diagram's loop that gathers results": Shape(
        py.process(
            "start > fetch > pay > set_successful",
            d.node("serviceTask", "pay", py.each("lines", "line", "results", "paid", sequential=True)),
        ),
        language="python",
    ),
    "a Python diagram's cycle in a subprocess": Shape(
        py.process(
            "start > inner > set_successful",
            d.subprocess(
                "inner",
                "start_inner > fetch > pay > next > again > end_inner",
                py.script("next", "count -= 1"),
                d.gateway("exclusive", "again", default="end_inner"),
                d.flow("again", "pay", "count > 0"),
            ),
        ),
        language="python",
    ),
}
