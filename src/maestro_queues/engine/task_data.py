"""In a Python diagram each token has its own data, as each task has in Spiff.

A token holds only its *changes*. They lie over the data of what encloses it: its loop, its subprocess, and at last
the instance's store. The next token takes them over, a join merges them, and a subprocess that ends hands them to its
host. So branches and rounds do not see each other's variables, and a subprocess that is cut short leaves none behind.
A token that is alone in the process writes to the store itself.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.failures import Incident

if TYPE_CHECKING:
    from maestro_queues.engine.scope import Scope
    from maestro_queues.engine.tokens import Token

Changes = dict[str, list[Any]]
"""For each variable, when it changed and its value. One that was deleted has only the time."""

_CHANGES = "changes"
_ENDED = "ended"
_RETURNS = "returns"
_RESULT = "result"


class TaskData:
    def __init__(self, shared: Collection[str]) -> None:
        self.shared = frozenset(shared)
        """The outcome and what the marks read. They belong to the item, and follow the rules for refusals."""
        self._kept = self.shared | {ITEM}

    def seen_by(self, token: Token, store: dict[str, Any]) -> dict[str, Any]:
        layers = []
        holder: Token | None = token
        while holder is not None:
            layers.append(changes_of(holder))
            holder = holder.enclosing
        if any(layers):
            store = store.copy()
            for changes in reversed(layers):
                _apply(changes, store)
        return store

    def write(self, token: Token, variable: str, value: Any) -> None:
        if variable in self.shared:
            token.data[variable] = value
        else:
            self.take(token, {variable: [token.top.last_token, value]})

    def delete(self, token: Token, variables: Iterable[str]) -> None:
        self.take(token, {each: [token.top.last_token] for each in variables if each not in self._kept})

    def take(self, token: Token, changes: Changes) -> None:
        token.internal_data.setdefault(_CHANGES, {}).update(changes)
        if token.enclosing is None and token.workflow.active == 1 and not token.task_spec.watching:
            changes = token.internal_data.pop(_CHANGES)
            _apply(changes, token.data)
            # What a branch left when it ended is older.
            for variable in changes if _ENDED in token.workflow.state else ():
                token.workflow.state[_ENDED].pop(variable, None)

    def recall(self, token: Token, values: dict[str, Any], unset: Iterable[str]) -> None:
        """Show a compensation handler or a called process its own data. Having no time, that does not outlast it."""
        token.internal_data[_CHANGES] = {each: [0] for each in unset} | {k: [0, v] for k, v in values.items()}

    def inherit(self, token: Token, before: Token | None) -> None:
        """From the token that leads to it or, if that is further in, from the one that encloses that."""
        token.enclosing = token.parent if token.task_spec.repeated else token.workflow.host
        while before is not None and before.enclosing is not token.enclosing:
            before = before.enclosing
        if before is not None and not token.task_spec.repeated:
            self.hand_over(before, token)

    def hand_over(self, before: Token, token: Token) -> None:
        token.internal_data.pop(_CHANGES, None)
        if changes := changes_of(before):
            token.internal_data[_CHANGES] = changes.copy()

    def join(self, waiting: Token, arriving: Token) -> None:
        waiting.internal_data[_CHANGES] = _merged(changes_of(waiting), changes_of(arriving))

    def token_ended(self, token: Token) -> None:
        state, changes = token.workflow.state, changes_of(token)
        state[_ENDED] = _merged(state[_ENDED], changes) if _ENDED in state else changes.copy()

    def return_only(self, scope: Scope, variables: Collection[str]) -> None:
        """A called process that specifies its outputs changes nothing else in its caller's data."""
        if variables:
            scope.state[_RETURNS] = list(variables)

    def return_as_result(self, scope: Scope) -> None:
        """The call's rows choose what comes back."""
        scope.state[_RESULT] = {}

    def result_of(self, scope: Scope) -> dict[str, Any] | None:
        return scope.state.get(_RESULT)

    def scope_ended(self, scope: Scope) -> None:
        changes = scope.state.pop(_ENDED, {})
        if scope.host is not None and (returned := scope.state.get(_RETURNS)):
            values = scope.host.variables().copy()
            _apply(changes, values)
            if (missing := [each for each in returned if each not in values]) and scope.carried is None:
                message = f"The process that '{scope.host.task_spec.node.label}' calls left no value for its output"
                raise Incident(f"{message} '{missing[0]}'.", code="MissingData")
            changes = {key: each for key, each in changes.items() if key.partition("#")[0] in returned}
        if scope.host is None:
            _apply(changes, scope.data)
        elif _RESULT in scope.state:
            values = scope.host.variables().copy()
            _apply(changes, values)
            scope.state[_RESULT] = {name: values.get(name) for name in scope.state.get(_RETURNS) or values}
        else:
            self.take(scope.host, {variable: change for variable, change in changes.items() if change[0]})


def changes_of(token: Token) -> Changes:
    changes: Changes = token.internal_data.get(_CHANGES, {})
    return changes


def _apply(changes: Changes, values: dict[str, Any]) -> None:
    for variable, change in changes.items():
        if len(change) > 1:
            values[variable] = change[1]
        else:
            values.pop(variable, None)


def _merged(one: Changes, other: Changes) -> Changes:
    """The later value wins, and a variable that either branch still has is kept."""
    merged = {}
    for variable in one | other:
        changes = [each[variable] for each in (other, one) if variable in each]
        if values := [change for change in changes if len(change) > 1]:
            merged[variable] = max(values, key=lambda change: change[0])
        elif len(changes) > 1:
            merged[variable] = changes[0]
    return merged
