"""A variable that a condition reads can have been given a value by then."""

from collections.abc import Iterator
from functools import cache

from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Flow, Node
from maestro_queues.diagram.vocabulary import ITEM, SOURCE, VERDICT
from maestro_queues.lint.case import Case
from maestro_queues.lint.proof.conditions import writes_anything
from maestro_queues.lint.rule import Violation, rule


@rule("error", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    if diagram.language == "python":
        return
    given = _given_at_start(case)
    # A called process is given its variables by its caller, so only the diagram's own are judged.
    nodes = [node for node in diagram.nodes.values() if node.call is None]
    writers: dict[str | None, list[Node]] = {None: [node for node in nodes if _sets_by_name(node)]}
    for node in nodes:
        for variable in filter(None, (row.var for row in node.outputs)):
            writers.setdefault(variable, []).append(node)

    @cache
    def after(element: str) -> set[str]:
        return diagram.downstream([element, *(each.id for each in diagram.ancestors(element))])

    def may_precede(writer: Node, reader: str) -> bool:
        # A step that is neither before nor after the condition may be on a parallel branch.
        return reader in after(writer.id) or not (writer.id in after(reader) or _ends_the_process(diagram, writer))

    for site in case.sites:
        if site.owner.call is not None or not (site.steers or site.kind == "event"):
            continue
        reader = site.owner.source if isinstance(site.owner, Flow) else site.owner.id
        for name in (each for each in site.keys_read("vars") if each not in given):
            setters = (*writers.get(name, ()), *writers[None])
            if not any(site.kind == "event" or may_precede(each, reader) for each in setters):
                message = (
                    f"'{site.label}' reads vars.{name}, which nothing can have set, so it always decides alike. "
                    "Set the variable in an earlier step's output row, or declare it as an input or with a default."
                )
                yield Violation(site.owner.id, site.line, message)


def _given_at_start(case: Case) -> set[str]:
    diagram = case.diagram
    given = {each for name in (ITEM, SOURCE, *VERDICT) for each in diagram.analysis.ids_of(name)}
    for variable in diagram.variables.values():
        # Whoever starts any other diagram may set each variable that it declares.
        if case.role != "performer" or variable.direction == "input":
            given |= diagram.analysis.ids_of(variable.name)
        elif variable.default is not None:
            given.add(variable.id)
    return given | diagram.analysis.item_ids


def _sets_by_name(node: Node) -> bool:
    is_started_with_data = node.kind == "startEvent" and node.scope is None and bool(node.events)
    catches_data = any(event.kind in ("signal", "escalation") for event in node.events)
    is_plain_call = node.may_call and node.is_bare
    return writes_anything(node) or is_started_with_data or catches_data or is_plain_call


def _ends_the_process(diagram: Diagram, node: Node) -> bool:
    """Whether it is in an event subprocess that interrupts everything else."""
    outermost = [node, *diagram.ancestors(node.id)][-1]
    return outermost.triggered_by_event and all(start.interrupting for start in diagram.starts(outermost.id))
