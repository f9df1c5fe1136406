"""`init`: write a starter project."""

from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.patterns.starter import write_starter

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it. The folder is made if need be.")],
    variant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="both (the default), dispatcher or performer; single-item, no-defer, failure-escalation. "
            "Repeat the option to combine them.",
        ),
    ] = None,
) -> None:
    starter = write_starter(folder, variant or ())
    print(f"Wrote {', '.join(starter.written)} in {folder}.")
    for name in starter.kept:
        print(f"Kept your {name}." + (" Add the line .maestro/ to it." if name == ".gitignore" else ""))
    print("\nNext, in that folder:")
    if "dispatcher" not in starter.roles:
        print("  maestro-queues add orders orders.csv")
    print("  maestro-queues run")
