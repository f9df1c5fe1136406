"""A flow back to a loop that did not get through is another try at the same elements, some of them done.

So such a loop gives its visit back, and the next one has the same keys. Its visits are counted outside the plain
subprocesses around it, and one of those that does not get through gives back the visits of the loops that it ran.

So does a task that did not finish. Otherwise the next delivery, whose first visit it would be, would not find the
record of the try that did. And so does a subprocess, whose next try must find the steps that finished inside it.
"""

from maestro_queues.diagram.graph import reachable
from maestro_queues.diagram.model import Behaviour, MultiInstance
from maestro_queues.engine.tokens import Token

_FINISH_LAST = (Behaviour.HANDLER, Behaviour.HTTP, Behaviour.HUMAN, Behaviour.SUBPROCESS)
"""Unlike an add that waits, which has finished by the time that it can fail."""


def loop_begins(token: Token) -> None:
    scope, name = token.workflow, token.task_spec.name
    anchor = scope.anchor
    token.occurrence, count = anchor.visit(name), anchor.visits[name]
    while scope is not anchor and (host := scope.host) is not None:
        for holder in (host, host.parent) if host.task_spec.repeated else (host,):
            loops = holder.internal_data.setdefault("loops", {})
            loops[name] = [loops.get(name, [count - 1])[0], count]
        scope = host.workflow


def holder_ends(token: Token, *, completed: bool) -> None:
    """For a token that keeps keys, or has run loops that do."""
    if token.top.keys_by_position or (completed and _got_through(token)):
        return
    if token.task_spec.keeps_keys:
        token.workflow.forget_visit(token)
    visits = token.workflow.anchor.visits
    for name, (first, last) in token.internal_data.get("loops", {}).items():
        # Unless another token has come to the loop since.
        if visits[name] <= last:
            visits[name] = min(visits[name], first)


def task_ends(token: Token, *, completed: bool) -> None:
    node = token.task_spec.node
    if node.loop or node.behaviour not in _FINISH_LAST or token.top.keys_by_position:
        return
    if not (completed and _got_through(token)) and not _success_comes_round(token):
        token.workflow.forget_visit(token)


def is_in_numbered_round(token: Token) -> bool:
    """Whether only a number tells this visit from the next. Within a round over a list, the element does."""
    holder: Token | None = token
    while holder is not None:
        if loop := holder.task_spec.node.loop:
            return not (isinstance(loop, MultiInstance) and loop.collection)
        if _success_comes_round(holder):
            return True
        holder = holder.workflow.host
    return False


def _success_comes_round(token: Token) -> bool:
    """In such a cycle the next visit may be other work, such as the next line of an invoice."""
    diagram, specs, task = token.top.program.diagram, token.workflow.spec.task_specs, token.task_spec.bpmn_id

    def following(element: str) -> set[str]:
        closed = specs[element].closed_to_success(token) if element in specs else set()
        return {node.id for node in diagram.leads_to(element)} - closed

    onward = {node.id for node in diagram.leads_to(task) if node.attached_to != task}
    return task in reachable(onward & following(task), following)


def _got_through(token: Token) -> bool:
    inner, refusal = token.top.subprocesses.get(token.id), token.refusal
    if inner is not None and inner.interrupted:
        return False
    if refusal is None:
        return True
    diagram = token.top.program.diagram
    return token.task_spec.node not in (diagram.nodes[refusal.element], *diagram.ancestors(refusal.element))
