"""What keeps signals, conditions, transactions and compensation from running as they are drawn."""

from collections.abc import Iterator

from maestro_queues.diagram.events import thrown_by
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node, Problem


def bad_events(diagram: Diagram) -> Iterator[Problem]:
    after_a_mark: set[str] = set()
    if diagram.compensation.handlers:
        after_a_mark = diagram.downstream(
            each for mark in diagram.having(Behaviour.MARK) for each in _next(diagram, mark)
        )
    for node in diagram.nodes.values():
        reason = _why_incomplete(node) or _why_not_cancelled(diagram, node) or _why_not_undone(diagram, node)
        if reason is None and node.id in after_a_mark and diagram.compensation.steps_of(node):
            reason = (
                "undoes steps after the mark, when the item's next delivery may be using them. Put it before the mark."
            )
        if reason is not None:
            yield Problem(element=node.id, line=node.line, message=f"'{node.label}' {reason}")


def _next(diagram: Diagram, mark: Node) -> Iterator[str]:
    return (flow.target for flow in diagram.outgoing(mark.id))


def _why_incomplete(node: Node) -> str | None:
    for event in node.events:
        if event.kind == "signal" and not event.name:
            return "names no signal. Choose one, so that its throw and its catch can find each other."
        if event.kind == "conditional" and not event.condition:
            return "has no condition. Write one, such as =vars.approved == true."
    return None


def _why_not_cancelled(diagram: Diagram, node: Node) -> str | None:
    if node.behaviour not in (Behaviour.CANCEL, Behaviour.CATCH_CANCEL):
        return None
    holder = diagram.nodes.get((node.scope if node.behaviour is Behaviour.CANCEL else node.attached_to) or "")
    if holder is None or holder.kind != "transaction":
        return "is a cancel event, which belongs directly in a transaction or on its border. Elsewhere, use an error."
    count = sum(each.behaviour is Behaviour.CATCH_CANCEL for each in diagram.boundaries(holder.id))
    if count != 1:
        return f"needs one way out of '{holder.label}', which has {count} cancel boundary events. Draw exactly one."
    return None


def _why_not_undone(diagram: Diagram, node: Node) -> str | None:
    compensation = diagram.compensation
    if node.behaviour is Behaviour.CATCH_COMPENSATION and (reason := _why_no_handler(diagram, node)):
        return reason
    if node.is_for_compensation and not node.triggered_by_event:
        if not compensation.is_handler(node):
            return "is for compensation, and undoes nothing. Associate a compensation boundary event with it."
        if diagram.incoming(node.id) or diagram.outgoing(node.id) or diagram.boundaries(node.id):
            return "is for compensation, so it can have no flows or boundary events. Draw those inside a subprocess."
    if node.behaviour is Behaviour.COMPENSATE and (named := node.events[0].activity) is not None:
        step, scope = diagram.nodes.get(named), compensation.scope_of(node)
        if step is None or step.scope not in (scope, node.scope) or not compensation.steps_of(node):
            return f"undoes '{named}', which is no step of its scope with a compensation handler. Name one, or none."
    if (handler := compensation.handler_around(node)) is not None:
        undoes = node.behaviour is Behaviour.COMPENSATE and not handler.triggered_by_event
        if node.behaviour in (Behaviour.MARK, Behaviour.CANCEL) or thrown_by(node) or undoes:
            return f"cannot be part of the compensation handler '{handler.label}'. Move it to after the undoing."
        if node.id in compensation.handlers:
            return f"is part of the compensation handler '{handler.label}', and so cannot itself be undone."
    return None


def _why_no_handler(diagram: Diagram, catch: Node) -> str | None:
    handler = diagram.compensation.handler_at(catch)
    if handler is None or (catch.attached_to and (diagram.outgoing(catch.id) or handler.scope != catch.scope)):
        return "needs an association, and no flow, to one activity of its scope that has isForCompensation set."
    step = diagram.nodes.get(catch.attached_to or handler.scope or "")
    if step is not None and step.behaviour is Behaviour.MARK:
        return "is on a mark, which cannot be undone. Delete it."
    if step is not None and diagram.compensation.handlers[step.id] is not handler:
        return f"is a second way to undo '{step.label}'. Keep one, and make it a subprocess if it has several steps."
    return None
