"""Options that many commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import plain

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


def named_values(pairs: list[str] | None, option: str = "--input") -> dict[str, Any]:
    """Read NAME=JSON pairs. A value that starts like JSON must be JSON; any other may be plain text."""
    values = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals or not name:
            raise Invalid(f"{option} {pair}: write NAME=VALUE.")
        try:
            values[name] = json.loads(text)
        except (ValueError, RecursionError) as error:
            if text.lstrip().startswith(("{", "[", '"')):
                raise Invalid(f"{option} {name}: the value is not valid JSON: {error}") from error
            values[name] = text
    return dict(plain(values, option, wrapping=1))
