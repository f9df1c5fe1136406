"""The proof finishes within its bound on states."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", "performer", "dispatcher", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    proof = case.proof
    if proof is None or proof.complete or proof.cut_short:
        return
    if proof.crowded:
        node = case.diagram.nodes[proof.crowded]
        yield at(
            node,
            f"Nothing is proved: there are too many tokens, or ways for them to go, at '{node.label}'. "
            "Join the branches of a loop before its next round, and put what an event repeats in an event subprocess.",
        )
    else:
        yield Violation(
            case.diagram.process_id,
            case.diagram.line,
            f"Nothing is proved: the search reached its bound of {case.max_states:,} states. "
            "Mark after the join of parallel branches, draw fewer of them side by side, or raise --max-states.",
        )
