"""The one classification of nodes. The validator and the engine both read it, so they agree on what a mark is."""

import re
from dataclasses import replace

from maestro_queues.diagram.events import is_parallel
from maestro_queues.diagram.model import TASKS, Behaviour, MarkKind, Node

MARK_NAMES: dict[str, MarkKind] = {"setsuccessful": "successful", "setfailed": "failed", "postpone": "postponed"}

BUILT_IN_TYPES = {
    "Orchestrator.CreateQueueItem": Behaviour.ADD,
    "Orchestrator.CreateAndWaitForQueueItem": Behaviour.ADD,
    "Orchestrator.BulkAddQueueItems": Behaviour.ADD,
    "Orchestrator.SetTransactionStatus": Behaviour.MARK,
    "Orchestrator.PostponeTransactionItem": Behaviour.MARK,
    "Orchestrator.SetTransactionProgress": Behaviour.PROGRESS,
    "Actions.HITL": Behaviour.HUMAN,
    "Intsvc.HttpExecution": Behaviour.HTTP,
    "Intsvc.UnifiedHttpRequest": Behaviour.HTTP,
    "Maestro.SendMessageEvent": Behaviour.SEND_MESSAGE,
    "Maestro.ReceiveMessageEvent": Behaviour.AWAIT_MESSAGE,
    "Intsvc.WaitForEvent": Behaviour.AWAIT_MESSAGE,
    "Intsvc.EventTrigger": Behaviour.AWAIT_MESSAGE,
}

_BY_KIND = {
    "exclusiveGateway": Behaviour.EXCLUSIVE,
    "parallelGateway": Behaviour.PARALLEL,
    "inclusiveGateway": Behaviour.INCLUSIVE,
    "eventBasedGateway": Behaviour.EVENT_GATEWAY,
}
_BARE_TASKS = {"userTask": Behaviour.HUMAN, "manualTask": Behaviour.PASS, "receiveTask": Behaviour.AWAIT_MESSAGE}
_WAITS: dict[str | None, Behaviour] = {
    "message": Behaviour.AWAIT_MESSAGE,
    "timer": Behaviour.TIMER,
    "signal": Behaviour.CATCH_EVENT,
    "conditional": Behaviour.CATCH_EVENT,
}
_THROWS: dict[str | None, Behaviour] = {
    "message": Behaviour.SEND_MESSAGE,
    "signal": Behaviour.THROW_EVENT,
    "escalation": Behaviour.THROW_EVENT,
}
_TRIGGERS = _WAITS | {
    "escalation": Behaviour.CATCH_EVENT,
    "error": Behaviour.CATCH_ERROR,
    "compensate": Behaviour.CATCH_COMPENSATION,
    "cancel": Behaviour.CATCH_CANCEL,
}
_EVENTS: dict[str, dict[str | None, Behaviour]] = {
    "startEvent": dict.fromkeys((None, "message", "timer", "signal"), Behaviour.START),
    "intermediateCatchEvent": {None: Behaviour.PASS, **_WAITS, "link": Behaviour.LINK_CATCH},
    "intermediateThrowEvent": {
        None: Behaviour.PASS,
        **_THROWS,
        "link": Behaviour.LINK_THROW,
        "compensate": Behaviour.COMPENSATE,
    },
    "endEvent": {
        None: Behaviour.END,
        **_THROWS,
        "compensate": Behaviour.COMPENSATE,
        "cancel": Behaviour.CANCEL,
        "error": Behaviour.THROW_ERROR,
        "terminate": Behaviour.TERMINATE,
    },
}


def plain_name(text: str) -> str:
    """Without case, separators and a trailing number: `Set Failed (2)` gives `setfailed`."""
    return re.sub(r"[\W_]+", "", text.casefold()).rstrip("0123456789")


def is_named(node: Node, name: str) -> bool:
    """Whether the node's id or name is `name`, however it is spelt."""
    return plain_name(name) in (plain_name(node.own_id), plain_name(node.name))


