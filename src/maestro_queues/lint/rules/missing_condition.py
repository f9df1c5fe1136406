"""Each flow out of an exclusive gateway has a condition, or is the default."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    for gateway in case.diagram.having(Behaviour.EXCLUSIVE):
        flows = case.diagram.outgoing(gateway.id)
        for flow in flows if len(flows) > 1 else ():
            if flow.condition is None and flow.id != gateway.default:
                yield at(
                    flow,
                    f"The flow '{flow.name or flow.id}' out of '{gateway.label}' has no condition, so it is taken "
                    "whenever it is tried. Give it one, or make it the gateway's default.",
                )
