"""`add`: feed a queue straight from a file."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli.display import print_json, say
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.progress import progress_bar
from maestro_queues.cli.reports import print_report, print_warnings
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.intake.importing import Imported, import_file
from maestro_queues.intake.names import control_named
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.source_item import as_source_item
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer()


@app.command(help="Exits 1 if any row is rejected.")
def add(
    queue: Annotated[str, typer.Argument(metavar="QUEUE")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, xls, ods, JSON, JSON Lines, or - for stdin.")
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=COLUMN",
            help="The column for reference, priority, deadline or postpone. A reference may join several: {a}|{b}.",
        ),
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the first with a known header.")] = None,
    day_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="Decides dates like 10/07/2026.")] = None,
    decimal_mark: Annotated[Literal[".", ","] | None, typer.Option(help="Decides numbers like 1.520.")] = None,
    header_row: Annotated[int | None, typer.Option(metavar="N", help="The row of column names, from 1.")] = None,
    delimiter: Annotated[str | None, typer.Option(metavar="CHAR", help="One character, or the word tab.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    commit: Annotated[
        Literal["per-item", "all-or-nothing"], typer.Option(help="Whether one bad row keeps every row out.")
    ] = "per-item",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and store nothing.")] = False,
    rejects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the rejected rows, to mend and add again.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    columns = _columns(column or [])
    if file != "-" and not Path(file).exists():
        raise NotFound(f"There is no file {file}.")
    with Workspace.open(project, database, keep_stored_settings=dry_run) as workspace:
        settings = intake_settings(
            workspace.project,
            queue,
            columns=columns,
            sheet=sheet,
            day_order=day_order,
            decimal_mark=decimal_mark,
            header_row=header_row,
            delimiter=delimiter,
            encoding=encoding,
        )
        target = workspace.queue_as_declared(queue) if dry_run else workspace.queue(queue)
        with ExitStack() as bar:

            def announce(imported: Imported) -> None:
                bar.close()
                _show(imported, rejects=rejects, as_json=as_json)

            imported = import_file(
                workspace.database,
                target,
                sys.stdin.buffer if file == "-" else Path(file),
                settings=settings,
                zone=workspace.project.zone,
                all_or_nothing=commit == "all-or-nothing",
                dry_run=dry_run,
                rejects=rejects,
                progress=bar.enter_context(progress_bar("Checking" if dry_run else "Adding")),
                announce=announce,
            )
    raise typer.Exit(1 if imported.report.rejected else 0)


def _show(imported: Imported, *, rejects: Path | None, as_json: bool) -> None:
    report, dry_run = imported.report, imported.dispatch_id is None
    if as_json:
        print_warnings(report)
        print_json(report.as_json())
    else:
        print_report(report, dry_run=dry_run)
        if rejects is not None and report.rejected:
            print(f"The rejected rows are in {rejects}. Mend them, and add that file.")
        if dry_run:
            for row, item in imported.sample[:3]:
                fields = {key: value for key, value in as_source_item(item).items() if value is not None}
                say(f"Row {row} reads as {json.dumps(fields, ensure_ascii=False):.600}")
            print("This was a dry run: nothing was stored.")
    sys.stdout.flush()


def _columns(pairs: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        control = control_named(field)
        if control is None or not equals:
            raise Invalid(
                f"--column {pair}: write FIELD=COLUMN, where FIELD is reference, priority, deadline or postpone."
            )
        columns[control] = name.strip()
    return columns
