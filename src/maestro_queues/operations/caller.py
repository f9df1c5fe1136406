"""Who runs a command, and what the command is given inside a transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from maestro_queues.access.principal import UNRESTRICTED, Principal
from maestro_queues.access.roles import Role
from maestro_queues.errors import MaestroError
from maestro_queues.operations.viewer import Viewer
from maestro_queues.operations.views import RecordView
from maestro_queues.project.folder import Project
from maestro_queues.queues.item import Item
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Actor, Transaction

Shown = TypeVar("Shown", bound=RecordView)


@dataclass(frozen=True, kw_only=True)
class Context:
    """One transaction of a caller. Whatever it looks up by name or id is within the caller's queues."""

    tx: Transaction
    principal: Principal
    project: Project

    @cached_property
    def viewer(self) -> Viewer:
        return Viewer(self.tx, self.principal)

    def show(self, view: type[Shown], record: object) -> Shown:
        """A stored record, as this caller may see it."""
        return self.show_all(view, [record])[0]

    def show_all(self, view: type[Shown], records: Sequence[Any]) -> list[Shown]:
        return [view.of(record, self.tx.now) for record in self.viewer.show(records)]

    def queue(self, name: str) -> Queue:
        return self.principal.queue(self.tx, name)

    def queue_ids(self, name: str | None) -> tuple[int, ...] | None:
        """That queue's id, or without a name those of all the caller's. None is every queue."""
        if name is not None:
            return (self.queue(name).id,)
        return None if self.principal.queue_ids is None else tuple(self.principal.queue_ids)

    def item(self, item_id: int) -> Item:
        return self.principal.item(self.tx, item_id)


@dataclass(frozen=True, kw_only=True)
class Caller:
    workspace: Workspace
    principal: Principal
    actor: Actor | None = None
    """In whose name changes are recorded. None is the user of this machine."""
    entry_point: str = "the command line"
    """As a dispatcher's report names what started it."""
    progress: Callable[[int, int], None] | None = None
    """Told how many of how many are done, by a command that takes long."""

    @staticmethod
    def local(workspace: Workspace, role: Role = Role.ADMIN) -> "Caller":
        """The user of this machine. A lesser role is for output that is to be passed on."""
        return Caller(workspace=workspace, principal=replace(UNRESTRICTED, role=role))

    @contextmanager
    def read(self) -> Iterator[Context]:
        with self.workspace.database.read() as tx, self.within(tx) as context:
            yield context

    @contextmanager
    def write(self) -> Iterator[Context]:
        with self.workspace.database.write(self.actor) as tx, self.within(tx) as context:
            yield context

    def context(self, tx: Transaction) -> Context:
        return Context(tx=tx, principal=self.principal, project=self.workspace.project)

    @contextmanager
    def within(self, tx: Transaction) -> Iterator[Context]:
        """A refusal that is raised in the block leaves through the viewer."""
        context = self.context(tx)
        try:
            yield context
        except MaestroError as error:
            error.args = (context.viewer.refusal(error),)
            raise
