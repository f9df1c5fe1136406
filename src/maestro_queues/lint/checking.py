"""Applies the rules to one diagram."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from maestro_queues.diagram.calls import link
from maestro_queues.diagram.dependencies import Folder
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
    diagram: Diagram,
    role: DiagramRole | None = None,
    *,
    uses: Sequence[Use] = (),
    folder: Folder | None = None,
    max_states: int = MAX_STATES,
) -> list[Finding]:
    """The findings, by line. The role comes from a project's uses of the diagram, else `role`, else its content.

    They cover the processes that it calls: those of its project, else those in `folder`.
    """
    return lint_cases(cases_of(diagram, role, uses, folder, max_states))


def cases_of(
    diagram: Diagram, role: DiagramRole | None, uses: Sequence[Use], folder: Folder | None, max_states: int
) -> list[Case]:
    if uses:
        return [
            Case(diagram=use.linked(diagram, folder), role=use.role, use=use, max_states=max_states) for use in uses
        ]
    linked = diagram if diagram.unlinked else link(diagram, folder)
    return [Case(diagram=linked, role=role or role_by_content(linked), max_states=max_states)]


def lint_cases(cases: Sequence[Case]) -> list[Finding]:
    found = {(each.file, each.rule, each.element, each.message): each for case in cases for each in _findings(case)}
    own = {case.diagram.name for case in cases}
    return sorted(found.values(), key=lambda e: (e.file not in own, e.file, e.line, e.severity, e.rule))


def lint_performer(diagram: Diagram, project: Project, queue: str) -> list[Finding]:
    """As the trigger checks it. The runtime imports the handlers and finds queues in the database for itself."""
    from maestro_queues.lint.uses import uses_in

    uses = [use for use in uses_in(project) if (use.role, use.name) == ("performer", queue)]
    findings = lint_cases([Case(diagram=diagram, role="performer", use=next(iter(uses), None))])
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


def _findings(whole: Case) -> Iterator[Finding]:
    suppressions = cache(find_suppressions)
    for rule in all_rules().values():
        if rule.roles and whole.role not in rule.roles:
            continue
        for case in [whole] if rule.through_calls else whole.processes:
            diagram = case.diagram
            for each in rule.check(case):
                excuses = (s for s in suppressions(diagram) if s.reason and s.rule == rule.name and rule.suppressible)
                if any(excuse.covers(diagram, each.element) for excuse in excuses):
                    continue
                report = Violation(each.element, each.line, each.message) if isinstance(each, Problem) else each
                yield Finding(
                    file=report.file or diagram.process_of(report.element).name,
                    line=report.line,
                    element=report.element,
                    rule=rule.name,
                    severity=report.severity or rule.severity,
                    message=report.message,
                    run=report.run,
                    diagram=diagram,
                )
