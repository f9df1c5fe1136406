"""Where an error goes: outward from the step that failed, scope by scope, to the first handler that takes it."""

from maestro_queues.engine.failures import error_object
from maestro_queues.engine.requests import Fault, StepError
from maestro_queues.engine.tokens import Caught, Token


def route_error(failed: Token, error: StepError) -> Fault | None:
    """Retry the step or start a handler. The result is the instance's fault when nothing catches the error."""
    element = failed.task_spec.bpmn_id
    token: Token | None = failed
    while token is not None:
        spec, scope = token.task_spec, token.workflow
        unhandled = spec.absorb(token, error, element)
        if unhandled is None:
            return None
        error = unhandled
        caught = Caught(error_object(error, element), spec.bpmn_id, error.repeatable)
        if (boundary := spec.catchers.find(error.code)) is not None:
            token.discard()
            scope.spawn(boundary, caught)
            return None
        if spec.repeated:
            token = token.parent
        elif not (scope.interrupted or spec.beside_the_flow) and (net := scope.spec.catchers.find(error.code)):
            scope.interrupt()
            scope.spawn(net, caught)
            return None
        else:
            token = scope.host
    return Fault(kind="error", element=element, error=error)
