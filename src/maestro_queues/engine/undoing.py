"""Between tokens and the undo log: noting a step that can be undone, and giving its handler a scope to run in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from maestro_queues.diagram.vocabulary import ITEM, VERDICT
from maestro_queues.engine.scope import CalledScope, Subworkflow
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.undo_log import Finished


def step_begins(token: Token) -> None:
    token.internal_data["visit"] = visit = token.occurrence
    token.occurrence = token.top.undo_log.occurrence_for(token.task_spec.bpmn_id, visit, round_keys(token)[::-1])


def step_ends(token: Token, *, completed: bool) -> None:
    """A step that was answered has had its effect, even if its result then could not be mapped."""
    state, spec, log = token.internal_data, token.task_spec, token.top.undo_log
    if (visit := state.get("visit")) is None:
        return
    occurrence = token.occurrence.partition(":")[0]
    inner = token.top.subprocesses.get(token.id)
    if not state.get("took_effect", completed and not token.is_held_back and not (inner and inner.interrupted)):
        log.release(spec.bpmn_id, occurrence)
        return
    hosts = list(_outward(token))[1:]
    within = [[each.task_spec.bpmn_id, each.occurrence] for each in hosts if "visit" in each.internal_data]
    rounds = [_round(each) for each in _outward(token) if "index" in each.internal_data]
    log.finish(
        Finished(
            element=spec.bpmn_id,
            occurrence=occurrence,
            number=0,
            variables=_kept_variables(token),
            rounds=rounds,
            within=within,
            visit=visit,
            hosts=[each.id for each in hosts],
        )
    )


def round_keys(token: Token) -> list[str]:
    """Of the multi-instance rounds that a token is in, innermost first."""
    return [_key(each) for each in _outward(token) if "index" in each.internal_data]


def open_scope(token: Token, step: Finished) -> Subworkflow:
    """Where the step's handler runs, under the token that undoes it. It sees the variables as the step left them."""
    top, diagram = token.top, token.top.program.diagram
    handler = diagram.compensation.handlers[step.element]
    spec = top.subprocess_specs[handler.scope] if handler.scope else top.spec
    variables = step.variables if top.task_data is None else {}
    if handler.call in (None, token.task_spec.node.call) or top.task_data is not None:
        scope = Subworkflow(spec, token)
        scope.own = variables.copy()
    else:
        # The call has ended, and its variables with it.
        scope = CalledScope(spec, token, handler.call)
        item = token.task_spec.variables.read(token.variables(), ITEM)
        scope.data.update(scope.called.initial({ITEM: item}) | variables)
    scope.undoing, scope.interrupted = step, True
    return scope


def _outward(start: Token) -> Iterator[Token]:
    token: Token | None = start
    while token is not None:
        yield token
        token = token.workflow.host


def _key(token: Token) -> str:
    return str(token.internal_data.get("visit", token.occurrence).rpartition(".")[2].partition(":")[0])


def _round(token: Token) -> list[Any]:
    index, items = token.internal_data["index"], token.parent.internal_data.get("items")
    iterator = {"item": index if items is None else items[index], "loopCounter": index}
    return [token.parent.task_spec.alias, iterator, _key(token), token.task_spec.node.call]


def _kept_variables(token: Token) -> dict[str, Any]:
    """Not the item, its verdict or the lists being looped over, of which every round would store a copy."""
    analysis = token.task_spec.variables.analysis
    shared = analysis.item_ids.union(*map(analysis.ids_of, VERDICT))
    lists = [each.parent.internal_data.get("items") for each in _outward(token) if "index" in each.internal_data]

    def is_looped_over(value: Any) -> bool:
        return any(each and each in lists for each in (value, *(value.values() if isinstance(value, dict) else ())))

    values = token.variables().items()
    return {
        key: value for key, value in values if value is not None and key not in shared and not is_looped_over(value)
    }