def named_marks(node: Node) -> set[MarkKind]:
    """The marks that the id and the name spell. Two mean that they contradict each other."""
    return {MARK_NAMES[name] for name in (plain_name(node.own_id), plain_name(node.name)) if name in MARK_NAMES}


def classify(node: Node, *, in_event_subprocess: bool) -> tuple[Behaviour, MarkKind | None]:
    if node.kind in TASKS:
        behaviour = _task(node)
        return behaviour, _outcome(node) if behaviour is Behaviour.MARK else None
    if node.kind in ("subProcess", "transaction"):
        return Behaviour.EVENT_SUBPROCESS if node.triggered_by_event else Behaviour.SUBPROCESS, None
    if node.kind in _BY_KIND:
        return _BY_KIND[node.kind], None
    return _event(node, in_event_subprocess), None


def _task(node: Node) -> Behaviour:
    if not node.is_bare:
        return BUILT_IN_TYPES.get(node.type or "", Behaviour.HANDLER)
    if node.kind == "scriptTask":
        return Behaviour.SCRIPT
    if node.kind == "serviceTask" and (marks := named_marks(node)):
        return Behaviour.MARK if len(marks) == 1 else Behaviour.UNSUPPORTED
    if node.kind in ("serviceTask", "sendTask") and is_named(node, "bulk_add"):
        return Behaviour.ADD
    if node.kind == "callActivity" and node.attributes.get("calledElement"):
        return Behaviour.HANDLER
    if node.python is not None and (node.kind == "manualTask" or (node.kind == "sendTask" and node.event)):
        return Behaviour.HUMAN if node.kind == "manualTask" else Behaviour.SEND_MESSAGE
    if node.kind in _BARE_TASKS:
        return _BARE_TASKS[node.kind]
    if node.wrapper and (node.type == "BPMN.Variables" or (node.wrapper.tag == "mapping" and node.outputs)):
        return Behaviour.ASSIGN
    return Behaviour.HANDLER


def _outcome(node: Node) -> MarkKind | None:
    if node.is_bare:
        return named_marks(node).pop()
    if node.type == "Orchestrator.PostponeTransactionItem":
        return "postponed"
    statuses: dict[str, MarkKind] = {"successful": "successful", "failed": "failed"}
    return statuses.get(str(node.argument("Status")).strip().casefold())


def _event(node: Node, in_event_subprocess: bool) -> Behaviour:
    if len(node.events) > 1:
        return _multiple(node, {_event(replace(node, events=(each,)), in_event_subprocess) for each in node.events})
    trigger = node.event.kind if node.event else None
    # Designer exports often leave out the definition of an event whose type already says it is a message.
    if trigger is None and BUILT_IN_TYPES.get(node.type or "") in (Behaviour.SEND_MESSAGE, Behaviour.AWAIT_MESSAGE):
        trigger = "message"
    if node.kind == "boundaryEvent" or (node.kind == "startEvent" and in_event_subprocess):
        return _TRIGGERS.get(trigger or "", Behaviour.UNSUPPORTED)
    return _EVENTS.get(node.kind, {}).get(trigger, Behaviour.UNSUPPORTED)


def _multiple(node: Node, singly: set[Behaviour]) -> Behaviour:
    needs_all = is_parallel(node)
    if singly <= set(_WAITS.values()) or (singly == {Behaviour.START} and needs_all and node.scope is None):
        return Behaviour.CATCH_EVENT
    if singly <= set(_THROWS.values()):
        return Behaviour.SEND_MESSAGE if Behaviour.SEND_MESSAGE in singly else Behaviour.THROW_EVENT
    return (
        singly.pop()
        if singly in ({Behaviour.START}, {Behaviour.CATCH_ERROR}) and not needs_all
        else Behaviour.UNSUPPORTED
    )
