"""`items`: find items, and act on one or on all that a filter matches."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli import item_actions
from maestro_queues.cli.display import (
    export_format,
    local,
    print_json,
    print_json_list,
    print_table,
    remark,
    write_export,
)
from maestro_queues.cli.item_display import print_item, print_items
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.selecting import Selection, selecting
from maestro_queues.operations.detail import item_detail
from maestro_queues.operations.export import export_items
from maestro_queues.operations.failures import failure_groups
from maestro_queues.operations.search import count_items, stream_items
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="items", no_args_is_help=True)

Queue = Annotated[str, typer.Argument(metavar="QUEUE")]

_LISTED = 50


@app.command("list")
@selecting
def list_(
    selection: Selection,
    queue: Queue,
    limit: Annotated[
        int | None,
        typer.Option(min=0, max=10**9, metavar="N", help=f"0 for all. Default: {_LISTED}, or all with --json."),
    ] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the items that match, oldest first."""
    most = (_LISTED if limit is None and not as_json else limit) or None
    with selection.opened(queue) as (workspace, wanted):
        with workspace.database.read() as tx:
            now = tx.now
        found = islice(stream_items(workspace.database, wanted, newest_first=newest_first, reveal=True), most)
        if as_json:
            print_json_list(item.as_json(now) for item in found)
        elif not (listed := list(found)):
            remark("No item matches.")
        else:
            print_items(listed, workspace.project.zone, now)
            with workspace.database.read() as tx:
                if len(listed) == most and (total := count_items(tx, wanted, reveal=True)) > len(listed):
                    remark(f"Showing {most:,} of {total:,}. --limit 0 shows all.")


@app.command()
def show(
    item_id: Annotated[int, typer.Argument(metavar="ID")],
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show an item, with its attempts, path, logs and comments."""
    with Workspace.open(project, database) as workspace, workspace.database.read() as tx:
        detail, now = item_detail(tx, item_id, reveal=True), tx.now
    if as_json:
        print_json(detail.as_json(now))
    else:
        print_item(detail, workspace.project.zone, now)


@app.command()
@selecting
def failures(selection: Selection, queue: Queue, as_json: JsonOption = False) -> None:
    """Group the failed items by cause. Any other command takes a group's key as --cause."""
    with selection.opened(queue) as (workspace, wanted), workspace.database.read() as tx:
        groups, zone = failure_groups(tx, wanted, limit=None, reveal=True).groups, workspace.project.zone
    if as_json:
        print_json([group.as_json() for group in groups])
    elif not groups:
        remark("No failed item matches.")
    else:
        rows = [
            (g.key, f"{g.count:,}", g.type, local(g.first_seen, zone), local(g.last_seen, zone), g.cause)
            for g in groups
        ]
        print_table(("Key", "Items", "Type", "First seen", "Last seen", "Cause"), rows)


@app.command()
@selecting
def export(
    selection: Selection,
    queue: Queue,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file. Default: standard output.")] = None,
    form: Annotated[
        Literal["csv", "jsonl"] | None, typer.Option("--format", help="Default: by the file's name, else csv.")
    ] = None,
    masked: Annotated[bool, typer.Option("--masked", help="Hide sensitive fields, for a file to pass on.")] = False,
) -> None:
    """Write the items that match as CSV or JSON Lines."""
    chosen = export_format(form, output)
    with selection.opened(queue) as (workspace, wanted):
        write_export(export_items(workspace.database, wanted, chosen, reveal=not masked), output)


app.add_typer(item_actions.app)
