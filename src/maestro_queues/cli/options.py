"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
