"""The finished steps that compensation can undo, in the order in which they finished.

A step with a compensation handler does not take its occurrence from the count of visits. It takes a *slot*: its rounds,
and the lowest number that no other unreversed run of it has. Undoing it frees the slot and raises its generation.
So work that is done again after an undo has a new key, and a later delivery finds it there whichever way it comes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from maestro_queues.engine.patches import TrackedDict

Key = tuple[str, str]
"""An element and its occurrence."""

_Place = tuple[str | int, ...]
"""Somewhere that a step finished: under a token, within a subprocess, or in some rounds of an earlier delivery."""


@dataclass(kw_only=True, slots=True)
class Finished:
    element: str
    occurrence: str
    number: int
    """Rises in the order of finishing, through all of an item's deliveries."""
    variables: dict[str, Any]
    """As the step left them."""
    shared: list[str] = field(default_factory=list)
    """In a host's record: where it keeps the large variables, which it leaves out of those."""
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
        self._taken: set[Key] = set()
        self._by_visit: dict[Key, str] = {}
        self._by_place: defaultdict[_Place, set[Key]] = defaultdict(set)
        self._lowest_free: dict[Key, int] = {}
        """By element and rounds: no slot with a lower number is free."""
        self._unsaved: dict[Key, None] = {}
        self._saved = {"steps": TrackedDict(), "variables": TrackedDict(), "generations": TrackedDict()}
        self._to_undo: dict[int, list[Key]] = {}
        self._count = 0

    def occurrence_for(self, element: str, visit: str, round_keys: list[str]) -> str:
        """Take a slot. Another try at the same visit takes the one that it had."""
        if (known := self._by_visit.get((element, visit))) is not None:
            return known
        rounds = "/".join(round_keys)
        number = self._lowest_free.get((element, rounds), 0)
        while (element, slot := "/".join((*round_keys, str(number)))) in self._taken:
            number += 1
        if number:
            self._lowest_free[element, rounds] = number
        self._taken.add((element, slot))
        generation = self._saved["generations"].get(_name(element, slot))
        return f"{slot}~{generation}" if generation else slot

    def hold(self, element: str, occurrence: str) -> None:
        self._taken.add((element, _slot(occurrence)))

    def release(self, element: str, occurrence: str) -> None:
        """The step did not finish."""
        known = self.steps.get((element, occurrence))
        if known is None or known.visit is None:
            self._free(element, occurrence)

    def finish(self, step: Finished) -> None:
        """One that had finished before keeps its place in the order."""
        earlier = self.steps.get(step.key)
        step.number, step.taken_by = (earlier.number, earlier.taken_by) if earlier else (self._count + 1, 0)
        self._add(step)
        self.changed[step.key] = step

    def owe(self, step: Finished, token: int) -> None:
        """The token is to undo the step."""
        step.owed, step.taken_by = True, token
        self.changed[step.key], self._unsaved[step.key] = step, None
        self._by_place["taken by", token].add(step.key)

    def next_taken_by(self, token: int) -> Finished | None:
        """The latest of the steps that a token has yet to undo."""
        if (keys := self._to_undo.get(token)) is None:
            keys = self._to_undo[token] = [step.key for step in self._at("taken by", token)]
        while keys and (keys[-1] not in self.steps or self.steps[keys[-1]].taken_by != token):
            keys.pop()
        if keys:
            return self.steps[keys[-1]]
        del self._to_undo[token]
        return None

    def undone(self, step: Finished) -> None:
        """With it go the steps inside it, whether or not its handler undid each."""
        for each in (step, *self.inside(step)):
            del self.steps[each.key]
            self._by_visit.pop((each.element, each.visit or ""), None)
            self._free(*each.key)
            self._count_undone(*each.key)
            self.changed[each.key] = self._unsaved[each.key] = None

    def inside(self, step: Finished) -> list[Finished]:
        return self._at("within", *step.key)

    def in_scope(self, host: int, rounds: list[str]) -> list[Finished]:
        """Those that finished under this token or, in an earlier delivery, in these rounds (outermost first)."""
        return sorted(self._at("under", host) + self._at("rounds", *rounds), key=lambda step: step.number)

    def inherit(self, finished: Iterable[Finished], undone: Iterable[Key]) -> None:
        """What the host has kept, from this instance or from the item's earlier deliveries."""
        for step in sorted(finished, key=lambda step: step.number):
            self._add(step)
        for key in undone:
            self._count_undone(*key)

    def last_undone(self) -> Iterator[Key]:
        """In each slot, for `inherit`."""
        for name, generation in self._saved["generations"].items():
            element, _, slot = name.partition("\n")
            yield element, f"{slot}~{generation - 1}"

    def save(self) -> dict[str, Any]:
        """The same dicts each time, brought up to date."""
        for key in self._unsaved:
            if (step := self.steps.get(key)) is None:
                self._saved["steps"].remove(_name(*key))
            else:
                self._saved["steps"].put(_name(*key), self._saved_step(step))
        self._unsaved = {}
        return self._saved

    def load(self, saved: dict[str, Any]) -> None:
        self._saved = {part: TrackedDict(entries) for part, entries in saved.items()}
        for each in sorted(saved["steps"].values(), key=lambda step: step["number"]):
            values = each | {"variables": saved["variables"][each["element"]] | each["variables"]}
            for name in values.pop("unset"):
                del values["variables"][name]
            self._add(Finished(**values))
        self._unsaved = {}

    def _saved_step(self, step: Finished) -> dict[str, Any]:
        """With only the variables that differ from those that the element's first run left."""
        if step.element not in self._saved["variables"]:
            self._saved["variables"].put(step.element, step.variables)
        first, now = self._saved["variables"][step.element], step.variables
        differing = {
            name: value for name, value in now.items() if name not in first or not _is_same(first[name], value)
        }
        return step.as_json() | {"variables": differing, "unset": [name for name in first if name not in now]}

    def _add(self, step: Finished) -> None:
        self.steps[step.key], self._unsaved[step.key] = step, None
        self._count = max(self._count, step.number)
        for place in _places(step):
            self._by_place[place].add(step.key)
        if step.visit is not None:
            self.hold(*step.key)
            self._by_visit[step.element, step.visit] = step.occurrence

    def _at(self, *place: str | int) -> list[Finished]:
        """In the order of finishing. The index also lists steps that have since been undone, or finished elsewhere."""
        listed = (self.steps[key] for key in self._by_place.get(place, ()) if key in self.steps)
        return sorted((step for step in listed if place in _places(step)), key=lambda step: step.number)

    def _free(self, element: str, occurrence: str) -> None:
        self._taken.discard((element, _slot(occurrence)))
        rounds, _, number = _slot(occurrence).rpartition("/")
        if (element, rounds) in self._lowest_free:
            self._lowest_free[element, rounds] = min(self._lowest_free[element, rounds], int(number))

    def _count_undone(self, element: str, occurrence: str) -> None:
        slot, _, generation = occurrence.partition("~")
        generations, name = self._saved["generations"], _name(element, slot)
        generations.put(name, max(generations.get(name, 0), int(generation or 0) + 1))


def _places(step: Finished) -> list[_Place]:
    places: list[_Place] = [("within", *holder) for holder in step.within]
    if step.taken_by:
        places.append(("taken by", step.taken_by))
    if step.visit is not None:
        return places + [("under", host) for host in step.hosts]
    rounds = [key for _, _, key, _ in reversed(step.rounds)]
    return places + [("rounds", *rounds[:depth]) for depth in range(len(rounds) + 1)]


def _name(element: str, occurrence: str) -> str:
    return f"{element}\n{occurrence}"


def _slot(occurrence: str) -> str:
    return occurrence.partition("~")[0]


def _is_same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and one == other)
