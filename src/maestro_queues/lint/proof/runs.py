"""A witness, told as the steps of a run: for people to read, and for programs to replay."""

import json
from typing import Any

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import GATEWAYS, Behaviour, Node
from maestro_queues.lint.finding import RunStep
from maestro_queues.lint.proof.conditions import Conditions
from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.search import Witness
from maestro_queues.lint.proof.state import End, SearchState, TokenMove
from maestro_queues.lint.proof.transition import apply

_DEEDS = {
    "skips": "is skipped",
    "signals": "is thrown",
    "stalls": "has no flow to take",
    "enters": "begins",
    "repeats": "runs again",
    "completes": "ends",
}
_PLAIN = {
    Behaviour.START: "starts",
    Behaviour.END: "ends this path",
    Behaviour.TERMINATE: "terminates, and every other token of its scope with it",
    Behaviour.ADD: "adds to the queue",
    Behaviour.TIMER: "fires",
    Behaviour.AWAIT_MESSAGE: "receives its message",
    Behaviour.CATCH_ERROR: "catches it",
    Behaviour.LINK_THROW: "jumps",
    Behaviour.CATCH_EVENT: "happens",
    Behaviour.COMPENSATE: "undoes what has finished",
    Behaviour.CANCEL: "cancels its transaction",
    Behaviour.CATCH_CANCEL: "catches it",
}


def shortened(semantics: Semantics, kept: int, witness: Witness) -> Witness:
    """Without the moves of other branches that the ending does not need."""
    if not isinstance(witness.last, End):
        return witness
    states: list[SearchState | End] = [witness.origin]
    for move in witness.moves[:-1]:
        assert isinstance(states[-1], SearchState)
        states.append(apply(semantics.net, kept, states[-1], move))
    tail = witness.moves[-1:]
    for state, move in zip(states[-2::-1], witness.moves[-2::-1], strict=True):
        tail = _replayed(semantics, kept, state, tail, witness.last) or [move, *tail]
    return witness._replace(moves=tail)


def _replayed(
    semantics: Semantics, kept: int, state: SearchState | End, wanted: list[TokenMove], end: End
) -> list[TokenMove] | None:
    made = []
    for move in wanted:
        if isinstance(state, End):
            return None
        alike = next((each for each in semantics.moves(state) if _choice(each) == _choice(move)), None)
        if alike is None:
            return None
        made.append(alike)
        state = apply(semantics.net, kept, state, alike)
    return made if state == end else None


def _choice(move: TokenMove) -> tuple[Any, ...]:
    return move.element, move.action, move.flows, move.catcher, move.elements


def steps_of(diagram: Diagram, conditions: Conditions, moves: list[TokenMove]) -> tuple[RunStep, ...]:
    steps: list[RunStep] = []
    fired = ""
    for move, values in zip(moves, _values(conditions, moves), strict=True):
        node = diagram.nodes[move.element]
        chooses = len(diagram.outgoing(node.id)) > 1
        # An event that has fired is told once, and a subprocess only if it decides something on the way out.
        repeated = move.action == "passes" and node.id == fired
        fired = node.id if move.action in ("fires", "signals") else "" if repeated else fired
        if (repeated or move.action in ("prepares", "completes")) and not (values or (chooses and move.flows)):
            continue
        if steps and steps[-1].element == node.id and steps[-1].action == "prepares" and not chooses:
            values = {}
        code = _code(node, diagram.nodes.get(move.catcher or ""))
        text = f"'{node.label}' {_deed(diagram, node, move, code)}"
        if chooses and move.flows:
            targets = " and ".join(f"'{diagram.nodes[diagram.flows[flow].target].label}'" for flow in move.flows)
            text = (
                f"{text}, and goes to {targets}" if node.kind not in GATEWAYS else f"'{node.label}' goes to {targets}"
            )
        if values:
            text += ", with " + ", ".join(f"{_dotted(path)} = {_shown(value)}" for path, value in values.items())
        steps.append(
            RunStep(
                element=node.id,
                line=node.line,
                file=diagram.process_of(node.id).name if node.call else None,
                action=move.action,
                text=text,
                flows=move.flows,
                code=code,
                count=move.elements,
                values={".".join(map(str, path)): value for path, value in values.items()},
            )
        )
    return tuple(steps)


def _code(node: Node, catcher: Node | None) -> str | None:
    if node.behaviour is Behaviour.THROW_ERROR:
        return node.events[0].code
    if catcher and catcher.retry and not catcher.events:
        return next(iter(catcher.retry.codes), None)
    return catcher.events[0].code if catcher else None


def _values(conditions: Conditions, moves: list[TokenMove]) -> list[dict[tuple[str | int, ...], Any]]:
    """Sample values for each decision. Going backward lets an early one pick what suits the later ones too."""
    found, later = [], 0
    for move in reversed(moves):
        values = {}
        for subject in conditions.subjects:
            allowed = subject.bits & ~move.facts
            narrowed = allowed not in (subject.bits, subject.bits & ~conditions.unset)
            if subject.operands and subject.bits & move.reads and narrowed:
                allowed = allowed & ~later or allowed
                bit = allowed & -allowed
                if subject.path or subject.samples[bit] is None:
                    values[subject.operands[0]] = subject.samples[bit]
                later = later & ~subject.bits | subject.bits & ~bit
        later &= ~move.writes
        found.append(values)
    return found[::-1]


def _deed(diagram: Diagram, node: Node, move: TokenMove, code: str | None) -> str:
    error = f"the error {code}" if code else "an error"
    if move.catcher and diagram.nodes[move.catcher].is_activity:
        error += f", and '{diagram.nodes[move.catcher].label}' is tried again"
    if node.behaviour is Behaviour.THROW_ERROR:
        return f"throws {error}" + ("" if move.catcher else ", which nothing catches")
    if move.elements is not None:
        return f"runs for {move.elements} element{'s' * (move.elements != 1)}"
    if node.behaviour is Behaviour.CATCH_EVENT and move.action in ("prepares", "stalls"):
        return "is looked at" if move.action == "prepares" else "waits for ever"
    if move.action == "fires" and node.kind == "intermediateCatchEvent":
        return "happens"
    if move.action == "fires":
        host = f"'{diagram.nodes[node.attached_to].label}'" if node.attached_to else "its scope"
        return _PLAIN[node.behaviour] + (f" and interrupts {host}" if node.interrupting else f" while {host} goes on")
    if move.action == "throws":
        return f"fails with {error}"
    if move.refusal:
        return f"returns {move.refusal}()"
    if move.action != "passes":
        return _DEEDS.get(move.action, "is not skipped" if node.skip_condition else "goes on")
    if node.behaviour is Behaviour.MARK:
        return f"marks the item {node.mark or ''}".strip()
    return _PLAIN.get(node.behaviour, "completes" if node.is_activity else "is passed")


def _dotted(path: tuple[str | int, ...]) -> str:
    return ".".join(map(str, path[1:] if path[0] == "vars" else path))


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
