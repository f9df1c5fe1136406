"""A step that a retry or a postponement can reach again is declared idempotent or once."""

from collections.abc import Iterator

from maestro_queues.diagram.effects import RepeatPolicy, awaits_reply, declaration, declared_policy, repeat_policy
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.http import http_fields
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.python_scripts import NodeScript, scripts_of
from maestro_queues.diagram.replies import requests_before, sends_message
from maestro_queues.diagram.tries import tried_again_by_flow
from maestro_queues.expressions.values import to_text
from maestro_queues.lint.adds import target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.declared_handlers import DeclaredHandlers, UnreadableHandlers
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.repeats import Cause, find_repeats
from maestro_queues.lint.rule import Violation, at, rule

_AGAIN = RepeatPolicy.IDEMPOTENT
_CAUSES: dict[Cause, str] = {
    "postponement": "in a run that postpones its item, whose next delivery",
    "retry": "in a run that fails its item, whose retry",
    "subprocess": "in a subprocess that then fails, whose retry",
    "cycle": "in a loop or subprocess that then does not get through, and the flow back",
}


@rule("error", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram, use = case.diagram, case.use
    retries = use is not None and use.project.queue(use.name).max_retries > 0
    can_come_back = retries or any(node.mark == "postponed" or node.retry for node in diagram.nodes.values())
    if not (case.is_whole and (can_come_back or tried_again_by_flow(diagram))):
        return
    try:
        handlers = use.handlers if use else DeclaredHandlers()
    except UnreadableHandlers:
        return
    policies = {node.id: _policy(case, handlers, node) for node in diagram.nodes.values()}
    steps = [name for name, policy in policies.items() if policy is RepeatPolicy.UNDECLARED]
    always = {node.id for node in diagram.handler_steps if (options := handlers.find(node)) and options.always}
    repeats = find_repeats(Net(diagram), steps, always=always, retries=retries) if steps else []
    for step in sorted(set(steps) - {each.step for each in repeats}) if retries else ():
        # The search takes a step as a whole, but one that fails may have finished its pre-script.
        node = diagram.nodes[step]
        if (script := _undeclared_script(node)) and script.position == "pre-script" and node.is_task:
            yield at(
                node, f"'{node.label}' can fail after its pre-script, which a retry would reach again. {_cure(node)}"
            )
    for step, cause, run in repeats:
        node = diagram.nodes[step]
        message = f"'{node.label}' can finish {_CAUSES[cause]} would reach it again and fail there. {_cure(node)}"
        yield at(node, message, run, "error" if retries else "warning")
    yield from _unanswered_waits(diagram, policies, retries=retries)


def _unanswered_waits(diagram: Diagram, policies: dict[str, RepeatPolicy], *, retries: bool) -> Iterator[Violation]:
    """Those that may be for the reply to a step that runs once, where the runtime cannot tell."""
    for wait in diagram.having(Behaviour.AWAIT_MESSAGE):
        if not awaits_reply(wait) or declared_policy(wait):
            continue
        later = diagram.downstream([wait.id])
        requests = [diagram.nodes[name] for name in requests_before(diagram, wait)]
        comes_back = retries or any(diagram.nodes[name].mark == "postponed" for name in later)
        if comes_back and not any(sends_message(each) or policies[each.id] is not _AGAIN for each in requests):
            earlier = (node for node in diagram.nodes.values() if node.id not in later)
            if step := next((node for node in earlier if _runs_once(node, policies[node.id])), None):
                message = (
                    f"'{wait.label}' waits for a new message in each delivery of an item, but '{step.label}' takes "
                    f"effect only in the first. If the message answers that step, add {declaration(RepeatPolicy.ONCE)} "
                    'to the wait\'s uipath:context to use the first one again. Otherwise declare it "idempotent".'
                )
                yield at(wait, message, severity="warning")


def _runs_once(node: Node, policy: RepeatPolicy) -> bool:
    # An add that may run again does so because its queue skips it.
    return policy is RepeatPolicy.ONCE or (node.behaviour is Behaviour.ADD and not declared_policy(node))


def _policy(case: Case, handlers: DeclaredHandlers, node: Node) -> RepeatPolicy:
    """What cannot be seen, such as a handler when there is no project, is given the benefit of the doubt."""
    if _undeclared_script(node):
        return RepeatPolicy.UNDECLARED
    options = handlers.find(node)
    if node.behaviour is Behaviour.HANDLER and options is None:
        return _AGAIN
    if node.behaviour in (Behaviour.HANDLER, Behaviour.HTTP):
        method = case.fixed_text(node, to_text(http_fields(node).method))
        policy = repeat_policy(
            node,
            idempotent=options is not None and options.idempotent,
            once=options is not None and options.once,
            method="GET" if method == "" else method,
        )
    elif node.behaviour is Behaviour.ADD:
        queue = case.use.project.find_queue(target_queue(case, node) or "") if case.use else None
        policy = repeat_policy(node, unique_reference=queue is None or queue.unique_reference == "always")
    else:
        policy = repeat_policy(node)
    return policy


def _undeclared_script(node: Node) -> NodeScript | None:
    return next((each for each in scripts_of(node) if each.code.acts and not each.code.effect), None)


def _cure(node: Node) -> str:
    if script := _undeclared_script(node):
        return (
            f"Its {script.position} {script.code.acts}. Add the comment '# effect: once' to use its first result, "
            "or '# effect: idempotent' if it may run again."
        )
    if node.behaviour is Behaviour.HANDLER:
        return "Give its @handler once=True to use its first result, or idempotent=True if it may run again."
    once = declaration(RepeatPolicy.ONCE)
    return f'Add {once} to its uipath:context to use its first result, or "idempotent" if it may run again.'
