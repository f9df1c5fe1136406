"""The finished steps that compensation can undo, in the order in which they finished.

A step with a compensation handler does not take its occurrence from the count of visits. It takes a *slot*: its rounds,
and the lowest number that no other unreversed run of it has. Undoing it frees the slot and raises its generation.
So work that is done again after an undo has a new key, and a later delivery finds it there whichever way it comes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

Key = tuple[str, str]
"""An element and its occurrence."""

_NO_VARIABLES: dict[str, Any] = {}


@dataclass(kw_only=True, slots=True)
class Finished:
    element: str
    occurrence: str
    number: int
    """Rises in the order of finishing, through all of an item's deliveries."""
    variables: dict[str, Any]
    """As the step left them."""
    lists: list[list[str]] = field(default_factory=list)
    """The lists being looped over, which are left out of those: each a variable, or a variable and its field."""
    rounds: list[list[Any]] = field(default_factory=list)
    """Those that it was in, innermost first: the loop's name for the element, the iterator, the key and the call."""
    within: list[list[str]] = field(default_factory=list)
    """The subprocesses around it that have a handler of their own."""
    owed: bool = False
    """Its undoing has been asked for. If this instance does not get to it, the next one does."""
    visit: str | None = None
    """The occurrence that it would have had without a handler. None if it finished in an earlier delivery."""
    hosts: list[int] = field(default_factory=list)
    """The tokens of the subprocesses around it."""
    taken_by: int = 0
    """The token that is undoing it, or is about to."""

    @property
    def key(self) -> Key:
        return self.element, self.occurrence

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}

    def for_another_instance(self) -> Finished:
        return replace(self, visit=None, hosts=[], taken_by=0)


class UndoLog:
    def __init__(self) -> None:
        self.steps: dict[Key, Finished] = {}
        self.changed: dict[Key, Finished | None] = {}
        """Since the host last asked. None is for a step that has been undone."""
        self._generations: dict[Key, int] = {}
        self._taken: set[Key] = set()
        self._by_visit: dict[Key, str] = {}
        self._holders: set[str] = set()
        self._saved: dict[Key, tuple[dict[str, Any] | None, dict[str, Any]]] = {}
        self._to_undo: dict[int, list[Key]] = {}
        self._count = 0

    def occurrence_for(self, element: str, visit: str, round_keys: list[str]) -> str:
        """Take a slot. Another try at the same visit takes the one that it had."""
        if (known := self._by_visit.get((element, visit))) is not None:
            return known
        slots = ("/".join((*round_keys, str(number))) for number in count())
        slot = next(each for each in slots if (element, each) not in self._taken)
        self._taken.add((element, slot))
        generation = self._generations.get((element, slot))
        return f"{slot}~{generation}" if generation else slot

    def hold(self, element: str, occurrence: str) -> None:
        self._taken.add((element, _slot(occurrence)))

    def release(self, element: str, occurrence: str) -> None:
        """The step did not finish."""
        known = self.steps.get((element, occurrence))
        if known is None or known.visit is None:
            self._taken.discard((element, _slot(occurrence)))

    def finish(self, step: Finished) -> None:
        """One that had finished before keeps its place in the order."""
        earlier = self.steps.get(step.key)
        step.number, step.taken_by = (earlier.number, earlier.taken_by) if earlier else (self._count + 1, 0)
        self._add(step)
        self.changed[step.key] = step

    def next_taken_by(self, token: int) -> Finished | None:
        """The latest of the steps that a token has yet to undo."""
        if (keys := self._to_undo.get(token)) is None:
            keys = self._to_undo[token] = [key for key, step in self.steps.items() if step.taken_by == token]
        while keys and (keys[-1] not in self.steps or self.steps[keys[-1]].taken_by != token):
            keys.pop()
        if keys:
            return self.steps[keys[-1]]
        del self._to_undo[token]
        return None

    def undone(self, step: Finished) -> None:
        """With it go the steps inside it, whether or not its handler undid each."""
        for each in (step, *(self.inside(step) if step.element in self._holders else ())):
            del self.steps[each.key]
            self._by_visit.pop((each.element, each.visit or ""), None)
            self._taken.discard((each.element, _slot(each.occurrence)))
            self._count_undone(*each.key)
            self.changed[each.key] = None

    def inside(self, step: Finished) -> list[Finished]:
        return [each for each in self.steps.values() if list(step.key) in each.within]

    def inherit(self, finished: Iterable[Finished], undone: Iterable[Key]) -> None:
        """What the host has kept, from this instance or from the item's earlier deliveries."""
        for step in sorted(finished, key=lambda step: step.number):
            self._add(step)
        for key in undone:
            self._count_undone(*key)

    def save(self) -> dict[str, Any]:
        generations = [[*key, generation] for key, generation in self._generations.items()]
        return {"steps": list(self._saved_steps()), "generations": generations}

    def load(self, saved: dict[str, Any]) -> None:
        self._generations = {(element, slot): generation for element, slot, generation in saved["generations"]}
        variables: dict[str, Any] = {}
        for step in saved["steps"]:
            values = step | {"variables": variables | step["variables"]}
            variables = values["variables"]
            for name in values.pop("unset"):
                del variables[name]
            self._add(Finished(**values))

    def _saved_steps(self) -> Iterator[dict[str, Any]]:
        """Each with only the variables that differ from those of the step before it."""
        before = _NO_VARIABLES
        for key, step in self.steps.items():
            now, (base, saved) = step.variables, self._saved.get(key, (None, {}))
            # Every checkpoint saves every step, so a long loop must not work them all out each time.
            if base is not before or saved["taken_by"] != step.taken_by:
                differing = {k: value for k, value in now.items() if k not in before or not _is_same(before[k], value)}
                saved = step.as_json() | {"variables": differing, "unset": [k for k in before if k not in now]}
                self._saved[key] = before, saved
            yield saved
            before = now

    def _add(self, step: Finished) -> None:
        self.steps[step.key] = step
        self._saved.pop(step.key, None)
        self._count = max(self._count, step.number)
        self._holders.update(element for element, _ in step.within)
        if step.visit is not None:
            self.hold(*step.key)
            self._by_visit[step.element, step.visit] = step.occurrence

    def _count_undone(self, element: str, occurrence: str) -> None:
        slot, _, generation = occurrence.partition("~")
        self._generations[element, slot] = max(self._generations.get((element, slot), 0), int(generation or 0) + 1)


def _slot(occurrence: str) -> str:
    return occurrence.partition("~")[0]


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and one == other)
