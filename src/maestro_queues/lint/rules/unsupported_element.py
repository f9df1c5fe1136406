"""The engine can run every element."""

from collections.abc import Iterable, Iterator

from maestro_queues.diagram.model import Problem
from maestro_queues.diagram.obstacles import unsupported
from maestro_queues.diagram.vocabulary import OUTCOME
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterable[Problem]:
    return [*unsupported(case.diagram), *case.diagram.unknown, *_watching_for_refusals(case)]


def _watching_for_refusals(case: Case) -> Iterator[Problem]:
    outcome_ids = case.diagram.analysis.outcome_ids
    for site in case.diagram.analysis.sites:
        node = case.diagram.nodes.get(site.owner.id) if site.kind == "event" else None
        if node and node.kind != "intermediateCatchEvent" and not outcome_ids.isdisjoint(site.keys_read("vars")):
            message = f"'{node.label}' watches beside the flow, where it never sees a refusal."
            yield Problem(element=node.id, line=site.line, message=f"{message} Test {OUTCOME} at a gateway.")
