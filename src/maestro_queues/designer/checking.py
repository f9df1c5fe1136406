"""What the page is told about a diagram that is being drawn: the validator's findings, and its place in the project."""

from pathlib import Path
from typing import Any

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.dependencies import Folder
from maestro_queues.diagram.effects import DECLARED_IN_DIAGRAM
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.diagram.vocabulary import ITEM, MARK_INPUTS, OUTCOME, SOURCE
from maestro_queues.lint.checking import cases_of, lint_cases
from maestro_queues.lint.declared_handlers import DeclaredHandlers, UnreadableHandlers
from maestro_queues.lint.formats.pytest_file import as_pytest
from maestro_queues.lint.proof.prover import MAX_STATES
from maestro_queues.lint.schemas import field_paths
from maestro_queues.lint.uses import Use, uses_in
from maestro_queues.project.folder import Project


def check(project: Project, path: Path, source: bytes) -> dict[str, Any]:
    name = path.relative_to(project.root).as_posix()
    uses = [use for use in uses_in(project) if use.path == path]
    cases = cases_of(parse_diagram(source, name), None, uses, Folder(project.root), MAX_STATES)
    diagram, role, use = cases[0].diagram, cases[0].role, cases[0].use
    handlers = _handlers(use)
    return {
        "findings": [finding.as_json() | {"test": as_pytest([finding])} for finding in lint_cases(cases)],
        "role": role,
        "isPython": diagram.language == "python",
        "use": use and {"name": use.name, "section": use.section, "handlers": use.settings.handlers},
        "steps": {node.id: _step(node, use, handlers) for node in diagram.nodes.values()},
        "names": _names(diagram, role, use),
    }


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
        "declaresEffect": node.behaviour in DECLARED_IN_DIAGRAM,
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
