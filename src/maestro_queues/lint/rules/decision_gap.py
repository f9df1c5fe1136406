"""A decision table that gives one result has a rule for every input."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule


@rule("warning", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    for element, call in case.diagram.decisions.items():
        # Imported here, since most diagrams have no decision.
        from maestro_queues.lint.decision_tables import gap_findings

        for line, message in gap_findings(call):
            yield Violation(element, line, message, file=call.file)
