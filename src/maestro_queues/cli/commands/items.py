"""`items`: find items, and act on one or on all that a filter matches."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli import item_actions
from maestro_queues.cli.acting import describe_sample_retry
from maestro_queues.cli.display import (
    export_format,
    local,
    print_json,
    print_json_list,
    print_table,
    remark,
    say,
    write_export,
)
from maestro_queues.cli.item_display import print_item, print_items
from maestro_queues.cli.model_options import with_options
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, local_caller
from maestro_queues.cli.selecting import FILTERS
from maestro_queues.errors import Invalid
from maestro_queues.operations.detail import item_detail
from maestro_queues.operations.export import export_items
from maestro_queues.operations.failures import failure_groups
from maestro_queues.operations.filters import ItemConditions, ItemFilter
from maestro_queues.operations.sample_first import (
    cancel_sample_retry,
    get_sample_retry,
    list_sample_retries,
    sample_retry_items,
)
from maestro_queues.operations.search import count_items, stream_items
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="items", no_args_is_help=True)

Queue = Annotated[str, typer.Argument(metavar="QUEUE")]

_LISTED = 50


@app.command("list", cls=with_options(FILTERS))
def list_(
    ctx: typer.Context,
    queue: Queue,
    limit: Annotated[
        int | None,
        typer.Option(min=0, max=10**9, metavar="N", help=f"0 for all. Default: {_LISTED}, or all with --json."),
    ] = None,
    newest_first: Annotated[bool, typer.Option("--newest-first")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List the items that match, oldest first."""
    most = (_LISTED if limit is None and not as_json else limit) or None
    with _matching(ctx, queue, project, database) as (workspace, wanted):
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


@app.command(cls=with_options(FILTERS))
def failures(
    ctx: typer.Context,
    queue: Queue,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Group the failed items by cause. Any other command takes a group's key as --cause."""
    with _matching(ctx, queue, project, database) as (workspace, wanted), workspace.database.read() as tx:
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


@app.command(cls=with_options(FILTERS))
def export(
    ctx: typer.Context,
    queue: Queue,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="A new file. Default: standard output.")] = None,
    form: Annotated[
        Literal["csv", "jsonl"] | None, typer.Option("--format", help="Default: by the file's name, else csv.")
    ] = None,
    masked: Annotated[bool, typer.Option("--masked", help="Hide sensitive fields, for a file to pass on.")] = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Write the items that match as CSV or JSON Lines."""
    chosen = export_format(form, output)
    with _matching(ctx, queue, project, database) as (workspace, wanted):
        write_export(export_items(workspace.database, wanted, chosen, reveal=not masked), output)


@app.command()
def samples(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one, item by item.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Release no more of its items.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show the latest sample-first retries, or cancel one."""
    if cancel and number is None:
        raise Invalid("Name the sample-first retry to cancel.")
    with Workspace.open(project, database) as workspace:
        if cancel and number is not None:
            with workspace.database.write() as tx:
                cancel_sample_retry(tx, number)
        with workspace.database.read() as tx:
            runs = list_sample_retries(tx) if number is None else [get_sample_retry(tx, number)]
            members = [] if number is None else sample_retry_items(tx, number, limit=None)
    if as_json:
        listed = [run.as_json() for run in runs]
        return print_json(listed if number is None else listed[0] | {"items": [each.as_json() for each in members]})
    for line in map(describe_sample_retry, runs):
        say(line)
    if not runs:
        remark("There has been no sample-first retry. Start one: maestro-queues items retry --queue NAME --sample 5")
    begun = (each for each in members if each.state != "held")
    print_table((), [(each.item_id, each.state, each.note or f"as item {each.retry_id}") for each in begun], "  ")
    return None


@contextmanager
def _matching(
    ctx: typer.Context, queue: str, project: Path, database: str | None
) -> Iterator[tuple[Workspace, ItemFilter]]:
    conditions = ItemConditions.parse(FILTERS.given(ctx))
    with local_caller(project, database, queue) as caller:
        with caller.read() as context:
            wanted = conditions.within(context, queue)
        yield caller.workspace, wanted


app.add_typer(item_actions.app)
