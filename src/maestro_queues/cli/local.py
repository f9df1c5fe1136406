"""Run operations as the user of this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import Any

from maestro_queues.access.principal import MASKED, UNRESTRICTED
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.command import Command, Result
from maestro_queues.operations.fields import LONGEST_PAGE
from maestro_queues.runtime.workspace import Workspace


class LocalCaller(Caller):
    @property
    def zone(self) -> tzinfo:
        return self.workspace.project.zone

    def run(self, command: type[Command[Result]], /, **values: Any) -> Result:
        """A value of None is an option that was not given."""
        return command.parse({name: value for name, value in values.items() if value is not None}).run(self)

    def every(self, command: type[Command[Any]], listed: str, /, **values: Any) -> Iterator[Any]:
        """What each page of a command holds in its field `listed`."""
        cursor = None
        while True:
            page = self.run(command, **values, cursor=cursor, limit=LONGEST_PAGE)
            yield from getattr(page, listed)
            if (cursor := page.next_cursor) is None:
                return


@contextmanager
def local_caller(
    project: Path, database: str | None, *queues: str | None, masked: bool = False
) -> Iterator[LocalCaller]:
    """Any of `queues` that so far is only in maestro.toml is stored first."""
    with Workspace.open(project, database) as workspace:
        for name in queues:
            if name is not None and workspace.project.find_queue(name):
                workspace.queue(name)
        yield LocalCaller(workspace=workspace, principal=MASKED if masked else UNRESTRICTED)
