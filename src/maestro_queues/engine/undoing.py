"""Between tokens and the undo log: noting a step that can be undone, and giving its handler a scope to run in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from maestro_queues.diagram.vocabulary import ITEM, VERDICT
from maestro_queues.engine.scope import CalledScope, Subworkflow
from maestro_queues.engine.tokens import Reply, Token
from maestro_queues.engine.undo_log import Finished
from maestro_queues.engine.variables import Variables


def step_begins(token: Token) -> None:
    token.internal_data["visit"] = visit = token.occurrence
    token.occurrence = token.top.undo_log.occurrence_for(token.task_spec.bpmn_id, visit, round_keys(token)[::-1])


def step_answered(token: Token, answer: Reply) -> None:
    """As soon as that is known, since the step may be cut short before its answer is applied."""
    took_effect = answer.error is None and not token.top.program.is_refusal(token.task_spec.bpmn_id, answer.result)
    token.internal_data.update(took_effect=took_effect, result=answer.result)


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
    variables, lists = _kept_variables(token)
    if not completed:
        variables |= _unapplied(token, state.get("result"))
    log.finish(
        Finished(
            element=spec.bpmn_id,
            occurrence=occurrence,
            number=0,
            variables=variables,
            lists=lists,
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
    if top.task_data is not None:
        scope = Subworkflow(spec, token)
    elif handler.call in (None, token.task_spec.node.call):
        scope = Subworkflow(spec, token)
        values, unset = as_left_by(step, token.variables(), token.task_spec.variables)
        scope.own = dict.fromkeys(unset) | values
    else:
        # The call has ended, and its variables with it.
        scope = CalledScope(spec, token, handler.call)
        item = token.task_spec.variables.read(token.variables(), ITEM)
        initial = scope.called.initial({ITEM: item})
        values, unset = as_left_by(step, initial, scope.called)
        scope.data.update(initial | dict.fromkeys(unset) | values)
    scope.undoing, scope.interrupted = step, True
    return scope


def as_left_by(step: Finished, now: dict[str, Any], variables: Variables) -> tuple[dict[str, Any], list[str]]:
    """What to lay over today's variables: the step's values, and the names of those that were set only after it.

    Were those left in sight, one line's handler would refund the fee of a later line.
    """
    values, current = step.variables.copy(), _shared(variables)
    for name, *member in step.lists:
        if not member:
            current.add(name)
        elif isinstance(holder := now.get(name), dict):
            values[name] = values[name] | {member[0]: holder.get(member[0])}
    return values, [name for name in now if name not in values and name not in current]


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


def _unapplied(token: Token, result: Any) -> dict[str, Any]:
    """What the result of a step that was cut short would have set. Its handler needs that, and nothing else sees it."""
    spec = token.task_spec
    named = result if spec.node.is_bare and isinstance(result, dict) else {}
    values = {spec.variables.id_of(name): value for name, value in named.items()} | spec.rows.preview(token, result)
    shared = _shared(spec.variables)
    return {name: value for name, value in values.items() if name not in shared}


def _shared(variables: Variables) -> set[str]:
    analysis = variables.analysis
    return {ITEM, *VERDICT}.union(analysis.item_ids, *map(analysis.ids_of, VERDICT))


def _kept_variables(token: Token) -> tuple[dict[str, Any], list[list[str]]]:
    """All but the item, its verdict and the lists being looped over, of which every round would store a copy.

    Also where those lists were.
    """
    shared = _shared(token.task_spec.variables)
    loops = [each.parent for each in _outward(token) if "index" in each.internal_data]
    kept: dict[str, Any] = {}
    places = []
    for name, value in token.variables().items():
        if name in shared:
            continue
        if _is_looped_over(value, loops):
            places.append([name])
        elif isinstance(value, dict) and (members := [key for key in value if _is_looped_over(value[key], loops)]):
            places += [[name, key] for key in members]
            kept[name] = value | dict.fromkeys(members)
        else:
            kept[name] = value
    return kept, places


def _is_looped_over(value: Any, loops: list[Token]) -> bool:
    for loop in loops if value and isinstance(value, list) else ():
        if value is loop.same_items or value == loop.internal_data.get("items"):
            loop.same_items = value
            return True
    return False
