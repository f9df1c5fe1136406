"""Takes the engine along a run that the validator found. No handler, script or request runs, and no database is used.

The diagram is the file as it is now, so a run that was written down before a cure goes on through the cure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Flow, MultiInstance, Node, StandardLoop, Wrapper
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.program import load_program
from maestro_queues.engine.requests import Call, Fault, Mark, Request, StepError
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.lint.files import lint_paths

_MOST_ANSWERS = 1000
_NOW = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Step:
    """One step of a finding's `run`, with the fields that it has in `lint --format json`."""

    element: str
    action: str = "passes"
    flows: Sequence[str] = ()
    code: str | None = None
    count: int | None = None
    values: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Replay:
    path: list[str]
    marks: list[str]
    """`successful`, `failed` or `postponed`, for each mark that was reached."""
    adds: list[str]
    """The ids of the steps that added to a queue."""
    fault: Fault | None
    is_stuck: bool
    """It met a deadlock, a loop without end, or a decision with no flow to take."""


def findings_in(path: Path | str) -> list[tuple[str, str | None]]:
    """The rule and the element of each finding that `lint` has for a file."""
    return [(finding.rule, finding.element) for checked in lint_paths([path]) for finding in checked.findings]


def replay(path: Path | str, steps: Sequence[Step]) -> Replay:
    drawn = lint_paths([path])[-1].diagram or read_diagram(path)
    steering = _Steering(drawn, steps)
    first = next((each.id for each in drawn.starts() if steps and each.id == steps[0].element), None)
    instance = Instance.start(load_program(steering.diagram), inputs=steering.choices([], set()), start=first)
    pending = [step for step in steps if step.action in ("passes", "throws", "fires")]
    marks: list[str] = []
    adds: list[str] = []
    for _ in range(_MOST_ANSWERS):
        instance.advance(_NOW)
        if instance.status != "running" or not instance.requests:
            break
        request, step = _next_answer(steering.diagram, list(instance.requests.values()), pending)
        if step and step.action == "throws":
            instance.fail(request.id, StepError(code=step.code or "ReplayedError", message="The step failed."))
            continue
        if isinstance(request, Mark):
            marks.append(request.outcome)
        elif drawn.nodes[request.element].behaviour is Behaviour.ADD:
            adds.append(request.element)
        waiting = {each.element for each in instance.requests.values() if isinstance(each, Call)}
        instance.complete(request.id, steering.choices(instance.path, waiting) if isinstance(request, Call) else None)
    fault = instance.fault
    is_stuck = instance.status == "running" or (fault is not None and fault.kind != "error")
    return Replay(path=list(instance.path), marks=marks, adds=adds, fault=fault, is_stuck=is_stuck)


def _next_answer(diagram: Diagram, requests: list[Request], pending: list[Step]) -> tuple[Request, Step | None]:
    """A mark takes no time, so it comes first. Then the run's own order holds, and a step that it lacks completes."""
    if mark := next((each for each in requests if isinstance(each, Mark)), None):
        return mark, None
    work = [each for each in requests if diagram.nodes[each.element].kind not in ("boundaryEvent", "startEvent")]
    while pending:
        if request := next((each for each in requests if each.element == pending[0].element), None):
            return request, pending.pop(0)
        node, later = diagram.nodes.get(pending[0].element), {step.element for step in pending}
        asks = node is not None and node.behaviour in (Behaviour.HANDLER, Behaviour.TIMER, Behaviour.AWAIT_MESSAGE)
        if asks and (new := next((each for each in work if each.element not in later), None)):
            return new, None
        pending.pop(0)
    return (work or requests)[0], None


class _Steering:
    """The diagram with a stub for each task, and in each condition's place a variable that the replay sets."""

    def __init__(self, drawn: Diagram, steps: Sequence[Step]) -> None:
        self._drawn, self._steps = drawn, steps
        self._variables = {flow.id: f"take{index}" for index, flow in enumerate(drawn.flows.values()) if flow.condition}
        flows = {key: replace(drawn.flows[key], condition=f"=vars.{name}") for key, name in self._variables.items()}
        nodes = {
            key: _stubbed(node, [each for each in steps if each.element == key]) for key, node in drawn.nodes.items()
        }
        # The steering variables must be seen everywhere, so a called process runs as a plain subprocess.
        flows = {key: replace(flow, call=None) for key, flow in (drawn.flows | flows).items()}
        self.diagram = replace(drawn, nodes=nodes, flows=flows, variables={}, called={})

    def choices(self, path: list[str], waiting: set[str]) -> dict[str, bool]:
        """Whether each condition holds when a token next comes to it."""
        undecided = waiting | {outer.id for each in waiting for outer in self._drawn.ancestors(each)}
        flows = ((self._drawn.flows[key], name) for key, name in self._variables.items())
        return {name: self._holds(flow, path.count(flow.source) - (flow.source in undecided)) for flow, name in flows}

    def _holds(self, flow: Flow, visit: int) -> bool:
        decisions = [
            each for each in self._steps if each.element == flow.source and (each.flows or each.action == "stalls")
        ]
        if visit < len(decisions):
            by_values = _evaluate(flow, decisions[visit].values)
            return flow.id in decisions[visit].flows if by_values is None else by_values
        values = {path: value for step in self._steps for path, value in step.values.items()}
        if not visit and (by_values := _evaluate(flow, values)) is not None:
            return by_values
        # Where the run says nothing, each flow has its turn, so that a loop which has a way out takes it.
        flows = self._drawn.outgoing(flow.source)
        return flows[visit % len(flows)] is flow


def _evaluate(flow: Flow, values: Mapping[str, Any]) -> bool | None:
    """None unless the values are all that the condition reads."""
    expression = compile_value(flow.condition or "")
    reads = expression.usage.reads
    if expression.is_javascript or not reads or any(".".join(map(str, path)) not in values for path in reads):
        return None
    names: dict[Any, Any] = {}
    for path in sorted(reads, key=len, reverse=True):
        holder = names
        for part in path[:-1]:
            holder = holder.setdefault(part, {})
        holder[path[-1]] = values[".".join(map(str, path))]
    try:
        result = expression.evaluate(names)
    except EvaluationError:
        return None
    return result if isinstance(result, bool) else None


def _stubbed(node: Node, steps: list[Step]) -> Node:
    actions = [step.action for step in steps]
    loop = node.loop
    if isinstance(loop, MultiInstance):
        count = next((step.count for step in steps if step.count is not None), None)
        written = loop.cardinality if (loop.cardinality or "").isdecimal() else "1"
        loop = MultiInstance(sequential=loop.sequential, cardinality=written if count is None else str(count))
    elif loop is not None:
        loop = StandardLoop(maximum=str(1 + actions.count("repeats")))
    node = replace(
        node,
        wrapper=Wrapper(tag="mapping", type=None, skip_condition="=true") if "skips" in actions else None,
        events=tuple(
            replace(each, timer_kind="duration", timer_text="PT1H") if _is_computed(each.timer_text) else each
            for each in node.events
        ),
        loop=loop,
        error_mappings=(),
        call=None,
    )
    if node.is_task and node.behaviour is not Behaviour.MARK:
        return replace(node, kind="task", behaviour=Behaviour.HANDLER, script=None, events=(), retry=None)
    return node


def _is_computed(timer: str | None) -> bool:
    return (timer or "").startswith("=")
