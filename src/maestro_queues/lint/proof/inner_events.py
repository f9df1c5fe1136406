"""The moves of signals, escalations and conditions: answering them, looking at them, and waiting in vain."""

from collections.abc import Callable, Iterator

from maestro_queues.diagram.events import is_parallel
from maestro_queues.lint.proof.hearing import SCOPE, Notes, Post, adding, hearing, noting, place_in, posts, without
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import AbstractToken, Frame, Location, Note, Phase, TokenMove

Fire = Callable[[Post, int], TokenMove]
"""The move by which a boundary event or an event subprocess fires."""


def urgent_moves(net: Net, root: Frame, facts: int, fire: Fire) -> list[TokenMove]:
    """Those that come before any other. Every condition is looked at before the first event is answered."""
    waiting = list(posts(net, Location(root)))
    for post in waiting:
        for part in net.inner[post.event.id]:
            if post.event.events[part].condition and Note("checked", post.event.id, part) not in post.notes:
                return list(_checks(net, root, facts, post, part))
    due = [post for post in waiting if post.due]
    first = [post for post in due if not post.event.interrupting][:1] or due
    return [move for post in first for move in _answers(net, root, facts, post, fire)]


def _only_noting(root: Frame, post: Post, facts: int, notes: Notes) -> TokenMove:
    address = post.place.address
    before = noting(root, address, post.token, lambda _: notes)
    return TokenMove(post.event.id, "prepares", facts, (*address, post.token), address, before=before)


def _checks(net: Net, root: Frame, facts: int, post: Post, part: int) -> Iterator[TokenMove]:
    event, checked = post.event, adding(post.notes, Note("checked", post.event.id, part))
    text = event.events[part].condition or ""
    for holds, learnt in net.conditions.split(event, text, facts):
        notes = hearing(net, event, checked, [part]) if holds else checked
        yield _only_noting(root, post, learnt, notes)._replace(reads=net.conditions.bits(event, text))
    # It may have been true all along, its task may be over before it is looked at, or its watcher may come late.
    on_task = event.attached_to is not None and net.diagram.nodes[event.attached_to].is_task
    if on_task or not event.interrupting or len(event.events) > 1:
        yield _only_noting(root, post, facts, checked)


def _answers(net: Net, root: Frame, facts: int, post: Post, fire: Fire) -> Iterator[TokenMove]:
    event, address, due = post.event, post.place.address, post.due
    assert due is not None
    if is_parallel(event) and len(net.inner[event.id]) < len(event.events):
        # It may still lack what comes from outside.
        yield _only_noting(root, post, facts, without(post.notes, {due}))
    heard = {due, *(Note("heard", event.id, part) for part in net.inner[event.id])}
    before = noting(root, address, post.token, lambda notes: without(notes, heard))
    if post.token == SCOPE or event.attached_to:
        yield fire(post._replace(place=place_in(before, address)), facts)._replace(before=before)
        return
    holder = post.place.frame.tokens[post.token].node
    flows = tuple(flow.id for flow in net.diagram.outgoing(holder) if flow.target == event.id != holder)
    caught = (AbstractToken(event.id, Phase.CAUGHT),)
    actor = (*address, post.token)
    yield TokenMove(event.id, "fires", facts, actor, address, (post.token,), caught, flows=flows[:1], before=before)


def is_instant(net: Net, root: Frame, move: TokenMove) -> bool:
    """Whether the engine surely makes this move before it lets a throw be heard."""
    if move.action == "fires" or move.before is not None:
        return False
    token = place_in(root, move.actor[:-1]).frame.tokens[move.actor[-1]]
    info = net.infos[token.node]
    return not (info.node.retry or (info.slow and token.phase in (Phase.READY, Phase.ROUND)))


def waiting_in_vain(net: Net, root: Frame, facts: int) -> list[TokenMove]:
    """With no move left: a condition whose variables a script or a handler sets may well be true in every real run."""
    for post in posts(net, Location(root)):
        conditions = (each.condition for each in post.event.events if each.condition)
        if post.event.kind == "intermediateCatchEvent" and any(
            net.is_computed(post.event, text) for text in conditions
        ):
            return [TokenMove(post.event.id, "stalls", facts, (*post.place.address, post.token), ends="undecided")]
    return []
