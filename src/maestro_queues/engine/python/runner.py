"""The one place where a diagram's Python runs. It is handed to SpiffWorkflow's script engine, or to the project's."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine
from SpiffWorkflow.bpmn.specs.bpmn_process_spec import BpmnProcessSpec
from SpiffWorkflow.bpmn.specs.defaults import ScriptTask
from SpiffWorkflow.dmn.engine.DMNEngine import DMNEngine
from SpiffWorkflow.task import Task, TaskState

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.vocabulary import MARK_INPUTS, OUTCOME
from maestro_queues.engine.python.values import TYPE_SUFFIX, as_json, live, merged, stored
from maestro_queues.engine.requests import StepError
from maestro_queues.errors import Invalid
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError, excerpt
from maestro_queues.expressions.expression import Expression
from maestro_queues.expressions.python_effects import COMPUTING_MODULES
from maestro_queues.expressions.python_usage import PythonCode, read_python
from maestro_queues.handlers.outcomes import BusinessError, StepFailure, TechnicalError, code_of
from maestro_queues.jsondata import storable_text

if TYPE_CHECKING:
    from maestro_queues.diagram.dmn.spiff_tables import SpiffTable

DELETED = "del"
"""In a script's result, the variables that it deleted. No variable can have this name."""
DATA_OBJECTS = "data_objects"

_ALWAYS_DEFINED = (OUTCOME, *MARK_INPUTS)


class PythonRunner:
    """Of one diagram. Threads share it, so each call has its own task and its own copy of the data."""

    def __init__(self, diagram: Diagram, engine: PythonScriptEngine | None) -> None:
        if not isinstance(engine, PythonScriptEngine | None):
            raise Invalid(f"script_engine must be an instance of Spiff's PythonScriptEngine, not {engine!r:.80}.")
        self._is_stock = engine is None
        self._engine = engine or PythonScriptEngine()
        self._process = BpmnProcessSpec(diagram.process_id, diagram.process_name, diagram.name)
        self._process.task_specs.clear()
        self._specs = {
            node.id: ScriptTask(self._process, node.id, node.script, bpmn_name=node.name or None)
            for node in diagram.nodes.values()
        }
        supplied = self._engine.environment.globals
        self._acting_globals = frozenset(name for name, value in supplied.items() if not _only_computes(value))

    def acts(self, code: PythonCode) -> bool:
        """Whether a script must be run as a step with an effect."""
        return bool(code.acts or code.effect) or not self._acting_globals.isdisjoint(code.names)

    def bound(self, expression: Expression, *, as_truth: bool = False) -> Expression:
        """The expression, able to be evaluated."""
        text, code = expression.text, read_python(expression.text, script=False)

        def evaluate(names: Names) -> Any:
            try:
                value = self._engine.evaluate(self._task(None, code, names["vars"]), str(text))
                return bool(value) if as_truth else as_json(value, "its value")
            except (Exception, SystemExit) as error:
                cause = _cause(error)
                raise EvaluationError(_describe(cause), code=type(cause).__name__) from error

        return replace(expression, closure=evaluate)

    def execute(self, element: str, script: str, variables: Mapping[str, Any]) -> dict[str, Any]:
        """The variables that a script changed. It raises what the script raised."""
        code = read_python(script, script=True)
        task = self._task(element, code, variables)
        before = task.data.copy()
        try:
            self._engine.execute(task, str(script))
        except Exception as error:
            raise _cause(error) from None
        changes: dict[str, Any] = {}
        try:
            for name, value in task.data.items():
                if not isinstance(value, ModuleType):
                    changes |= _change(name, value, before, variables, assigned=name in code.writes)
        except Invalid as error:
            raise TechnicalError(f"The script finished, but {error}", code="InvalidResult") from None
        if deleted := sorted(before.keys() & variables.keys() - task.data.keys()):
            changes[DELETED] = deleted
        return changes

    def decide(
        self, element: str, table: "SpiffTable", variables: Mapping[str, Any]
    ) -> tuple[dict[str, Any], list[Any]]:
        """The variables that a decision table sets, and Spiff's rules that gave them. Raises EvaluationError."""
        task = self._task(element, replace(read_python("None", script=False), names=table.reads), variables)
        engine = _RememberingEngine(table.table)
        changes: dict[str, Any] = {}
        try:
            for name, value in engine.result(task).items():
                changes |= stored(name, merged(task.data.get(name), value))
        except (Exception, SystemExit) as error:
            cause = _cause(error)
            raise EvaluationError(
                f"In the decision '{table.name}': {_describe(cause)}", code=type(cause).__name__
            ) from error
        return changes, engine.matched if table.table.hit_policy == "COLLECT" else engine.matched[:1]

    def _task(self, element: str | None, code: PythonCode, variables: Mapping[str, Any]) -> Task:
        workflow = BpmnWorkflow(self._process, script_engine=self._engine, deserializing=True)
        task = Task(workflow, self._process.start if element is None else self._specs[element], state=TaskState.READY)
        # Stock Python reaches only what it names, and a loop must not copy its whole list for every round.
        wanted = code.names if self._is_stock and not code.sees_all else variables.keys() - {DATA_OBJECTS}
        task.data = dict.fromkeys(code.names.intersection(_ALWAYS_DEFINED))
        task.data |= {name: live(variables, name) for name in variables if name in wanted and TYPE_SUFFIX not in name}
        return task


class _RememberingEngine(DMNEngine):
    """Spiff's result does not say which rules gave it."""

    def decide(self, task: Task) -> list[Any]:
        self.matched = list(super().decide(task))
        return self.matched


def _change(
    name: str, value: Any, before: Mapping[str, Any], variables: Mapping[str, Any], *, assigned: bool
) -> dict[str, Any]:
    saved = stored(name, value)
    if name not in before:
        return saved
    # To assign "failure" once more is a new refusal. The script was given a copy, so identity tells.
    if assigned and value is not before[name]:
        return saved
    is_same = saved[name] == variables.get(name) and value is before[name]
    return {} if is_same or (not assigned and name in _ALWAYS_DEFINED and saved[name] == variables.get(name)) else saved


def step_error(error: BaseException, place: str) -> StepError:
    """What a script raised, as drawn handlers see it."""
    if isinstance(error, StepFailure):
        business = isinstance(error, BusinessError)
        return StepError(code=error.code, message=storable_text(str(error)), detail=error.detail, business=business)
    lines = [frame.lineno for frame in _own_frames(error)]
    where = f"In {place}, on its line {lines[-1]}" if lines else f"In {place}"
    return StepError(code=code_of(error), message=f"{where}: {_describe(error)}")


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<string>"]


def _cause(error: BaseException) -> BaseException:
    """What the diagram's code raised. Spiff wraps it, and itself fails on an error whose argument is not text."""
    cause: BaseException | None = error
    while cause is not None and not _own_frames(cause):
        cause = cause.__context__
    return cause or error


def _describe(error: BaseException) -> str:
    return storable_text(f"{type(error).__name__}: {excerpt(str(error), 1000)}".removesuffix(": "))


def _only_computes(value: object) -> bool:
    if isinstance(value, (str, int, float)):
        return True
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return module in COMPUTING_MODULES and (isinstance(value, ModuleType) or callable(value))
