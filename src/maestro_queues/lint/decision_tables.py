"""What the validator says of decision tables, whether a task runs them or a file is checked by itself."""

from collections.abc import Iterator

from maestro_queues.diagram.decisions import DecisionCall, read_call
from maestro_queues.diagram.dmn.coverage import gap, overlaps
from maestro_queues.diagram.dmn.document import DecisionFile
from maestro_queues.diagram.dmn.model import Table
from maestro_queues.diagram.document import DiagramError
from maestro_queues.expressions.python_text import Language
from maestro_queues.lint.finding import Finding, Severity


def overlap_findings(call: DecisionCall) -> Iterator[tuple[int, str]]:
    for decision in call.decisions:
        for first, second, example in overlaps(decision):
            both = f"In '{decision.name}', rules {first.number} and {second.number} both match when {example}"
            yield second.line, f"{both}, so the step would fail. Narrow one, or choose the hit policy FIRST."


def gap_findings(call: DecisionCall) -> Iterator[tuple[int, str]]:
    for decision in call.decisions:
        if isinstance(decision.logic, Table) and (example := gap(decision)):
            message = f"No rule of '{decision.name}' matches when {example}, so its result would be null."
            yield decision.logic.line, f"{message} Add a rule or a default output, or list the allowed input values."


def lint_decisions(source: bytes, name: str, language: Language = "maestro") -> list[Finding]:
    """The findings of one DMN file, by line."""

    def finding(rule: str, severity: Severity, line: int, message: str) -> Finding:
        return Finding(file=name, line=line, element=None, rule=rule, severity=severity, message=message)

    try:
        file = DecisionFile(source, name)
        keys = [each.id for each in file.decisions] if language == "python" else [""]
        calls = [read_call(file, key, in_python=language == "python") for key in keys]
    except DiagramError as error:
        return [finding("bad-decision", "error", error.line or 1, error.reason)]
    found = [finding("overlapping-rules", "warning", *each) for call in calls for each in overlap_findings(call)]
    found += [finding("decision-gap", "warning", *each) for call in calls for each in gap_findings(call)]
    return sorted(found, key=lambda each: each.line)
