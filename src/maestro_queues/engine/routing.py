"""Where an error goes: outward from the step that failed, scope by scope, to the first handler that takes it.
If none does, or if the diagram jams, the result is a fault.

An error is *secondary* when the item's fate was settled before it: its step is in a failure net that an earlier error
or a refusal led to, or it ran past a refusal that nothing has read yet. The first cause then stays the item's failure.
"""

from collections.abc import Iterable
from typing import Any

from maestro_queues.diagram.model import Behaviour
from maestro_queues.engine.evaluation import round_number
from maestro_queues.engine.failures import Incident, error_object
from maestro_queues.engine.loop_keys import task_ends
from maestro_queues.engine.requests import Fault, Mark, RoutedError, StepError
from maestro_queues.engine.tokens import Caught, Token
from maestro_queues.engine.verdicts import as_refused, failed_mark
from maestro_queues.expressions.errors import EvaluationError


def route_error(failed: Token, raised: StepError) -> Fault | None:
    """Retry the step or start a handler. The result is the instance's fault when nothing catches the error."""
    element, error, first = failed.task_spec.bpmn_id, raised, _first_error(failed)
    settled = _is_settled_by_refusal(failed) or first is not None

    def record(*, named: bool = False) -> None:
        routed = RoutedError(
            element=element,
            occurrence=failed.occurrence,
            error=raised,
            named=named,
            secondary=settled,
            round=round_number(failed),
        )
        failed.top.errors.append(routed)

    token: Token | None = failed
    while token is not None:
        spec, scope = token.task_spec, token.workflow
        unhandled = spec.absorb(token, error, element)
        if unhandled is None:
            return None
        error = unhandled
        repeatable = error.repeatable and (first is None or first.repeatable)
        caught = Caught(error_object(error, element), spec.bpmn_id, repeatable, first and first.first_error)
        if (boundary := spec.catchers.find(error.code)) is not None:
            record(named=spec.catchers.get(raised.code) is boundary)
            carried = failed.carried if boundary.in_net else token.carried_within()
            # Spiff counts a task that raised as finished, so discarding it calls no hook.
            task_ends(token, completed=False)
            token.discard()
            scope.spawn(boundary, caught, carried)
            return None
        if token is failed and _cannot_change_the_outcome(failed, error):
            record()
            failed.complete()
            return None
        if spec.repeated:
            token = token.parent
        elif not (scope.interrupted or spec.beside_the_flow) and (net := scope.spec.catchers.find(error.code)):
            record(named=scope.spec.catchers.get(raised.code) is net)
            carried = failed.carried if net.in_net else scope.carried_within()
            scope.interrupt()
            scope.spawn(net, caught, carried)
            return None
        else:
            token = scope.host
    record()
    return Fault(kind="error", element=element, error=error, item_mark=_earlier_verdict(failed))


def incident_fault(token: Token, incident: Incident | EvaluationError) -> Fault:
    error = StepError(code=incident.code, message=str(incident), detail=incident.detail)
    return Fault(kind="incident", element=token.task_spec.bpmn_id, error=error, item_mark=_earlier_verdict(token))


def runaway_fault(element: str, limit: int, token: Token | None = None) -> Fault:
    message = (
        f"The instance took {limit:,} steps without waiting, and was stopped at '{element}'. "
        "Look there for a loop whose exit is never taken."
    )
    error = StepError(code="StepLimit", message=message)
    return Fault(kind="step_limit", element=element, error=error, item_mark=token and _earlier_verdict(token))


def deadlock_fault(live: Iterable[Token]) -> Fault:
    def waits_inside(token: Token) -> bool:
        return token.task_spec.node.kind == "intermediateCatchEvent" and "waits_for" in token.internal_data

    stuck = max(live, key=lambda token: (waits_inside(token), "arrived" in token.internal_data))
    element = stuck.task_spec.bpmn_id
    message = (
        f"The instance is stuck at '{element}', which waits for a branch that can no longer arrive. "
        "Join branches with the kind of gateway that split them."
    )
    if waits_inside(stuck):
        message = f"The instance is stuck at '{element}', and no step is left that could make its event happen."
    error = StepError(code="Deadlock", message=message)
    return Fault(kind="deadlock", element=element, error=error, item_mark=_earlier_verdict(stuck))


def _earlier_verdict(token: Token) -> Mark | None:
    """The mark that the item was already owed when this token could not go on."""
    fields: dict[str, Any]
    if (refusal := token.refusal) is not None and _is_settled_by_refusal(token):
        element, fields = refusal.element, as_refused(token, refusal)
    elif (caught := _first_error(token)) is not None:
        error = caught.first_error
        element, fields = error["element"], failed_mark(lambda name: None, error, error["element"])
    else:
        return None
    return Mark(id="", element=element, occurrence="", **fields)


def _only_reports(token: Token) -> bool:
    # An error end is drawn to replace or pass on the failure, which is no mishap.
    return token.task_spec.in_net and token.task_spec.node.behaviour is not Behaviour.THROW_ERROR


def _first_error(token: Token) -> Caught | None:
    return token.caught if _only_reports(token) else None


def _is_settled_by_refusal(token: Token) -> bool:
    return token.refusal is not None and (
        token.is_held_back or _only_reports(token) or token.task_spec.bpmn_id in token.top.always
    )


def _cannot_change_the_outcome(token: Token, error: StepError) -> bool:
    """A clean-up step, or a script that lacks what a skipped step would have given it. Its token goes on."""
    spec = token.task_spec
    if not spec.node.is_task or (spec.repeated and token.parent.task_spec.catchers.find(error.code)):
        return False
    return token.is_held_back or (token.refusal is not None and spec.bpmn_id in token.top.always)
