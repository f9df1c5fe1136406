"""`items`: find items, and act on one or on all that a filter matches."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli import item_actions, item_files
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
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.model_options import with_options
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, MaskedOption, ProjectOption
from maestro_queues.cli.selecting import FILTERS
from maestro_queues.errors import Invalid
from maestro_queues.operations.commands.health import GetQueueHealth
from maestro_queues.operations.commands.items import (
    CountItems,
    ExportItems,
    GetItem,
    ListFailureGroups,
    ListNextItems,
    StreamItems,
)
from maestro_queues.operations.commands.sample_retries import (
    CancelSampleRetry,
    GetSampleRetry,
    ListSampleRetries,
    ListSampleRetryItems,
)
from maestro_queues.operations.fields import LONGEST_PAGE
from maestro_queues.operations.sample_first import (
    SampleRetryItem,
)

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
    conditions = FILTERS.given(ctx)
    with local_caller(project, database, queue) as caller:
        found = islice(caller.run(StreamItems, queue=queue, newest_first=newest_first, **conditions), most)
        if as_json:
            print_json_list(found)
        elif not (listed := list(found)):
            remark("No item matches.")
        else:
            print_items(listed, caller.zone)
            if len(listed) == most and (total := caller.run(CountItems, queue=queue, **conditions)) > len(listed):
                remark(f"Showing {most:,} of {total:,}. --limit 0 shows all.")


@app.command("next")
def next_(
    queue: Queue,
    limit: Annotated[int, typer.Option(min=1, max=LONGEST_PAGE, metavar="N")] = _LISTED,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List what would be claimed next, in order."""
    with local_caller(project, database, queue) as caller:
        found = caller.run(ListNextItems, queue=queue, limit=limit)
        if as_json:
            print_json(found)
            return
        if found:
            print_items(found, caller.zone)
        if (standstill := caller.run(GetQueueHealth, queue=queue).standstill) is not None:
            remark(standstill.sentence)
        elif not found:
            remark("No item is ready.")


@app.command()
def show(
    item_id: Annotated[int, typer.Argument(metavar="ID")],
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show an item, with its attempts, path, logs and comments."""
    with local_caller(project, database) as caller:
        item = caller.run(GetItem, item_id=item_id)
    if as_json:
        print_json(item)
    else:
        print_item(item, caller.zone)


@app.command(cls=with_options(FILTERS))
def failures(
    ctx: typer.Context,
    queue: Queue,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Group the failed items by cause. Any other command takes a group's key as --cause."""
    with local_caller(project, database, queue) as caller:
        groups, zone = caller.run(ListFailureGroups, queue=queue, all=True, **FILTERS.given(ctx)).groups, caller.zone
    if as_json:
        print_json(groups)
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
        Literal["csv", "xlsx", "jsonl"] | None, typer.Option("--format", help="Default: by the file's name, else csv.")
    ] = None,
    masked: MaskedOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Write the items that match as CSV or JSON Lines."""
    chosen = export_format(form, output)
    with local_caller(project, database, queue, masked=masked) as caller:
        write_export(caller.run(ExportItems, queue=queue, format=chosen, **FILTERS.given(ctx)).pieces, output)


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
    members: list[SampleRetryItem] = []
    with local_caller(project, database) as caller:
        if number is None:
            runs = caller.run(ListSampleRetries)
        else:
            runs = [caller.run(CancelSampleRetry if cancel else GetSampleRetry, sample_retry_id=number)]
            while page := caller.run(
                ListSampleRetryItems,
                sample_retry_id=number,
                after=members[-1].position if members else 0,
                limit=LONGEST_PAGE,
            ):
                members += page
    if as_json:
        print_json(runs if number is None else runs[0].model_dump(mode="json") | {"items": members})
        return
    for run in runs:
        say(describe_sample_retry(run))
    if not runs:
        remark("There has been no sample-first retry. Start one: maestro-queues items retry --queue NAME --sample 5")
    begun = (each for each in members if each.state != "held")
    print_table((), [(each.item_id, each.state, each.note or f"as item {each.retry_id}") for each in begun], "  ")


app.add_typer(item_files.app)
app.add_typer(item_actions.app)
