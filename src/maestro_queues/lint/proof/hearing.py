"""Who hears a signal, an escalation or a condition, as `engine/listeners.py` has it.

What a waiting token or a scope has heard is kept in its `notes`. While any has an event to answer, or a condition to
look at, nothing else moves.
"""

from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

from maestro_queues.diagram.events import is_parallel, thrown_by
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import AbstractToken, Address, Frame, Location, Note, Phase

Notes = tuple[Note, ...]
SCOPE = -1
"""In place of a token's index, for the event subprocesses of a frame."""


class Post(NamedTuple):
    """An event that is being waited for."""

    place: Location
    token: int
    event: Node

    @property
    def notes(self) -> Notes:
        frame = self.place.frame
        return frame.notes if self.token == SCOPE else frame.tokens[self.token].notes

    @property
    def due(self) -> Note | None:
        return next((note for note in self.notes if note[:2] == ("due", self.event.id)), None)


def posts(net: Net, place: Location) -> Iterator[Post]:
    frame = place.frame
    for index, token in enumerate(frame.tokens):
        if token.phase in (Phase.READY, Phase.RUNNING):
            yield from (Post(place, index, event) for event in net.listeners[token.node])
        for number, body in enumerate(token.bodies):
            if body.tokens:
                yield from posts(net, Location(body, (*place.address, index, number), token.node, place))
    if not (frame.closed or any(_is_starting(net, token) for token in frame.tokens)):
        yield from (Post(place, SCOPE, start) for start in net.diagram.event_starts(place.scope) if net.inner[start.id])


def _is_starting(net: Net, token: AbstractToken) -> bool:
    node = net.diagram.nodes[token.node]
    return node.kind == "startEvent" and (node.behaviour is Behaviour.START or token.phase is Phase.CAUGHT)


def adding(notes: Notes, *more: Note) -> Notes:
    return tuple(sorted({*notes, *more}))


def without(notes: Notes, gone: Container[Note]) -> Notes:
    return tuple(note for note in notes if note not in gone)


def hearing(net: Net, event: Node, notes: Notes, parts: list[int]) -> Notes:
    """The notes once these of an event's definitions have happened."""
    if not is_parallel(event):
        return adding(notes, *(Note("due", event.id, part) for part in parts))
    notes = adding(notes, *(Note("heard", event.id, part) for part in parts))
    return adding(notes, Note("due", event.id)) if has_heard_enough(net, event, notes) else notes


def has_heard_enough(net: Net, event: Node, notes: Notes) -> bool:
    return not is_parallel(event) or all(Note("heard", event.id, part) in notes for part in net.inner[event.id])


def may_come_from_outside(net: Net, event: Node, notes: Notes) -> bool:
    inner = net.inner[event.id]
    return not inner or (len(inner) < len(event.events) and has_heard_enough(net, event, notes))


def after_throw(net: Net, root: Frame, thrower: Node, address: Address) -> Frame:
    """The same frames, in the same order, with a note on each that hears what is thrown at this address."""
    events, thrown = net.diagram.events, thrown_by(thrower)
    signals = {each.name for each in thrown if each.kind == "signal"}
    handlers = [events.escalation_handler(thrower.id, each.code) for each in thrown if each.kind == "escalation"]
    for post in list(posts(net, Location(root))):
        holder = post.place.address if post.token == SCOPE else (*post.place.address, post.token)
        is_around = address[: len(holder)] == holder
        parts = [
            part
            for part, each in enumerate(post.event.events)
            if (each.kind == "signal" and each.name in signals) or (is_around and (post.event, each) in handlers)
        ]
        if parts:
            root = noting(root, post.place.address, post.token, partial(hearing, net, post.event, parts=parts))
    return root


def noting(frame: Frame, address: Address, index: int, change: Callable[[Notes], Notes]) -> Frame:
    """With other notes on one token or frame. Nothing is sorted, so every address still holds."""
    tokens = list(frame.tokens)
    if address:
        bodies = list(tokens[address[0]].bodies)
        bodies[address[1]] = noting(bodies[address[1]], address[2:], index, change)
        tokens[address[0]] = tokens[address[0]]._replace(bodies=tuple(bodies))
    elif index == SCOPE:
        return frame._replace(notes=change(frame.notes))
    else:
        tokens[index] = tokens[index]._replace(notes=change(tokens[index].notes))
    return frame._replace(tokens=tuple(tokens))


def place_in(root: Frame, address: Address) -> Location:
    place = Location(root)
    for cut in range(0, len(address), 2):
        token = place.frame.tokens[address[cut]]
        place = Location(token.bodies[address[cut + 1]], address[: cut + 2], token.node, place)
    return place


def unchecked(frame: Frame, stale: Container[Note]) -> Frame:
    """After a write, the conditions that read it must be looked at again."""
    tokens = (
        token._replace(notes=without(token.notes, stale), bodies=tuple(unchecked(body, stale) for body in token.bodies))
        for token in frame.tokens
    )
    return frame._replace(tokens=tuple(tokens), notes=without(frame.notes, stale))
