"""What keeps a diagram from running. The engine refuses these at load, and the validator reports the same ones."""

from collections.abc import Iterator
from dataclasses import replace

from maestro_queues.diagram.behaviour import named_marks
from maestro_queues.diagram.effects import why_misdeclared
from maestro_queues.diagram.event_obstacles import bad_events
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import EVENTS, Behaviour, MultiInstance, Node, Problem, StandardLoop, qualified
from maestro_queues.diagram.python_scripts import why_not_runnable
from maestro_queues.diagram.timers import parse_timer, retry_schedule
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.python_text import PythonText, is_expression
from maestro_queues.times import BadTime


def problems(diagram: Diagram) -> list[Problem]:
    """All of them, by line. Expressions are not looked into."""
    checks = (unsupported, dangling_references, bad_connections, bad_starts, bad_timers, bad_effects)
    found = [*diagram.duplicates, *diagram.bad_calls, *(problem for check in checks for problem in check(diagram))]
    return sorted([*found, *diagram.bad_decisions, *_unknown(diagram)], key=lambda problem: problem.line)


def _unknown(diagram: Diagram) -> Iterator[Problem]:
    for call, process in () if diagram.is_stored else ((None, diagram), *diagram.called.items()):
        yield from (replace(each, element=qualified(call, each.element)) for each in process.unknown)


def unsupported(diagram: Diagram) -> list[Problem]:
    """The elements that BPMN has and the engine does not run."""
    found = [_at(node, reason) for node in diagram.nodes.values() if (reason := _why_unsupported(node))]
    return [*diagram.rival_processes, *found, *_unshared_declarations(diagram)]


def _unshared_declarations(diagram: Diagram) -> Iterator[Problem]:
    """In a Python diagram a called process works on its caller's data, so nothing would apply these."""
    for call, process in diagram.called.items() if diagram.language == "python" else ():
        own = [each.name for each in process.variables.values() if each.default or each.id != each.name]
        if names := [*own, *(each for each in process.bindings if each not in diagram.bindings)]:
            node = diagram.nodes[call]
            yield _at(
                node,
                f"'{node.label}' calls a process that declares '{names[0]}'. In a Python diagram, a called process can "
                "have no binding, default or variable id of its own. Set the value in a script, or pass it in.",
            )


def _why_unsupported(node: Node) -> str | None:
    subject = f"The {node.kind} '{node.label}'"
    if node.behaviour is Behaviour.UNSUPPORTED:
        if node.kind == "serviceTask" and len(named_marks(node)) > 1:
            return f"{subject} has the id '{node.id}', which is another mark. Make the id and the name agree."
        if node.kind not in EVENTS:
            return f"{subject} cannot run: {node.kind} is not supported. Use a task, a plain subprocess or a gateway."
        if not node.events:
            return (
                f"{subject} waits for nothing. Give it a message or timer definition, or an error if it is a handler."
            )
        kinds = " and ".join(event.kind for event in node.events)
        return f"{subject} cannot run: a {kinds} event is not supported here. Use a message, a timer or a signal."
    if node.attributes.get("instantiate") == "true" or node.attributes.get("eventGatewayType") == "Parallel":
        return f"{subject} cannot start an instance. Begin with a start event, and draw a flow to it."
    if node.python is not None and (reason := why_not_runnable(node)):
        return f"{subject} {reason}"
    is_other = node.behaviour is Behaviour.SCRIPT and not isinstance(node.script, PythonText)
    if is_other and (written := (node.script_format or "js").lower().split("/")[-1]) not in _JAVASCRIPT:
        cure = 'Set language = "python" to run it' if "python" in written else "Scripts must be JavaScript"
        return f"{subject} is written in {node.script_format}. {cure}; or use a Python handler."
    if isinstance(node.loop, MultiInstance) and not (node.loop.collection or node.loop.cardinality):
        return f"{subject} is multi-instance over nothing. Give it an inputCollection or a loopCardinality."
    if isinstance(node.loop, StandardLoop) and not (node.loop.condition or node.loop.maximum):
        return f"{subject} loops for ever. Give it a loopCondition or a loopMaximum."
    if isinstance(node.loop, StandardLoop) and not _is_count(node.loop.maximum or "1"):
        return f"{subject} has the loopMaximum '{node.loop.maximum}'. Write a whole number."
    if node.loop and node.behaviour is Behaviour.EVENT_SUBPROCESS:
        return f"{subject} is an event subprocess, which cannot loop. Put the loop inside it."
    return None


_JAVASCRIPT = ("javascript", "js", "ecmascript")


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 10


