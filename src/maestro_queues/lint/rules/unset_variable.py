"""The proof still holds when a variable that conditions compare has no value."""

from collections.abc import Iterator

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Node
from maestro_queues.lint.case import Case
from maestro_queues.lint.finding import RunStep
from maestro_queues.lint.proof.conditions import writes_anything
from maestro_queues.lint.rule import Violation, rule


@rule("warning", "performer", "dispatcher", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    consequences = (
        {"unmarked": "misses its mark", "double": "marks twice"}
        if case.role == "performer"
        else {"unmarked": "adds nothing"}
    )
    for flaw in case.proof.if_unset if case.proof else ():
        for position, step in enumerate(flaw.run):
            if unset := [path for path, value in step.values.items() if value is None]:
                outcome = f"a run {consequences.get(flaw.verdict, 'gets stuck')}"
                cure = "Draw the last case as a default flow, and not as the opposite condition."
                if writer := _bypassed_writer(case.diagram, unset[0], flaw.run[:position]):
                    message = f"{unset[0]} has no value unless '{writer.label}' has completed, so {outcome}. {cure}"
                else:
                    message = f"If {unset[0]} has no value, {outcome}. {cure}"
                yield Violation(step.element, step.line, message, flaw.run, "error" if writer else None)
                break


def _bypassed_writer(diagram: Diagram, path: str, before: tuple[RunStep, ...]) -> Node | None:
    """The step that sets a variable, if a run went round it and nothing else can have given the variable a value."""
    variable = diagram.variables.get(path.split(".")[1]) if path.startswith("vars.") else None
    items = diagram.analysis.item_ids
    if variable is None or variable.default or variable.direction == "input" or variable.id in items:
        return None
    writers = [node for node in diagram.nodes.values() if any(row.var == variable.id for row in node.outputs)]
    passed = [diagram.nodes[step.element] for step in before if step.action not in ("throws", "skips")]
    return None if any(node in writers or writes_anything(node) for node in passed) else next(iter(writers), None)
