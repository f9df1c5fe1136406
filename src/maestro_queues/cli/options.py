"""Options that many commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from maestro_queues.access.roles import Role
from maestro_queues.errors import Invalid
from maestro_queues.jsondata import plain
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.forms import typed_value
from maestro_queues.runtime.workspace import Workspace

HERE = Path()

ProjectOption = Annotated[Path, typer.Option("--project", metavar="DIR", help="The folder that holds maestro.toml.")]
DatabaseOption = Annotated[
    str | None,
    typer.Option(
        "--database",
        metavar="URL",
        help="A SQLite or PostgreSQL URL. Default: MAESTRO_QUEUES_DATABASE, else .maestro/queues.db in the project.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
InputOption = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=JSON", help="A process input. What is not JSON is text.")
]
ConcurrencyOption = Annotated[
    int | None, typer.Option(min=1, max=10_000, metavar="N", help="Instances to run at once for each queue.")
]


@contextmanager
def local_caller(project: Path, database: str | None, *queues: str | None, masked: bool = False) -> Iterator[Caller]:
    """Runs a command's operations. Any of `queues` that so far is only in maestro.toml is stored first."""
    with Workspace.open(project, database) as workspace:
        for name in queues:
            if name is not None and workspace.project.find_queue(name):
                workspace.queue(name)
        yield Caller.local(workspace, Role.VIEWER if masked else Role.ADMIN)


def named_values(pairs: list[str] | None, option: str = "--input") -> dict[str, Any]:
    """Read NAME=JSON pairs."""
    values = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals or not name:
            raise Invalid(f"{option} {pair}: write NAME=VALUE.")
        values[name] = typed_value(text, f"{option} {name}: the value")
    return dict(plain(values, option, wrapping=1))
