"""A project together with its database."""

import threading
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from maestro_queues.project.folder import Project, load_project
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.queue import Queue, find_queue, get_queue, list_queues
from maestro_queues.runtime.attachment_store import AttachmentStore
from maestro_queues.runtime.listener import hear
from maestro_queues.runtime.ownership import (
    NotOwnQueue,
    declaration_of,
    find_or_create_queue,
    may_declare,
    require_free_dispatcher_name,
    require_same_rules,
)
from maestro_queues.store.clock import Clock
from maestro_queues.store.connect import parse_url
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Transaction

if TYPE_CHECKING:
    from maestro_queues.store.reading import Reading


class Workspace:
    """The database is opened on first use, so that a command which cannot start has changed nothing."""

    def __init__(
        self,
        project: Project,
        database_url: str | None = None,
        *,
        clock: Clock | None = None,
        keep_stored_settings: bool = True,
        attachments_folder: str | None = None,
    ) -> None:
        """Only what feeds, performs or purges queues turns `keep_stored_settings` off, and so stores maestro.toml's.

        Anything else may be run from an old checkout, and must not change the rules that workers follow.
        A throw-away database has an `attachments_folder` that is thrown away with it.
        """
        self.project = project
        self._url = project.database_url(database_url)
        self._clock = clock
        self._attachments_location = attachments_folder or project.attachments_location
        self._must_store_settings = not keep_stored_settings
        self._database: Database | None = None
        self._opening = threading.RLock()

    @classmethod
    def open(
        cls, folder: Path | str = ".", database_url: str | None = None, *, keep_stored_settings: bool = True
    ) -> Self:
        return cls(load_project(folder), database_url, keep_stored_settings=keep_stored_settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    @property
    def database(self) -> Database:
        if self._must_store_settings:
            with self._opening:
                if self._must_store_settings:
                    self._store_settings()
                    self._must_store_settings = False
        return self._connect()

    @cached_property
    def attachments(self) -> AttachmentStore:
        return AttachmentStore(lambda: self.database, self.project.name, self._attachments_location)

    def reading(self) -> "AbstractContextManager[Reading]":
        """A look at the database that makes, upgrades and stores nothing."""
        from maestro_queues.store.reading import reading

        return reading(self._url, self._clock)

    def queue(self, name: str) -> Queue:
        """A stored queue. One that only maestro.toml has is stored first."""
        self.require_queue(name)
        with self.database.read() as tx:
            if (queue := find_queue(tx, name)) is not None:
                return queue
        with self.database.write() as tx:
            return find_or_create_queue(tx, self.project, name) or get_queue(tx, name)

    def create_missing_queues(self) -> None:
        """For commands that show every queue, in a project that has not run yet."""
        for wanted in self._declarations:
            self.queue(wanted.name)

    def queue_as_declared(self, name: str) -> Queue:
        """For dry runs: the queue as it would be if the settings were stored. Nothing is."""
        self.require_queue(name)
        if self.project.find_queue(name) is None:
            return self.queue(name)
        wanted, stored = declaration_of(self.project, name), self._stored(name)
        if stored is None:
            return Queue(id=0, key="", pause=None, created_at=datetime.now(UTC), **vars(wanted))
        return replace(stored, **vars(wanted)) if self._would_change(wanted, stored) else stored

    def require_queue(self, name: str) -> None:
        """Raise if there is no such queue. It changes nothing."""
        if self.project.find_queue(name) is not None:
            return
        if self.is_yet_to_be_made:
            self.project.queue(name)
        with self._connect().read() as tx:
            get_queue(tx, name)

    def require_own(self, name: str, action: str) -> None:
        """Raise if the queue is another project's, which this one may not `action`. It changes nothing."""
        stored = self._stored(name)
        if stored is None or stored.origin == "api" or stored.project == self.project.name:
            return
        if self.project.find_queue(name) is None:
            is_own = self.is_in_own_folder
        else:
            is_own = self._may_declare(declaration_of(self.project, name), stored)
        if not is_own:
            raise NotOwnQueue(self.project, stored, action)

    def require_own_dispatcher(self, name: str, feeds: str | None) -> None:
        """Raise if another project has a dispatcher of this name for another queue. It changes nothing."""
        if not self.is_yet_to_be_made and not self.is_in_own_folder:
            with self._connect().read() as tx:
                require_free_dispatcher_name(tx, self.project, name, feeds)

    @cached_property
    def _declarations(self) -> list[Declaration]:
        return [declaration_of(self.project, name) for name in self.project.settings.queues]

    @cached_property
    def _file(self) -> Path | None:
        url = parse_url(self._url)
        return Path(url.database or "").absolute() if url.drivername == "sqlite" else None

    @property
    def is_yet_to_be_made(self) -> bool:
        """Whether using the database would create its file."""
        return self._file is not None and not self._file.exists()

    @property
    def is_in_own_folder(self) -> bool:
        """Such a database moves with its project, so the folder may be renamed. A link to one elsewhere is not it."""
        return self._file is not None and self._file.resolve().is_relative_to(self.project.root)

    def _connect(self) -> Database:
        if self._database is None:
            with self._opening:
                self._database = self._database or Database(
                    self._url, clock=self._clock, listener=partial(hear, project=self.project)
                )
        return self._database

    def _stored(self, name: str) -> Queue | None:
        if self.is_yet_to_be_made:
            return None
        with self._connect().read() as tx:
            return find_queue(tx, name)

    def _store_settings(self) -> None:
        declarations, database = self._declarations, self._connect()
        with database.read() as tx:
            changed = self._changed(tx, declarations)
        # One transaction each, since each takes its queue's locks.
        for wanted in changed:
            with database.write() as tx:
                # Asked again under the lock, since another project may be declaring the same name.
                tx.lock("declare")
                if self._changed(tx, [wanted]):
                    declare_queue(tx, wanted)

    def _changed(self, tx: Transaction, declarations: list[Declaration]) -> list[Declaration]:
        stored = {queue.name.casefold(): queue for queue in list_queues(tx)}
        return [wanted for wanted in declarations if self._would_change(wanted, stored.get(wanted.name.casefold()))]

    def _would_change(self, wanted: Declaration, stored: Queue | None) -> bool:
        """Raises if it would change another project's queue."""
        if stored is None or self._may_declare(wanted, stored):
            return not wanted.describes(stored)
        require_same_rules(self.project, wanted, stored)
        return False

    def _may_declare(self, wanted: Declaration, stored: Queue) -> bool:
        return self.is_in_own_folder or may_declare(wanted, stored)
