"""What a project does with each of its diagrams."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from maestro_queues.diagram.calls import link
from maestro_queues.diagram.dependencies import Folder, split_reference
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import DiagramRole, Node
from maestro_queues.diagram.reader import in_language, with_process
from maestro_queues.lint.declared_handlers import DeclaredHandlers, UnreadableHandlers, declared_handlers
from maestro_queues.project.folder import BadProject, Project
from maestro_queues.project.secrets import withheld
from maestro_queues.project.settings import DispatcherSettings, QueueSettings


@dataclass(frozen=True, kw_only=True)
class Use:
    project: Project
    name: str
    """Of the queue that the diagram performs, or of the dispatcher that it is."""
    settings: QueueSettings | DispatcherSettings
    path: Path
    process: str | None = None

    @property
    def role(self) -> DiagramRole:
        return "performer" if isinstance(self.settings, QueueSettings) else "dispatcher"

    @property
    def section(self) -> str:
        return f"[{'queues' if self.role == 'performer' else 'dispatchers'}.{self.name}]"

    @property
    def default_queue(self) -> str | None:
        return self.settings.queue if isinstance(self.settings, DispatcherSettings) else None

    @property
    def source(self) -> str | None:
        return self.settings.source if isinstance(self.settings, DispatcherSettings) else None

    @property
    def bindings(self) -> dict[str, Any]:
        return withheld(self.project.settings.bindings | self.settings.bindings)

    @cached_property
    def handlers(self) -> DeclaredHandlers:
        """Raises UnreadableHandlers."""
        file = self.settings.handlers
        return declared_handlers(self.project.root, file) if file else DeclaredHandlers()

    def linked(self, diagram: Diagram, folder: Folder | None = None) -> Diagram:
        """The process of the file that the project runs, with those that it calls."""
        own = with_process(in_language(diagram.unlinked or diagram, self.settings.language), self.process)
        folder = folder or Folder(self.project.root)
        return link(own, folder, has_handler=self.has_handler, bindings=self.bindings)

    def has_handler(self, node: Node) -> bool:
        try:
            return self.handlers.find(node) is not None
        except UnreadableHandlers:
            return False

    def schema_of(self, queue: str) -> dict[str, Any] | None:
        """None too if it cannot be read, which `bad-project` reports."""
        try:
            return self.project.schema(self.project.queue(queue).payload_schema)
        except BadProject:
            return None


def uses_in(project: Project) -> list[Use]:
    named: list[tuple[str, QueueSettings | DispatcherSettings, str | None]] = [
        *((name, queue, queue.performer) for name, queue in project.settings.queues.items()),
        *((name, dispatcher, dispatcher.diagram) for name, dispatcher in project.settings.dispatchers.items()),
    ]
    return [
        Use(project=project, name=name, settings=settings, path=(project.root / file).resolve(), process=process)
        for name, settings, reference in named
        if reference
        for file, process in [split_reference(reference, project.root)]
    ]
