"""The variables of a called process.

The outcome, and what the marks read, belong to the item. So they are kept once, under the outermost process's ids, and
a called process sees them under its own.
"""

from collections.abc import Mapping
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.vocabulary import OUTCOME, VERDICT
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.variables import Variables, only_restates


class CalledVariables(Variables):
    def __init__(self, diagram: Diagram, outermost: Variables) -> None:
        super().__init__(diagram)
        self._outermost = outermost
        self._shared = {each: name for name in VERDICT for each in diagram.analysis.ids_of(name)}

    def initial(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.unshared(super().initial(inputs))

    def unshared(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key not in self._shared}

    def shared(self, outermost: Mapping[str, Any]) -> dict[str, Any]:
        """The verdict in the outermost process's variables, under this one's ids."""
        return {each: self._outermost.read(outermost, name) for each, name in self._shared.items()}

    def write(self, token: Token, variable: str, value: Any, *, copied: bool = False) -> None:
        if (name := self._shared.get(variable)) is None:
            token.workflow.assign(variable, value)
        elif not (name == OUTCOME and only_restates(token, value, copied)):
            self._outermost.write_named(token, {name: value})

    def write_named(self, token: Token, values: Mapping[str, Any]) -> None:
        verdict = {self._shared[key]: value for key, value in values.items() if key in self._shared}
        self._outermost.write_named(token, verdict)
        for key, value in self.unshared(values).items():
            for variable in self._ids.get(key) or (key,):
                token.workflow.assign(variable, value)

    def adopt_stored_outcome(self, token: Token) -> None:
        """Its own store never holds the outcome."""
