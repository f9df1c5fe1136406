"""`db`: the database itself."""

from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.options import HERE, DatabaseOption, ProjectOption
from maestro_queues.project.folder import load_project
from maestro_queues.store.backup import back_up, back_up_attachments

app = typer.Typer(name="db", no_args_is_help=True)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to write. It must not exist yet.")],
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Copy a SQLite database, and a folder of attachments, while workers run."""
    loaded = load_project(project)
    back_up(loaded.database_url(database), file)
    print(f"Copied to {file}. To work from the copy, pass --database sqlite:///{file.resolve().as_posix()}")
    if (folder := Path(loaded.attachments_location)).is_dir():
        back_up_attachments(folder, copy := file.with_name(f"{file.name}.attachments"))
        print(f"The attachments are in {copy}. To restore them, copy what it holds into {folder}.")
