"""The project as the page needs it: its files, its queues, and sample items."""

from typing import Any

from maestro_queues.designer.files import DiagramFiles
from maestro_queues.designer.xml_text import parse_tags
from maestro_queues.errors import MaestroError
from maestro_queues.intake.source import read_source
from maestro_queues.intake.source_item import ORIGIN
from maestro_queues.lint.schemas import field_paths
from maestro_queues.lint.uses import uses_in
from maestro_queues.project.folder import BadProject, Project
from maestro_queues.runtime.workspace import Workspace

_MOST_ROWS = 200


def overview(project: Project, files: DiagramFiles) -> dict[str, Any]:
    inside = (use for use in uses_in(project) if use.path.is_relative_to(files.root))
    used = {use.path.relative_to(files.root).as_posix(): use for use in inside}
    present = files.names()
    return {
        "name": project.root.name,
        "root": str(project.root),
        "files": [
            {"path": name, "exists": name in present, "role": use and use.role, "use": use and use.name}
            for name in sorted({*present, *filter(files.may_hold, used)})
            for use in [used.get(name)]
        ],
        "callable": {name: file for file in present for name in _callable_in(files, file)},
        "queues": {name: _fields(project, name) for name in project.settings.queues},
    }


def source_rows(project: Project, queue: str, database_url: str) -> list[dict[str, Any]]:
    """The first source items of each dispatcher that feeds the queue from a file."""
    feeding = [
        name
        for name, dispatcher in project.settings.dispatchers.items()
        if dispatcher.source and (dispatcher.queue or "").casefold() == queue.casefold()
    ]
    with Workspace(project, database_url, keep_stored_settings=False) as workspace:
        read = (read_source(project, name, workspace.queue_as_declared(queue)) for name in feeding)
        rows = [item for source in read for item in source.items[:_MOST_ROWS]]
    return [{key: value for key, value in row.items() if key != ORIGIN and value is not None} for row in rows]


def _callable_in(files: DiagramFiles, name: str) -> list[str]:
    try:
        root = parse_tags(files.read(name).text.encode())
    except MaestroError:
        return []  # Opening it says why.
    return [
        each.values["id"] for each in root.children if each.kind[1] in ("process", "decision") and "id" in each.values
    ]


def _fields(project: Project, queue: str) -> dict[str, str]:
    try:
        return field_paths(project.schema(project.queue(queue).payload_schema) or {})
    except BadProject:
        return {}  # A finding says why.
