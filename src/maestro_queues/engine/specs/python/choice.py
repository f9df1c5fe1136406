"""Which class runs each node of a Python diagram."""

from typing import Any

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.python_parts import PythonParts
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.python.values import merged
from maestro_queues.engine.specs.loops import EachLoop, Loop
from maestro_queues.engine.specs.python import events
from maestro_queues.engine.specs.python.around import Around, parts_around
from maestro_queues.engine.specs.python.calls import MappedCall
from maestro_queues.engine.specs.python.decisions import SpiffDecisionTask
from maestro_queues.engine.specs.python.loops import DataLoop, MergingLoop
from maestro_queues.engine.specs.python.scripts import PythonScriptTask
from maestro_queues.engine.specs.tasks import PersonTask
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.python_text import PythonText
from maestro_queues.queues.form_schema import COMPLETED_AT, COMPLETED_BY


class FormTask(PersonTask):
    """Its answers go under its variable, or else are merged into the data."""

    def load(self, node: Node, loading: Loading) -> None:
        super().load(node, loading)
        parts = node.python or PythonParts()
        self.variable = parts.variable
        self.fields = dict(parts.form_fields) | self.fields

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.variable is not None:
            answers = dict(result or {})
            result = {key: answers.pop(key) for key in (COMPLETED_BY, COMPLETED_AT) if key in answers}
            result[self.variable] = answers
        elif isinstance(result, dict):
            seen = token.variables()
            result = {name: merged(seen.get(name), value) for name, value in result.items()}
        return super().resume(token, result)


_OWN: dict[Behaviour, type[Element]] = {
    Behaviour.START: events.ProcessStart,
    Behaviour.HUMAN: FormTask,
    Behaviour.DECISION: SpiffDecisionTask,
    Behaviour.SEND_MESSAGE: events.PayloadThrow,
    Behaviour.AWAIT_MESSAGE: events.PayloadCatch,
    Behaviour.THROW_ERROR: events.PayloadErrorEnd,
    Behaviour.CATCH_ERROR: events.PayloadErrorCatch,
}


def work_spec(node: Node, usual: type[Element], *, is_round: bool) -> type[Element]:
    """A node that has one of Maestro's types keeps that type's meaning."""
    if isinstance(node.script, PythonText):
        usual = PythonScriptTask
    elif node.may_call and node.behaviour is Behaviour.SUBPROCESS and not _is_plain(node):
        usual = MappedCall
    elif node.is_bare:
        usual = _OWN.get(node.behaviour, usual)
    return _surrounded(usual) if node.is_activity and parts_around(node, is_round=is_round) else usual


def _is_plain(call: Node) -> bool:
    return call.is_bare and not (call.inputs or call.outputs)


def loop_spec(node: Node, usual: type[Loop]) -> type[Loop]:
    usual = DataLoop if usual is EachLoop else MergingLoop
    return _surrounded(usual) if parts_around(node, is_round=False) else usual


def _surrounded(work: type) -> Any:
    return type(work.__name__, (Around, work), {})
