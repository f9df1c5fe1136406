"""A flow back to a loop that did not get through is another try at the same elements, some of them done.

So such a loop gives its visit back, and the next one has the same keys. Its visits are counted outside the plain
subprocesses around it, and one of those that does not get through gives back the visits of the loops that it ran.
"""

from maestro_queues.engine.tokens import Token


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


def _got_through(token: Token) -> bool:
    inner, refusal = token.top.subprocesses.get(token.id), token.refusal
    if inner is not None and inner.interrupted:
        return False
    if refusal is None:
        return True
    diagram = token.top.program.diagram
    return token.task_spec.node not in (diagram.nodes[refusal.element], *diagram.ancestors(refusal.element))
