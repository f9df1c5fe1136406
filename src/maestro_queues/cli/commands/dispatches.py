"""`dispatches`: dispatcher runs and uploads, and what became of their rows."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli.display import (
    export_format,
    local,
    print_facts,
    print_json,
    print_table,
    remark,
    say,
    write_export,
)
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.reports import print_files, print_rows
from maestro_queues.operations.commands.dispatching import ExportDispatch, ExportRejects, GetDispatch, ListDispatches
from maestro_queues.operations.fields import LONGEST_PAGE

app = typer.Typer(name="dispatches", no_args_is_help=True)

Id = Annotated[int, typer.Argument(metavar="ID")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="A new file. Default: standard output.")]


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: all.")] = None,
    dispatcher: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's runs.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=LONGEST_PAGE, metavar="N")] = 50,
    before: Annotated[int | None, typer.Option(metavar="ID", help="Only older ones.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List dispatcher runs and uploads, newest first."""
    with local_caller(project, database, queue) as caller:
        found = caller.run(ListDispatches, queue=queue, dispatcher=dispatcher, limit=limit, before=before)
    if as_json:
        print_json(found)
    elif not found:
        remark("No dispatch matches.")
    else:
        rows = [
            (
                *(each.id, each.dispatcher or each.source, each.queue, each.state, local(each.started_at, caller.zone)),
                *(f"{count:,}" for count in (each.read, each.added, each.duplicates, each.rejected, each.unfinished)),
            )
            for each in found
        ]
        print_table(("ID", "Of", "Queue", "State", "Started", "Read", "Added", "Duplicates", "Rejected", "To do"), rows)
        if len(found) == limit:
            remark(f"Showing the newest {limit:,}. --before {found[-1].id} shows older ones.")


@app.command()
def show(
    dispatch_id: Id, as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Show its report, and how far its items are."""
    with local_caller(project, database) as caller:
        run = caller.run(GetDispatch, dispatch_id=dispatch_id)
    if as_json:
        print_json(run)
        return
    say(f"Dispatch {run.id}: {run.state}")
    print_facts(
        {
            "Dispatcher": run.dispatcher,
            "Source": run.source,
            "Queue": run.queue,
            "Started": f"{local(run.started_at, caller.zone)} by {run.agent}, through {run.trigger}",
            "Finished": local(run.finished_at, caller.zone),
            "Rows": f"{run.read:,} read, {run.duplicates:,} skipped as duplicates, {len(run.rejected):,} rejected",
            "Items": ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in run.items.items() if count),
            "Error": run.error,
        }
    )
    for warning in run.warnings:
        say(f"Warning: {warning}")
    print_files(run.files)
    print_rows("Rejected", run.rejected, f" `dispatches rejects {run.id}` saves them all for mending.")


@app.command()
def export(
    dispatch_id: Id,
    output: Output = None,
    form: Annotated[
        Literal["csv", "xlsx"] | None, typer.Option("--format", help="Default: by the file's name.")
    ] = None,
    masked: Annotated[bool, typer.Option("--masked/--unmasked", help="Whether sensitive fields are hidden.")] = True,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Write every input row, with its status, reason, attempts and output."""
    chosen = export_format(form, output, ("xlsx", "csv"))
    with local_caller(project, database) as caller:
        write_export(caller.run(ExportDispatch, dispatch_id=dispatch_id, format=chosen, masked=masked).pieces, output)


@app.command()
def rejects(
    dispatch_id: Id,
    output: Output = None,
    form: Annotated[
        Literal["csv", "xlsx", "jsonl"] | None, typer.Option("--format", help="Default: by the file's name.")
    ] = None,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Write the rejected rows with their values, to mend and add again."""
    chosen = export_format(form, output) if form or output else None
    with local_caller(project, database) as caller:
        write_export(caller.run(ExportRejects, dispatch_id=dispatch_id, format=chosen).pieces, output)
