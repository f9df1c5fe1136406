"""Every run can reach an end: no deadlock, no dead end, no loop without a way out."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule

_CURE = "Let it race a timer at an event-based gateway."


@rule("error", "performer", "dispatcher", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    for flaw in case.flaws("deadlock", "endless", "stalled"):
        node = diagram.nodes[flaw.element]
        if flaw.verdict == "deadlock" and node.behaviour in (Behaviour.CATCH_EVENT, Behaviour.EVENT_GATEWAY):
            message = f"'{node.label}' can wait for ever: its event may be over before it waits, or never come. {_CURE}"
        elif flaw.verdict == "deadlock":
            awaited = " and ".join(f"'{diagram.nodes[diagram.flows[flow].source].label}'" for flow in flaw.missing)
            message = (
                f"'{node.label}' can wait for ever for a token from {awaited}. "
                "Join with a gateway of the same kind as the split, and let every branch reach it."
            )
        elif flaw.verdict == "stalled":
            message = f"There are values for which no flow leaves '{node.label}'. Give it a default flow."
        else:
            message = (
                f"A run can enter the loop at '{node.label}' and never leave it. "
                "Give the loop an exit, on a condition that a step inside it can change."
            )
        yield at(node, message, flaw.run)
    for flaw in case.flaws("undecided"):
        if (node := diagram.nodes[flaw.element]).behaviour is Behaviour.CATCH_EVENT:
            yield at(
                node,
                f"If the condition of '{node.label}' stays false, the instance faults. {_CURE}",
                flaw.run,
                "warning",
            )