def dangling_references(diagram: Diagram) -> Iterator[Problem]:
    for flow in diagram.flows.values():
        for attribute, end in (("sourceRef", flow.source), ("targetRef", flow.target)):
            if end not in diagram.nodes:
                message = f"The {attribute} of the flow '{flow.id}' is '{end}', and there is no such node."
                cure = did_you_mean(end, list(diagram.nodes)[:200]) or " Connect the flow, or delete it."
                yield Problem(element=flow.id, line=flow.line, message=message + cure)
    for node in diagram.nodes.values():
        if node.kind == "boundaryEvent" and node.attached_to not in diagram.nodes:
            yield _at(
                node, f"'{node.label}' is attached to '{node.attached_to or ''}', which does not exist. Attach it."
            )
        if node.default and node.default not in (flow.id for flow in diagram.outgoing(node.id)):
            yield _at(node, f"The default of '{node.label}' is '{node.default}'. Name one of the flows that leave it.")
        if node.behaviour is Behaviour.LINK_THROW and (count := len(diagram.link_targets(node.id))) != 1:
            yield _at(
                node, f"The link '{node.label}' has {count} catch events of its name in its scope. Draw just one."
            )
        refs = [event.ref for event in node.events if event.kind == "error"]
        for ref in (*refs, *(node.retry.refs if node.retry else ()), *(row.ref for row in node.error_mappings)):
            if ref and ref not in diagram.errors:
                cure = did_you_mean(ref, diagram.errors) or " Declare it as a bpmn:error, with an errorCode."
                yield _at(node, f"'{node.label}' refers to the error '{ref}', which is not declared.{cure}")
        for event in node.events:
            if event.kind == "message" and event.ref and event.ref not in diagram.messages:
                cure = did_you_mean(event.ref, diagram.messages) or " Declare it as a bpmn:message."
                yield _at(node, f"'{node.label}' refers to the message '{event.ref}', which is not declared.{cure}")


def bad_connections(diagram: Diagram) -> Iterator[Problem]:
    """Flows and attachments between elements that exist, but that BPMN does not let meet."""
    yield from bad_events(diagram)
    for source in diagram.nodes.values():
        for flow in diagram.outgoing(source.id):
            if reason := _why_not_connected(source, diagram.nodes[flow.target]):
                yield Problem(element=flow.id, line=flow.line, message=f"The flow '{flow.id}' {reason}")
        host = diagram.nodes.get(source.attached_to or "")
        if host and (not host.is_activity or host.triggered_by_event or host.scope != source.scope):
            cure = "Attach it to a task or a plain subprocess in its own scope."
            yield _at(source, f"'{source.label}' cannot be attached to '{host.label}'. {cure}")


def _why_not_connected(source: Node, target: Node) -> str | None:
    if source.scope != target.scope:
        return "crosses the border of a subprocess. Connect it to the subprocess itself."
    if source.kind == "endEvent" or source.behaviour in (Behaviour.EVENT_SUBPROCESS, Behaviour.LINK_THROW):
        return f"leaves '{source.label}', which can have no outgoing flow. Delete it."
    if target.kind in ("startEvent", "boundaryEvent") or target.triggered_by_event:
        return f"enters '{target.label}', which can have no incoming flow. Lead it to the next step instead."
    waits = target.kind == "intermediateCatchEvent" or target.behaviour is Behaviour.AWAIT_MESSAGE
    if source.behaviour is Behaviour.EVENT_GATEWAY and not waits:
        return f"leads from an event-based gateway to '{target.label}'. Lead it to a timer or a message."
    return None


def bad_starts(diagram: Diagram) -> Iterator[Problem]:
    if not diagram.starts():
        yield Problem(
            element=diagram.process_id, line=diagram.line, message="The process has no start event. Draw one."
        )
    for node in diagram.having(Behaviour.SUBPROCESS, Behaviour.EVENT_SUBPROCESS):
        count = len(diagram.starts(node.id))
        # An empty subprocess is a placeholder, and a token passes straight through it.
        if count != 1 and (diagram.children(node.id) or node.triggered_by_event):
            yield _at(node, f"The subprocess '{node.label}' has {count} start events. Draw exactly one.")


def bad_timers(diagram: Diagram) -> Iterator[Problem]:
    for node in diagram.nodes.values():
        try:
            for event in node.events:
                if event.kind == "timer" and not is_expression(event.timer_text or ""):
                    parse_timer(event.timer_kind, event.timer_text)
            if node.retry:
                retry_schedule(node.retry)
        except BadTime as error:
            yield _at(node, f"'{node.label}': {error}")


def bad_effects(diagram: Diagram) -> Iterator[Problem]:
    return (_at(node, reason) for node in diagram.nodes.values() if (reason := why_misdeclared(node)))


def _at(node: Node, message: str) -> Problem:
    return Problem(element=node.id, line=node.line, message=message)
