"""Where the tokens of a begun instance stand, as the engine tells it to the validator."""

from collections.abc import Iterator, Mapping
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

    def every_place(self) -> Iterator[Place]:
        for place in self.places:
            yield place
            for body in filter(None, place.bodies):
                yield from body.every_place()


class Situation(NamedTuple):
    root: Body
    names: list[Mapping[str, Any]]
    """What expressions would read at each waiting token, with a called process's variables under their long ids."""
    has_uncarried_refusal: bool
    """Some waiting token does not carry every refusal that stands."""
