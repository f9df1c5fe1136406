"""A diagram made ready to run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from maestro_queues.diagram.behaviour import BUILT_IN_TYPES
from maestro_queues.diagram.calls import link
from maestro_queues.diagram.dependencies import Folder, split_reference
from maestro_queues.diagram.events import as_single
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node, Problem
from maestro_queues.diagram.obstacles import problems
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.diagram.vocabulary import MARK_INPUTS
from maestro_queues.engine.element import Element
from maestro_queues.engine.requests import Call, HttpCall, RunScript
from maestro_queues.engine.specs.adds import AddTask
from maestro_queues.engine.specs.tasks import HandledTask
from maestro_queues.engine.task_data import TaskData
from maestro_queues.engine.wiring import Wiring
from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.python_text import Language

_PROBLEMS_SHOWN = 20


class CannotRun(Invalid):
    """The diagram holds something that the engine does not run. Nothing is ever skipped."""

    def __init__(self, diagram: Diagram, found: list[Problem]) -> None:
        self.problems = sorted(found, key=lambda problem: problem.line)
        shown = self.problems[:_PROBLEMS_SHOWN]
        lines = [f"{diagram.process_of(each.element).name}:{each.line}: {each.message}" for each in shown]
        if len(found) > _PROBLEMS_SHOWN:
            lines.append(f"... and {len(found) - _PROBLEMS_SHOWN} more.")
        super().__init__("\n".join(lines))


class Program:
    """The specs of one diagram. Running changes nothing in it, so instances and threads share one."""

    def __init__(self, diagram: Diagram, script_engine: Any = None) -> None:
        if found := problems(diagram):
            raise CannotRun(diagram, found)
        wiring = Wiring(diagram, script_engine)
        if wiring.problems:
            raise CannotRun(diagram, wiring.problems)
        self.diagram = diagram
        self.spec = wiring.processes[None]
        self.subprocess_specs = {name: spec for name, spec in wiring.processes.items() if name is not None}
        self.variables = wiring.variables
        self.runs_scripts = wiring.compiler.runs_scripts
        self._compiler = wiring.compiler
        shared = self.variables.refusal_ids.union(*map(diagram.analysis.ids_of, MARK_INPUTS))
        self.task_data = TaskData(shared) if diagram.language == "python" else None
        self.postpones = any(mark.mark == "postponed" for mark in diagram.having(Behaviour.MARK))
        inner = (Behaviour.CATCH_EVENT, Behaviour.THROW_EVENT)
        self.listens = any(node.behaviour in inner or len(node.events) > 1 for node in diagram.nodes.values())
        self.compensates = bool(diagram.compensation.handlers or diagram.having(Behaviour.COMPENSATE, Behaviour.CANCEL))
        if self.compensates:
            self.owed_compensation = wiring.owed_compensation()
        self.loops_over_lists = any(getattr(node.loop, "collection", None) for node in diagram.nodes.values())
        self._handled = {name: spec for name, spec in wiring.bodies.items() if isinstance(spec, HandledTask)}
        self._adds = [spec for spec in wiring.bodies.values() if isinstance(spec, AddTask)]
        self._bindings = {
            process: {binding.id: binding.default for binding in process.bindings.values()}
            for process in (diagram, *diagram.called.values())
        }
        starts = self.spec.starts
        self._by_id = {start.bpmn_id: start for start in starts}
        self._by_message = {name: start for start in starts for name in _messages(start.node)}
        timers = [(start, each) for start in starts for each in start.node.events if each.kind == "timer"]
        self._by_timer = [start for start, _ in timers]
        self._usual_start = min(starts, key=lambda start: (start in self._by_timer, bool(_messages(start.node))))
        self.start_messages = tuple(self._by_message)
        self.start_timers = tuple(each.timer_text or "" for _, each in timers)

    def start_for(self, message: str | None, start: str | None) -> Element:
        if message is not None:
            if message not in self._by_message:
                cure = did_you_mean(message, self._by_message)
                raise NotFound(f"No start event of {self.diagram.name} takes the message '{message}'.{cure}")
            return self._by_message[message]
        if start in self._by_id:
            return self._by_id[start]
        if start not in (None, "timer"):
            raise NotFound(f"{self.diagram.name} has no start event '{start}'.{did_you_mean(start, self._by_id)}")
        return self._by_timer[0] if start and self._by_timer else self._usual_start

    def is_refusal(self, element: str, result: Any) -> bool:
        """Whether this result of a step is a `failure()` or a `defer()`, so that the step did not finish."""
        return element in self._handled and self._handled[element].results.refusal(result) is not None

    def run_script(self, request: RunScript, variables: Mapping[str, Any]) -> dict[str, Any]:
        """The request's result. It raises what the script raised."""
        return self._compiler.python.execute(request.element, request.script, variables)

    def bindings(self, overrides: Mapping[str, Any] | None, process: Diagram | None = None) -> Mapping[str, Any]:
        """Each binding's value: the override under its id, else the one under its name, else its default."""
        process = process or self.diagram
        if not overrides:
            return self._bindings[process]
        declared = process.bindings.values()
        by_name = {binding.id: overrides[binding.name] for binding in declared if binding.name in overrides}
        return {**self._bindings[process], **by_name, **overrides}

    def with_secrets(self, step: Call | HttpCall, bindings: Mapping[str, Any]) -> Call | HttpCall:
        """The whole of a request that was `withheld`, given every binding's real value. Raises EvaluationError."""
        spec = self._handled[step.element]
        return replace(step, withheld=None, **spec.request_fields(spec.outgoing.finish(step.withheld or {}, bindings)))

    @property
    def has_fixed_queues(self) -> bool:
        return all(add.queue_is_fixed for add in self._adds)

    def queue_names(self, bindings: Mapping[str, Any] | None = None) -> set[str | None]:
        """The queues that add nodes name, where that is known before a run. None is for a node that names none."""
        found = set()
        for add in self._adds:
            if add.queue_is_fixed:
                # A name that cannot be worked out fails its own step, with the reason.
                with suppress(EvaluationError):
                    found.add(
                        add.queue_name({"bindings": self.bindings(bindings, self.diagram.process_of(add.bpmn_id))})
                    )
        return found


def load_program(
    diagram: Diagram | Path | str, *, language: Language = "maestro", script_engine: Any = None
) -> Program:
    """Load a diagram, or the file at a path with what it calls in its folder.

    `language` is that of the file. `script_engine` takes the place of Spiff's own in a Python diagram.
    Raises CannotRun, naming each element that cannot run and its line.
    """
    if not isinstance(diagram, Diagram):
        file, process = split_reference(str(diagram))
        home = Path(file).parent
        diagram = link(
            read_diagram(file, process=process, language=language), Folder(home, is_project=False, shown_as=home)
        )
    return Program(diagram, script_engine)


def _messages(start: Node) -> list[str]:
    """The names that start a run there. A signal is sent as a message is."""
    if not start.events:
        return [start.message_name] if BUILT_IN_TYPES.get(start.type or "") is Behaviour.AWAIT_MESSAGE else []
    named = (each for each in start.events if each.kind in ("message", "signal"))
    return [as_single(start, each, start.behaviour).message_name for each in named]
