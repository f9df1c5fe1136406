"""What is laid over a diagram: one run, or the counts of many."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from maestro_queues.diagram.graph import Diagram

State = Literal["failed", "waiting", "running", "taken", "skipped", "untouched", ""]


@dataclass(frozen=True, kw_only=True)
class Count:
    """A number shown on an element."""

    number: int
    kind: Literal["passed", "running", "waiting", "failed"]


@dataclass(frozen=True, kw_only=True)
class Overlay:
    """Everything is by element id. Ids that the diagram lacks are ignored."""

    path: Sequence[str] = ()
    """The elements entered. With a path, whatever is not on it fades."""
    flows: Collection[str] = ()
    taken: Mapping[str, str] = field(default_factory=dict)
    """A note for some of the elements on the path."""
    skipped: Collection[str] = ()
    """Those on the path that the token only ever passed."""
    running: Mapping[str, str] = field(default_factory=dict)
    """This and the next two hold a note for each element, which may be empty."""
    waiting: Mapping[str, str] = field(default_factory=dict)
    failed: Mapping[str, str] = field(default_factory=dict)
    counts: Mapping[str, Sequence[Count]] = field(default_factory=dict)


class Highlights:
    """An overlay, as it applies to one diagram."""

    def __init__(self, diagram: Diagram, overlay: Overlay, shown: Collection[str]) -> None:
        self._overlay = overlay
        self._states: dict[str, State] = dict.fromkeys((*overlay.path, *overlay.flows), "taken")
        self._states.update(dict.fromkeys(overlay.skipped, "skipped"))
        self._notes = dict(overlay.taken)
        levels: tuple[tuple[State, Mapping[str, str]], ...] = (
            ("running", overlay.running),
            ("waiting", overlay.waiting),
            ("failed", overlay.failed),
        )
        for state, notes in levels:
            for element, note in notes.items():
                self._states[element], self._notes[element] = state, note
                # What happens inside a collapsed subprocess shows on its box.
                for ancestor in diagram.ancestors(element) if element in diagram.nodes else ():
                    if element not in shown and ancestor.id in shown:
                        self._states[ancestor.id], self._notes[ancestor.id] = state, note
                        break

    def state(self, element: str) -> State:
        return self._states.get(element, "untouched" if self._overlay.path else "")

    def note(self, element: str) -> str:
        return self._notes.get(element, "")

    def counts(self, element: str) -> list[Count]:
        return [count for count in self._overlay.counts.get(element, ()) if count.number]

    def concerns(self, element: str) -> bool:
        return element in self._states or bool(self.counts(element))
