"""Which specs run an event with signals, escalations, conditions or several definitions."""

from typing import Any

from maestro_queues.diagram.events import as_single
from maestro_queues.diagram.model import Behaviour, EventDefinition, Node
from maestro_queues.engine.element import Element, Loading
from maestro_queues.engine.specs.events import MessageCatch, MessageThrow, TimerCatch
from maestro_queues.engine.specs.inner_events import ConditionCatch, EventThrow, MultipleCatch, Part, ThrownCatch


def build_event(node: Node, loading: Loading, watching: Loading) -> Element:
    """`watching` is for the scope in which it is waited for. That of an event subprocess's start is the one outside."""
    if node.behaviour is not Behaviour.CATCH_EVENT:
        throw = EventThrow(node, loading)
        messages = (as_single(node, each, Behaviour.SEND_MESSAGE) for each in node.events if each.kind == "message")
        throw.messages = [_spec(MessageThrow, each, loading, f"#event{n}") for n, each in enumerate(messages)]
        return throw
    if len(node.events) == 1:
        single: Element = _catch(node, node.events[0], loading, "")
        return single
    whole = MultipleCatch(node, loading)
    catches = (_catch(node, event, loading, f"#event{n}") for n, event in enumerate(node.events))
    whole.parts = [Part(catch, whole, watching, f"#part{n}") for n, catch in enumerate(catches)]
    return whole


def _catch(node: Node, event: EventDefinition, loading: Loading, role: str) -> Any:
    if event.kind == "timer":
        return _spec(TimerCatch, as_single(node, event, Behaviour.TIMER), loading, role)
    if loading.diagram.events.comes_from_outside(event):
        return _spec(MessageCatch, as_single(node, event, Behaviour.AWAIT_MESSAGE), loading, role)
    kind = ConditionCatch if event.kind == "conditional" else ThrownCatch
    return kind(as_single(node, event, Behaviour.CATCH_EVENT), loading, role)


def _spec(kind: type[Element], node: Node, loading: Loading, role: str) -> Element:
    if node.python is not None:
        from maestro_queues.engine.specs.python.choice import work_spec

        kind = work_spec(node, kind, is_round=False)
    return kind(node, loading, role)
