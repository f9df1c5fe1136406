"""Options that many commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import typed_value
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
ReasonOption = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the history.")]
MaskedOption = Annotated[bool, typer.Option("--masked", help="Hide sensitive values, for output to pass on.")]
ConcurrencyOption = Annotated[
    int | None, typer.Option(min=1, max=10_000, metavar="N", help="Instances to run at once for each queue.")
]


def named_values(pairs: list[str] | None, option: str = "--input") -> dict[str, Any]:
    """Read NAME=JSON pairs."""
    values = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals or not name:
            raise Invalid(f"{option} {pair}: write NAME=VALUE.")
        values[name] = typed_value(text, f"{option} {name}: the value")
    return dict(plain(values, option, wrapping=1))
