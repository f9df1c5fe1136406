"""`items attach` and `items download`: an item's files."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.display import print_json, remark, say, write_export
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.errors import Conflict, Invalid, NotFound, did_you_mean
from maestro_queues.operations.commands.attachments import AttachFile, ListAttachments, OpenAttachment

app = typer.Typer()

ItemId = Annotated[int, typer.Argument(metavar="ID")]

_PIECE = 256 * 1024


@app.command()
def attach(
    item_id: ItemId,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Default: the file's own.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Attach a file to an item. It cannot replace another of the same name."""
    try:
        content = file.open("rb")
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from error
    with content, local_caller(project, database) as caller:
        attached = caller.run(AttachFile, item_id=item_id, name=name or file.name, file=content)
    if as_json:
        print_json(attached)
    else:
        say(f"Attached {attached.name} ({attached.size:,} bytes) to item {item_id}.")


@app.command()
def download(
    item_id: ItemId,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: all.")] = None,
    to: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="No file in it is overwritten.")] = Path(),
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Save an item's attachments, as they were when this attempt ended."""
    with local_caller(project, database) as caller:
        listed = caller.run(ListAttachments, item_id=item_id)
        latest = {each.name: each for each in listed if each.item_id <= item_id}
        wanted = list(dict.fromkeys(names or latest))
        for name in wanted:
            if name not in latest:
                raise NotFound(f"Item {item_id} has no attachment '{name}'.{did_you_mean(name, latest)}")
            if (to / name).exists():
                raise Conflict(f"{to / name} exists already. Remove it, or name another folder with --to.")
        if not wanted:
            remark(f"Item {item_id} has no attachments.")
            return
        try:
            to.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"{to} cannot be written: {error.strerror}.") from error
        for name in wanted:
            with caller.run(OpenAttachment, item_id=item_id, attachment_id=latest[name].id).content as content:
                write_export(iter(partial(content.read, _PIECE), b""), to / name)
