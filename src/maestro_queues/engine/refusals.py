"""A refusal stands: once a step has reported `failure` or `defer`, its token carries that until it is overruled.

Invariants:

- A refusal belongs to the tokens that descend from the one that reported it. Other rounds and branches do not carry it,
  and see the outcome variables as if it had not been made.
- Where tokens meet, the worst refusal takes in the others, so a token carries at most one and a loop's cost is linear.
- A refusal stands until a token `ON_BRANCH` overrules it, even if every token that carried it is gone.
- The instance's own store of variables shows the worst refusal that stands.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

from maestro_queues.diagram.vocabulary import severity

Refusing = Literal["failure", "defer"]

REFUSING: tuple[Refusing, ...] = ("failure", "defer")


class Stage(IntEnum):
    """How far a token has come with the refusal that it carries."""

    UNREAD = 0
    """No condition has told the refusal from a success, so steps with an effect are skipped."""
    READ = 1
    """A round or a branch dealt with it, and has since met others. Steps run, but cannot overrule."""
    ON_BRANCH = 2
    """The token came through a branch that a success would not have taken. Steps run, and may overrule."""


@dataclass(eq=False, kw_only=True, slots=True)
class Refusal:
    number: int
    """Rises in the order of reporting."""
    outcome: Refusing
    element: str
    values: dict[str, Any]
    """The outcome, and its reason or date, by variable id."""
    skipped: dict[str, int] = field(default_factory=dict)
    """How often each step was skipped because of it."""
    reviewed: bool = False
    """A person has completed a task on its branch."""
    overruled: bool = False
    merged_into: Refusal | None = None

    @property
    def rank(self) -> tuple[int, int]:
        """The worse one is greater, and of two alike, the earlier."""
        return severity(self.outcome), -self.number

    @property
    def is_going_round(self) -> bool:
        """Its token has come back to a step that it skipped, so it may be in a cycle that only that step could end."""
        return any(count > 1 for count in self.skipped.values())


class Carried(NamedTuple):
    refusal: Refusal
    stage: Stage

    @property
    def is_approved(self) -> bool:
        """A person on the refusal's branch let the token go on, and no work was left out that they could not see."""
        return self.stage is Stage.ON_BRANCH and self.refusal.reviewed and not self.refusal.skipped


def still_standing(carried: Carried | None) -> Carried | None:
    """What has become of a refusal since a token took it up."""
    if carried is None:
        return None
    refusal = carried.refusal
    while refusal.merged_into is not None:
        refusal = refusal.merged_into
    return None if refusal.overruled else Carried(refusal, carried.stage)


def beside_others(carried: Carried | None) -> Carried | None:
    """A token that has met one which did not come through the refusal's branch loses the right to overrule."""
    return carried and Carried(carried.refusal, min(carried.stage, Stage.READ))


class Refusals:
    """Those that stand in one instance."""

    __slots__ = ("_count", "_store", "standing", "unrefused", "worst")

    def __init__(self, store: dict[str, Any]) -> None:
        self._store = store
        self._count = 0
        self.standing: dict[Refusal, None] = {}
        self.worst: Refusal | None = None
        self.unrefused: dict[str, Any] = {}
        """What the variables that refusals have set would hold without them."""

    def add(self, outcome: Refusing, element: str, values: dict[str, Any]) -> Refusal:
        self._count += 1
        refusal = Refusal(number=self._count, outcome=outcome, element=element, values={})
        self.standing[refusal] = None
        if self.worst is None or refusal.rank > self.worst.rank:
            self.worst = refusal
        self.assign(refusal, values)
        return refusal

    def assign(self, refusal: Refusal | None, values: dict[str, Any]) -> None:
        """Set outcome variables for the tokens that carry this refusal, or for those that carry none."""
        for variable in values:
            self.unrefused.setdefault(variable, self._store.get(variable))
        (self.unrefused if refusal is None else refusal.values).update(values)
        self.show_worst()

    def overrule(self, refusal: Refusal) -> None:
        refusal.overruled = True
        del self.standing[refusal]
        if refusal is self.worst:
            self.worst = max(self.standing, key=lambda each: each.rank, default=None)
        self.show_worst()
        if not self.standing:
            self.unrefused.clear()

    def show_worst(self) -> None:
        self._store.update(self.values_for(self.worst))

    def values_for(self, refusal: Refusal | None) -> dict[str, Any]:
        return self.unrefused if refusal is None else self.unrefused | refusal.values

    def merge(self, carried: Iterable[Carried | None]) -> Carried | None:
        """The one refusal that stands for these, at the earliest of their stages."""
        live = [each for each in map(still_standing, carried) if each is not None]
        if not live:
            return None
        kept = max((each.refusal for each in live), key=lambda refusal: refusal.rank)
        for other in {each.refusal for each in live} - {kept}:
            other.merged_into = kept
            kept.skipped = other.skipped | kept.skipped
            kept.reviewed &= other.reviewed
            del self.standing[other]
        return Carried(kept, min(each.stage for each in live))

    def meet(self, one: Carried | None, other: Carried | None) -> Carried | None:
        """What one token carries after two have joined."""
        merged = self.merge((one, other))
        return merged if still_standing(one) and still_standing(other) else beside_others(merged)
