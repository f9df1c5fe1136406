"""Where an instance's tokens stand and what they see, as the validator needs to know it."""

from typing import Any

from SpiffWorkflow import TaskState

from maestro_queues.diagram.places import Body, Firings, Place, Situation
from maestro_queues.engine.element import Element
from maestro_queues.engine.scope import Scope
from maestro_queues.engine.specs.loops import EachLoop, Loop
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.workflow import MaestroWorkflow


def situation_of(workflow: MaestroWorkflow) -> Situation:
    """Of one whose tokens wait, or have yet to begin."""
    working = [token for token in workflow.live.values() if not token.task_spec.watching]
    waiting = [each for each in working if each.id not in workflow.subprocesses and not _rounds(each)]
    standing = workflow.refusals.standing
    return Situation(
        root=_body(workflow),
        names=[{**workflow.names, "vars": _variables(token)} for token in waiting],
        has_uncarried_refusal=len(standing) > 1 or any(standing and not token.standing for token in waiting),
    )


def has_begun(token: Token) -> bool:
    return token.state != TaskState.READY or token.request is not None


def _body(scope: Scope) -> Body:
    places: list[Place] = []
    for token in scope.task_tree.children:
        if (arrived := token.internal_data.get("arrived")) is not None:
            places += (Place(token.task_spec.bpmn_id, via=flow) for flow in arrived for _ in range(arrived[flow]))
        elif not token.task_spec.watching:
            places.append(_place(token))
    fired = () if scope.interrupted else _firings(scope.task_tree, scope.spec.watches)
    return Body(tuple(places), fired, scope.interrupted)


def _place(token: Token) -> Place:
    spec, data = token.task_spec, token.internal_data
    if not has_begun(token):
        return Place(spec.bpmn_id, begun=False)
    place = Place(spec.bpmn_id, fired=_firings(token, spec.watches))
    if isinstance(spec, Loop) and (rounds := _rounds(token)):
        count = data["count"] - data["done"] - len(rounds) if isinstance(spec, EachLoop) else data["done"] + 1
        return place._replace(bodies=tuple(map(_inside, rounds)), rounds=count)
    # A loop with no round is still running a script of its own.
    inside = _inside(token)
    return place._replace(begun=not isinstance(spec, Loop), bodies=(inside,) if inside else ())


def _rounds(token: Token) -> list[Token]:
    return [each for each in token.children if each.task_spec.repeated]


def _inside(token: Token) -> Body | None:
    scope = token.top.subprocesses.get(token.id)
    return None if scope is None else _body(scope)


def _firings(holder: Token, watches: list[Element]) -> Firings:
    counts = {each.task_spec: each.internal_data.get("fired", 0) for each in holder.children} if watches else {}
    return tuple((each.bpmn_id, counts.get(each)) for each in watches if each.passive and counts.get(each) != 0)


def _variables(token: Token) -> dict[str, Any]:
    values = token.variables()
    if (call := token.workflow.call) is None:
        return values
    analysis, name = token.top.program.diagram.analysis, call.spec.name
    return _variables(call.host) | {analysis.variable_at(name, key): value for key, value in values.items()}
