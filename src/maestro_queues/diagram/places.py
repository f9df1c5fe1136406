"""Where the tokens of a begun instance stand, as the engine tells it to the validator."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Firings = tuple[tuple[str, int | None], ...]
"""How often each event that interrupts nothing has fired. None: as often as it ever will."""


class Place(NamedTuple):
    """One token."""

    element: str
    begun: bool = True
    via: str = ""
    """The flow by which it reached a join."""
    fired: Firings = ()
    bodies: tuple["Body | None", ...] = ()
    """The inside of a subprocess, or the rounds of a loop. None is one that has no tokens of its own, or none yet."""
    rounds: int = 0
    """Of a multi-instance loop, the rounds that have yet to start. Of a standard loop, those that have started."""


class Body(NamedTuple):
    """One activation of the process or of a subprocess."""

    places: tuple[Place, ...]
    fired: Firings = ()
    closed: bool = False
    """An event subprocess has interrupted it."""

    def standpoints(self) -> set[frozenset[str]]:
        """The elements that hold tokens, taking one round of each loop at a time. Each round has its own past."""
        found = {frozenset[str]()}
        for place in self.places:
            inside = {each for body in filter(None, place.bodies) for each in body.standpoints()} or {frozenset()}
            found = {others | each | {place.element} for others in found for each in inside}
        return found


class Situation(NamedTuple):
    root: Body
    names: list[Mapping[str, Any]]
    """What expressions would read at each waiting token, with a called process's variables under their long ids."""
    has_uncarried_refusal: bool
    """Some waiting token does not carry every refusal that stands."""
