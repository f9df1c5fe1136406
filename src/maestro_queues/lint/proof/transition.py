"""The state that a move leads to."""

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.proof.conditions import union
from maestro_queues.lint.proof.hearing import unchecked
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.state import AbstractToken, Address, End, Frame, SearchState, TokenMove

_CROWD = 8


class Crowded(Exception):
    """Tokens pile up at this node."""


def apply(net: Net, kept: int, state: SearchState, move: TokenMove) -> SearchState | End:
    """`kept` are the facts to remember."""
    if move.marks and state.marked and net.goal is Behaviour.MARK:
        return End("double", move.element)
    marked = state.marked or move.marks
    if move.ends in ("stalled", "undecided"):
        return End("stalled" if move.ends == "stalled" else "undecided", move.element)
    try:
        root = state.root if move.before is None else move.before
        if net.conditionals and (stale := net.stale_after(move)):
            root = unchecked(root, stale)
            move = move._replace(adds=unchecked(Frame(move.adds), stale).tokens)
        root = _edited(net, root, move.frame, move)
    except Crowded as crowd:
        return End("crowded", str(crowd))
    if move.ends or not root.tokens:
        return End("fine", "") if marked else End("unmarked", move.element)
    # A branch that misses another's refusal is a branch that read the outcome first, and that order is tried too.
    # But an event can start its token after the refusal, and without it.
    personal = net.conditions.refusal_bits & kept
    is_beside = move.action == "fires" and (move.before or not net.diagram.nodes[move.element].interrupting)
    started = move.adds[-1].node if is_beside else ""
    diverged = state.diverged or bool(started and net.ahead(started).reads & personal)
    if facts := move.facts & kept & ~(personal if diverged else 0):
        # Dropping what nobody will read again lets states that differ only in their past be one.
        facts &= net.read_by_handlers | union(net.ahead(token.node).reads for token in root.tokens)
        facts &= ~(volatile_in(state.root) | volatile_in(root))
    # A subprocess hands on the worst of what its tokens carried, so they are one again only outside it.
    return SearchState(root, facts, marked, diverged and (len(root.tokens) > 1 or bool(root.tokens[0].bodies)))


def _edited(net: Net, frame: Frame, address: Address, move: TokenMove) -> Frame:
    if address:
        holder, number = frame.tokens[address[0]], address[1]
        bodies = list(holder.bodies)
        bodies[number] = _edited(net, bodies[number], address[2:], move)
        return holding(net, frame, address[:1], (holder._replace(bodies=tuple(sorted(bodies))),))
    if move.closes:
        return Frame(move.adds, closed=True, volatile=frame.volatile)
    if move.counted:
        frame = frame._replace(fired=tuple(sorted((*frame.fired, move.counted))))
    return holding(net, frame, move.removes, move.adds)


def holding(net: Net, frame: Frame, removes: tuple[int, ...], adds: tuple[AbstractToken, ...]) -> Frame:
    tokens = [token for index, token in enumerate(frame.tokens) if index not in removes]
    volatile = frame.volatile
    for token in adds:
        alike = tokens.count(token)
        if token.bodies and net.diagram.called and any(each.node == token.node and each.bodies for each in tokens):
            # Two calls of one process are under way, and what one learns of its variables is untrue of the other's.
            volatile |= net.conditions.private(net.diagram.nodes[token.node])
        if alike >= 2 and not net.meets_a_join(token.node):
            # Tokens that never wait for each other can mark twice or end the run with two as well as with more.
            # That keeps a repeating reminder finite. Only the variables that a third might write could tell.
            volatile |= net.ahead(token.node).writes
        elif alike >= _CROWD and alike >= len(net.diagram.flows):
            raise Crowded(token.node)
        else:
            tokens.append(token)
    return Frame(tuple(sorted(tokens)), frame.fired, frame.closed, volatile, frame.notes)


def volatile_in(frame: Frame) -> int:
    return frame.volatile | union(volatile_in(body) for token in frame.tokens for body in token.bodies)
