"""Where a run has been: the elements entered, the flows taken, and a note on each step that did not simply run."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NotRequired, Self, TypedDict

Note = Literal["skipped", "refused", "deferred", "reused"]

_PATH_KEPT = 1_000
# The rounds of a looped task share one step of the path, which shows the weightiest thing that any of them did.
_WEIGHT: dict[Note | None, int] = {None: 0, "skipped": 1, "reused": 2, "deferred": 3, "refused": 4}


class SavedTrail(TypedDict):
    path: list[str]
    flows: list[str]
    notes: NotRequired[dict[str, Note]]


@dataclass(slots=True)
class Trail:
    path: list[str] = field(default_factory=list)
    """Element ids in the order entered. A long run keeps each distinct step, then its latest ones."""
    flows: set[str] = field(default_factory=set)
    notes: dict[int, Note] = field(default_factory=dict)
    """By index in `path`."""

    @classmethod
    def load(cls, saved: SavedTrail) -> Self:
        notes = {int(index): note for index, note in saved.get("notes", {}).items()}
        return cls(list(saved["path"]), set(saved["flows"]), notes)

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls.load(json.loads(text))

    def save(self) -> SavedTrail:
        saved: SavedTrail = {"path": self.path.copy(), "flows": sorted(self.flows)}
        if self.notes:
            saved["notes"] = {str(index): note for index, note in self.notes.items()}
        return saved

    @property
    def not_skipped(self) -> list[str]:
        return [element for index, element in enumerate(self.path) if self.notes.get(index) != "skipped"]

    def has_reused(self, elements: Collection[str]) -> bool:
        return any(note == "reused" and self.path[index] in elements for index, note in self.notes.items())

    def note(self, element: str, note: Note) -> None:
        """Note the latest step at this element."""
        for index in reversed(range(len(self.path))):
            if self.path[index] == element:
                if _WEIGHT[note] > _WEIGHT[self.notes.get(index)]:
                    self.notes[index] = note
                return

    def enter(self, element: str, diagram_size: int) -> None:
        self.path.append(element)
        # Shortening costs the whole length, so the path may first grow well past what shortening can leave.
        if len(self.path) > _PATH_KEPT and len(self.path) > _PATH_KEPT + 200 + diagram_size * len(_WEIGHT):
            steps = list(zip(self.path, map(self.notes.get, range(len(self.path))), strict=True))
            steps[:-_PATH_KEPT] = dict.fromkeys(steps[:-_PATH_KEPT])
            self.path[:] = [each for each, _ in steps]
            self.notes = {index: note for index, (_, note) in enumerate(steps) if note is not None}
