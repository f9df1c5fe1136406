"""A project together with its database."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Self

from maestro_queues.project.folder import Project, load_project
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.queue import Queue, get_queue, list_queues
from maestro_queues.store.clock import Clock
from maestro_queues.store.connect import parse_url
from maestro_queues.store.database import Database


class Workspace:
    """The database is opened on first use, so that a command which cannot start has changed nothing."""

    def __init__(
        self, project: Project, database_url: str | None = None, *, clock: Clock | None = None, looking: bool = False
    ) -> None:
        """With `looking`, stored queues keep their settings: a glance from an old checkout must not change them."""
        self.project = project
        self._url = project.database_url(database_url)
        self._clock = clock
        self._looking = looking
        self._database: Database | None = None
        self._opening = threading.Lock()

    @classmethod
    def open(cls, folder: Path | str = ".", database_url: str | None = None, *, looking: bool = False) -> Self:
        return cls(load_project(folder), database_url, looking=looking)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    @property
    def database(self) -> Database:
        if self._database is None:
            with self._opening:
                self._database = self._database or self._open()
        return self._database

    def queue(self, name: str) -> Queue:
        """A queue of the project, or one that a client has made."""
        self.require_queue(name)
        with self.database.read() as tx:
            return get_queue(tx, name)

    def require_queue(self, name: str) -> None:
        """Raise if there is no such queue, without making a database in order to find that out."""
        if name.casefold() in (known.casefold() for known in self.project.settings.queues):
            return
        url = parse_url(self._url)
        if url.drivername == "sqlite" and not Path(url.database or "").exists():
            self.project.queue(name)
        with self.database.read() as tx:
            get_queue(tx, name)

    @cached_property
    def _declarations(self) -> list[Declaration]:
        project = self.project
        return [
            Declaration(
                name=name,
                policy=QueuePolicy.model_validate({key: getattr(settings, key) for key in QueuePolicy.model_fields}),
                schema=project.schema(settings.payload_schema),
                output_schema=project.schema(settings.output_schema),
                analytics_schema=project.schema(settings.analytics_schema),
                has_performer=settings.performer is not None,
            )
            for name, settings in project.settings.queues.items()
        ]

    def _open(self) -> Database:
        for declaration in self._declarations:
            declaration.check()
        database = Database(self._url, clock=self._clock)
        try:
            with database.read() as tx:
                stored = {queue.name.casefold(): queue for queue in list_queues(tx)}
            changed = [
                wanted
                for wanted in self._declarations
                if not (queue := stored.get(wanted.name.casefold())) or not (self._looking or wanted.describes(queue))
            ]
            if changed:
                with database.write() as tx:
                    for wanted in changed:
                        declare_queue(tx, wanted)
        except BaseException:
            database.close()
            raise
        return database
