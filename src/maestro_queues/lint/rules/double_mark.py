"""No run of a performer marks its item twice."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    nodes = case.diagram.nodes
    for flaw in case.flaws("double"):
        steps = [
            step for step in flaw.run if step.action == "passes" and nodes[step.element].behaviour is Behaviour.MARK
        ]
        first, second = nodes[steps[0].element], nodes[flaw.element]
        after = flaw.run[flaw.run.index(steps[0]) :]
        if failed := next((nodes[step.element] for step in after if step.action == "throws"), None):
            cure = f"Move '{failed.label}' before the mark, or give it an error boundary that does not mark."
        elif any(step.action == "fires" and not nodes[step.element].interrupting for step in flaw.run):
            cure = "Make the event interrupting, or take the mark off its path."
        elif any(each.loop for each in (second, *case.diagram.ancestors(second.id))):
            cure = "Move the mark to after the loop."
        else:
            cure = "Bring the paths together first, with a join of the same kind as their split, and mark once."
        earlier = "it" if first is second else f"'{first.label}' (line {first.line})"
        yield at(second, f"'{second.label}' can mark an item that {earlier} has already marked. {cure}", flaw.run)
