"""What the page is told about a diagram that is being drawn: the validator's findings, and its place in the project."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.dependencies import WithDraft
from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.effects import takes_declaration
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.reader import parse_diagram, read_diagram
from maestro_queues.diagram.vocabulary import ITEM, MARK_INPUTS, OUTCOME, SOURCE
from maestro_queues.lint.case import Case
from maestro_queues.lint.checking import cases_of, lint_cases
from maestro_queues.lint.declared_handlers import DeclaredHandlers, UnreadableHandlers
from maestro_queues.lint.finding import Finding
from maestro_queues.lint.formats.pytest_file import as_pytest
from maestro_queues.lint.proof.prover import MAX_STATES
from maestro_queues.lint.schemas import field_paths
from maestro_queues.lint.uses import Use, uses_in
from maestro_queues.project.folder import Project


def check(project: Project, path: Path, source: bytes) -> dict[str, Any]:
    name = path.relative_to(project.root).as_posix()
    drawn, folder = parse_diagram(source, name), WithDraft(project.root, name=name, source=source)
    uses = [use for use in uses_in(project) if use.path == path]
    callers = [] if uses else _callers(project, folder)
    cases = callers or cases_of(drawn, None, uses, folder, MAX_STATES)
    diagram, use = cases[0].diagram, cases[0].use
    role, handlers = None if callers else cases[0].role, _handlers(use)
    ids = {node: _id_in(name, diagram, node.id) if callers else node.id for node in diagram.nodes.values()}
    findings = [each for each in lint_cases(cases) if each.file == name or not callers]
    return {
        "findings": [_shown(each, name if callers else None) for each in findings],
        "role": role,
        "isPython": diagram.language == "python",
        "use": use and {"name": use.name, "section": use.section, "handlers": use.settings.handlers},
        "steps": {key: _step(node, use, handlers) for node, key in ids.items() if key},
        "names": _names(drawn if callers else diagram, role, use),
    }


def _callers(project: Project, folder: WithDraft) -> list[Case]:
    """A process that is only called has no role of its own, so it is checked as part of the diagrams that call it."""
    cases = []
    for use in uses_in(project):
        with suppress(DiagramError):
            caller = read_diagram(use.path, Path(os.path.relpath(use.path, project.root)).as_posix())
            cases += cases_of(caller, None, [use], folder, MAX_STATES)
    return [case for case in cases if any(each.name == folder.name for each in case.diagram.called.values())]


def _shown(finding: Finding, called_file: str | None) -> dict[str, Any]:
    shown: dict[str, Any] = finding.as_json() | {"test": as_pytest([finding])}
    if called_file and finding.diagram:
        own = partial(_id_in, called_file, finding.diagram)
        shown["element"] = own(finding.element or "")
        for step in shown["run"]:
            step["element"], step["flows"] = own(step["element"]), list(map(own, step["flows"]))
    return shown


def _id_in(file: str, diagram: Diagram, element: str) -> str:
    """The id that an element has in a called file. Empty if it is drawn in another."""
    return element.rpartition("/")[2] if diagram.process_of(element).name == file else ""


def _handlers(use: Use | None) -> DeclaredHandlers:
    try:
        return use.handlers if use else DeclaredHandlers()
    except UnreadableHandlers:
        return DeclaredHandlers()  # A finding says why.


def _step(node: Node, use: Use | None, handlers: DeclaredHandlers) -> dict[str, Any]:
    found = handlers.find(node) if node.behaviour in (Behaviour.HANDLER, Behaviour.HTTP) else None
    return {
        "behaviour": node.behaviour,
        "mark": node.mark,
        "declaresEffect": takes_declaration(node),
        "source": use.source if use and not found and is_named(node, "fetch_source") else None,
        "handler": found and vars(found),
    }


def _names(diagram: Diagram, role: str | None, use: Use | None) -> dict[str, str]:
    """What an expression may read besides the declared variables, each with its type or its meaning."""
    builtin = {"performer": (ITEM, OUTCOME, *MARK_INPUTS), "dispatcher": (SOURCE,)}.get(role or "", ())
    names = {f"vars.{name}": "the pattern's" for name in builtin}
    names |= {f"bindings.{name}": "binding" for name in (*diagram.bindings, *(use.bindings if use else ()))}
    if role == "performer":
        names |= {f"metadata.QueueItem.{name}": "of the item" for name in ("Reference", "Priority", "RetryNumber")}
    if use and role == "performer" and (schema := use.schema_of(use.name)):
        inside = ".SpecificContent" * (use.project.queue(use.name).queue_item == "record")
        for variable in diagram.analysis.item_ids:
            names |= {f"vars.{variable}{inside}.{path}": kind for path, kind in field_paths(schema).items()}
    return names
