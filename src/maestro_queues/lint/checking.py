"""Applies the rules to one diagram."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import DiagramRole, Problem
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.lint.case import Case, role_by_content
from maestro_queues.lint.finding import Finding
from maestro_queues.lint.proof.prover import MAX_STATES
from maestro_queues.lint.rule import Violation, all_rules
from maestro_queues.lint.suppression import find_suppressions

if TYPE_CHECKING:
    from maestro_queues.lint.uses import Use
    from maestro_queues.project.folder import Project


def lint_diagram(
    diagram: Diagram, role: DiagramRole | None = None, *, uses: Sequence[Use] = (), max_states: int = MAX_STATES
) -> list[Finding]:
    """The findings, by line. The role comes from a project's uses of the diagram, else `role`, else its content."""
    cases = [Case(diagram=diagram, role=use.role, use=use, max_states=max_states) for use in uses] or [
        Case(diagram=diagram, role=role or role_by_content(diagram), max_states=max_states)
    ]
    found = {(each.rule, each.element, each.message): each for case in cases for each in _findings(case)}
    return sorted(_unsuppressed(diagram, list(found.values())), key=lambda each: (each.line, each.severity, each.rule))


def lint_performer(diagram: Diagram, project: Project, queue: str) -> list[Finding]:
    """As the trigger checks it. The runtime imports the handlers and finds queues in the database for itself."""
    from maestro_queues.lint.uses import uses_in

    uses = [use for use in uses_in(project) if (use.role, use.name) == ("performer", queue)]
    findings = lint_diagram(diagram, "performer", uses=uses)
    return [each for each in findings if each.rule not in ("missing-handler", "unknown-queue")]


def lint_bytes(source: bytes, name: str = "diagram", role: DiagramRole | None = None) -> list[Finding]:
    """Like `lint_diagram`, and a file that cannot be read is a finding too."""
    try:
        return lint_diagram(parse_diagram(source, name), role)
    except DiagramError as error:
        return [unreadable(error)]


def unreadable(error: DiagramError) -> Finding:
    line = error.line or 1
    return Finding(
        file=error.name, line=line, element=None, rule="unreadable-file", severity="error", message=error.reason
    )


def _findings(case: Case) -> Iterator[Finding]:
    for rule in all_rules().values():
        for each in rule.check(case) if not rule.roles or case.role in rule.roles else ():
            report = Violation(each.element, each.line, each.message) if isinstance(each, Problem) else each
            yield Finding(
                file=case.diagram.name,
                line=report.line,
                element=report.element,
                rule=rule.name,
                severity=report.severity or rule.severity,
                message=report.message,
                run=report.run,
            )


def _unsuppressed(diagram: Diagram, findings: list[Finding]) -> list[Finding]:
    rules = all_rules()
    valid = [s for s in find_suppressions(diagram) if s.reason and s.rule in rules and rules[s.rule].suppressible]
    return [
        finding
        for finding in findings
        if not any(each.rule == finding.rule and each.covers(diagram, finding.element) for each in valid)
    ]
