"""Give one diagram a role, settings and queues, whether or not a project names it."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from maestro_queues.diagram.calls import link
from maestro_queues.diagram.dependencies import Folder, WithDraft, split_reference
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour
from maestro_queues.diagram.reader import in_language, parse_diagram, read_diagram, with_process
from maestro_queues.engine.program import load_program
from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.expressions.python_text import Language
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.handlers.loading import load_handlers
from maestro_queues.lint.case import role_by_content
from maestro_queues.lint.uses import Use, uses_in
from maestro_queues.project.folder import SETTINGS_FILE, Project, load_project
from maestro_queues.project.settings import DispatcherSettings, QueueSettings, Settings
from maestro_queues.runtime.deployment import Deployment, is_bound

_OWN_NAME = "trial"
_ANY_ITEM = QueueSettings(unique_reference="off")


def stage(
    path: Path,
    *,
    folder: Path | None = None,
    name: str | None = None,
    handlers: Path | None = None,
    resources: Path | None = None,
    has_item: bool = False,
    source: bytes | None = None,
    with_handlers: bool = True,
    language: Language | None = None,
) -> Deployment:
    """`name` chooses among the queues and dispatchers that share the diagram. The validator is not asked.

    `source` is a draft of the file. Without handlers, none of the project's code is imported.
    """
    written, process = split_reference(str(path))
    diagram = with_process(read_diagram(written) if source is None else parse_diagram(source, written), process)
    diagram = in_language(diagram, language or "maestro")
    path = Path(written).resolve()
    project = load_project(folder) if folder is not None else project_of(path)
    is_project = (project.root / SETTINGS_FILE).is_file()
    if (use := _use(project, path, name, process)) is None:
        use = _new_use(project, path, link(diagram, Folder(project.root, is_project)), has_item)
    elif process is None and use.path == path:
        diagram = with_process(diagram, use.process)
    use = replace(use, settings=use.settings.model_copy(update={"language": language or use.settings.language}))
    if source is not None and use.settings.language == "python":
        raise Invalid(f"A Python diagram is code, so only its file can be run: maestro-queues try {written}")
    diagram = in_language(diagram, use.settings.language)
    file = use.settings.handlers if handlers is None else str(handlers.resolve())
    found = load_handlers(project.root, file if with_handlers else None)
    calls = Folder(project.root, is_project)
    if source is not None:
        # A call looks beside its caller first, and knows the caller's file by its content.
        calls = WithDraft(project.root, name=path.relative_to(project.root).as_posix(), source=source)
    has_handler = partial(is_bound, found) if with_handlers else use.has_handler
    program = load_program(
        link(diagram, calls, has_handler=has_handler, bindings=use.bindings), script_engine=found.script_engine
    )
    if resources is not None:
        _stand_in(found, project, resources)
    settings = project.settings
    queues, dispatchers = dict(settings.queues), dict(settings.dispatchers)
    named = program.queue_names(use.bindings)
    if isinstance(use.settings, QueueSettings):
        queues[use.name] = use.settings
    else:
        # A diagram that stands alone may add items without saying where.
        queue = use.settings.queue or (_OWN_NAME if None in named else None)
        dispatchers[use.name] = use.settings.model_copy(update={"queue": queue})
        named.add(queue)
    for wanted in sorted(filter(None, named)):
        if wanted.casefold() not in {known.casefold() for known in queues}:
            queues[wanted] = _ANY_ITEM
    project = replace(project, settings=settings.model_copy(update={"queues": queues, "dispatchers": dispatchers}))
    return Deployment(project=project, role=use.role, name=use.name, program=program, handlers=found)


def _stand_in(handlers: Handlers, project: Project, file: Path) -> None:
    if not (substitutes := load_handlers(project.root, str(file.resolve())).resources):
        raise NotFound(f"{file} declares no @resource.")
    for each in substitutes.values():
        handlers.replace_resource(each)


def project_of(path: Path) -> Project:
    """The project around the file, else the current folder's if it names the file, else an empty one."""
    for folder in path.parents:
        if (folder / SETTINGS_FILE).is_file():
            return load_project(folder)
    if Path(SETTINGS_FILE).is_file() and _use(here := load_project(), path, None) is not None:
        return here
    return Project(root=path.parent, settings=Settings())


def _use(project: Project, path: Path, name: str | None, process: str | None = None) -> Use | None:
    uses = uses_in(project)
    if name is None:
        return next((use for use in uses if use.path == path and process in (None, use.process)), None)
    # By name, the diagram may also be a draft of the one that the project runs there.
    for use in sorted(uses, key=lambda use: use.path != path):
        if use.name == name:
            return use
    hint = did_you_mean(name, [use.name for use in uses])
    raise NotFound(f"The project has no dispatcher, and no queue with a performer, called '{name}'.{hint}")


def _new_use(project: Project, path: Path, diagram: Diagram, has_item: bool) -> Use:
    name = _OWN_NAME
    taken = {each.casefold() for each in (*project.settings.queues, *project.settings.dispatchers)}
    while name in taken:
        name += "_"
    if not has_item and not diagram.having(Behaviour.MARK) and role_by_content(diagram) != "performer":
        return Use(project=project, name=name, settings=DispatcherSettings(diagram=str(path)), path=path)
    performer: dict[str, Any] = {"performer": str(path)}
    return Use(project=project, name=name, settings=_ANY_ITEM.model_copy(update=performer), path=path)
