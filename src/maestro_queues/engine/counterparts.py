"""For each spec of one program, the spec of another that can take over its live tokens."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from maestro_queues.diagram.changes import Rename
from maestro_queues.diagram.model import StandardLoop
from maestro_queues.engine.element import Element
from maestro_queues.engine.program import Program
from maestro_queues.engine.specs.gateways import EventGateway
from maestro_queues.engine.specs.loops import EachLoop, Loop
from maestro_queues.engine.specs.tasks import HandledTask, PersonTask
from maestro_queues.engine.specs.watches import Watch


class CannotMove(Exception):
    """Why an instance must stay on its version. It quotes nothing but the diagrams."""


class Counterparts:
    def __init__(self, old: Program, new: Program, rename: Rename) -> None:
        self.old, self.new, self.rename = old, new, rename
        self._specs: dict[Element, Element | str] = {}
        self._watches: dict[tuple[Element, ...], dict[Element, Element]] = {}
        ends = {(flow.source, flow.target): flow.id for flow in new.diagram.flows.values()}
        self.flows = {
            flow.id: found
            for flow in old.diagram.flows.values()
            if (found := ends.get((rename(flow.source), rename(flow.target))) or self._same_flow(flow.id, flow.target))
        }

    def of(self, spec: Element) -> Element:
        """For any spec but a watcher's. Raises CannotMove."""
        if spec not in self._specs:
            self._specs[spec] = self._find(spec)
        if isinstance(found := self._specs[spec], str):
            raise CannotMove(found)
        return found

    def of_watches(self, old: list[Element], new: list[Element]) -> dict[Element, Element]:
        """Those of one holder's watchers that still wait for the same event."""
        if (key := (*old, *new)) not in self._watches:
            by_event = {(each.bpmn_id, _waited_for(each)): each for each in new}
            found = ((each, by_event.get((self.rename(each.bpmn_id), _waited_for(each)))) for each in old)
            self._watches[key] = {each: same for each, same in found if same is not None}
        return self._watches[key]

    def name(self, spec_name: str) -> str:
        element, separator, role = spec_name.partition("#")
        return self.rename(element) + separator + self.flows.get(role, role)

    def _same_flow(self, flow: str, target: str) -> str | None:
        same = self.new.diagram.flows.get(self.rename(flow))
        return same.id if same is not None and same.target == self.rename(target) else None

    def _find(self, spec: Element) -> Element | str:
        element, node = spec.bpmn_id, self.new.diagram.nodes.get(self.rename(spec.bpmn_id))
        if node is None:
            return f"It is at '{element}', which the diagram no longer has. If that was renamed, map {element}=NEW."
        if node.scope != (spec.node.scope and self.rename(spec.node.scope)):
            return f"It is at '{element}', which has moved into or out of a subprocess."
        process = self.new.subprocess_specs[node.scope] if node.scope else self.new.spec
        other: Element | None = process.task_specs.get(self.name(spec.name))
        change = "loops differently" if other is None else next(_changes(spec, other), None)
        return other if other is not None and change is None else f"It is at '{element}', which now {change}."


def _changes(old: Element, new: Element) -> Iterator[str]:
    """Those that what a token has saved would not fit."""
    if _rounds(old) != _rounds(new):
        yield "loops differently"
    if _kind(old) != _kind(new):
        yield "is another kind of element"
    if _events(old) != _events(new):
        yield "waits for another event"
    if (old.undoable, old.keeps_keys, old.is_plain_holder) != (new.undoable, new.keeps_keys, new.is_plain_holder):
        yield "is retried or undone differently, so that the keys of its steps would change"
    if isinstance(old, EventGateway) and not new.watches:
        yield "waits for nothing"
    if isinstance(old, PersonTask) and isinstance(new, PersonTask):
        # The open task keeps what it asks. An answer that the diagram no longer knows would take a default flow.
        if new.options and (not old.options or set(old.options) - set(new.options)):
            yield "lacks an option that its open task offers"
        if unasked := sorted(new.fields.items() - old.fields.items()):
            yield f"needs the answer '{unasked[0][0]}', which its open task does not ask for"
    if isinstance(old, HandledTask) and _arguments(old) != _arguments(new):
        yield "takes other inputs than it has been given"


def _kind(spec: Element) -> tuple[Any, ...]:
    # A Python diagram makes classes as it loads.
    return [each.__name__ for each in type(spec).__mro__], spec.node.behaviour, spec.node.mark, spec.node.type


def _events(spec: Element) -> tuple[Any, ...]:
    """A timer keeps its time and a condition is read afresh, so their texts may change. A cycle's is saved."""
    node = spec.node
    events = (
        (each.kind, each.name, each.code, each.timer_kind, each.timer_kind == "cycle" and each.timer_text)
        for each in node.events
    )
    return node.interrupting, hasattr(spec, "address") and node.message_name, *events


def _waited_for(watch: Element) -> tuple[Any, ...]:
    assert isinstance(watch, Watch)
    return type(watch), type(watch.event).__name__, _events(watch.event)


def _rounds(spec: Element) -> tuple[Any, ...]:
    if isinstance(spec, EachLoop):
        return spec.sequential, spec.width, spec.counted, set(spec.private), set(spec.rows.gathered)
    return (spec.node.loop.maximum,) if isinstance(spec, Loop) and isinstance(spec.node.loop, StandardLoop) else ()


def _arguments(spec: Element) -> list[Any]:
    return [replace(row, line=0) for row in (*spec.node.inputs, *spec.node.context)]
