"""`db`: the database itself."""

from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.display import remark
from maestro_queues.cli.options import HERE, DatabaseOption, ProjectOption
from maestro_queues.project.folder import load_project
from maestro_queues.store.backup import back_up, back_up_attachments, contents_named
from maestro_queues.store.files import FilesUnavailable, files_at

app = typer.Typer(name="db", no_args_is_help=True)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The copy to write. It must not exist yet.")],
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Copy a SQLite database, and its attachments, while workers run. Exits 1 if an attachment is not copied."""
    loaded = load_project(project)
    back_up(loaded.database_url(database), file)
    print(f"Copied to {file}. To work from the copy, pass --database sqlite:///{file.resolve().as_posix()}")
    if not (contents := contents_named(file, loaded.name)):
        return
    store, copy = loaded.attachments_location, file.with_name(f"{file.name}.attachments")
    try:
        missing = back_up_attachments(files_at(store), contents, copy)
    except FilesUnavailable as error:
        remark(f"Error: The backup lacks attachments. {error}")
        raise typer.Exit(1) from error
    print(f"The attachments are in {copy}. To restore them, copy what it holds into {store}.")
    if missing:
        remark(f"Error: The backup lacks {missing:,} of them: they are not in {store}, or were removed meanwhile.")
        raise typer.Exit(1)
