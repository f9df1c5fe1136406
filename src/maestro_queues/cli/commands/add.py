"""`add`: feed a queue straight from a file."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.display import print_json, say
from maestro_queues.cli.model_options import ModelOptions, Spelling, with_options
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.progress import progress_bar
from maestro_queues.cli.reports import print_report, print_warnings
from maestro_queues.errors import NotFound
from maestro_queues.intake.importing import Imported, import_file
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.source_item import as_source_item
from maestro_queues.operations.commands.adding import UploadOptions, attaching_for
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer()


OPTIONS = ModelOptions(
    UploadOptions,
    {
        "column": Spelling(metavar="FIELD=COLUMN"),
        "ignore_column": Spelling(metavar="COLUMN"),
        "group_by": Spelling(metavar="COLUMN"),
        "hidden_rows": Spelling(metavar="CHOICE"),
        "totals": Spelling(metavar="CHOICE"),
        "changed_duplicates": Spelling(metavar="CHOICE"),
        "decimal_mark": Spelling(help="A point or a comma. Decides numbers like 1.520."),
    },
)


@app.command(cls=with_options(OPTIONS), help="Exits 1 if any row is rejected.")
def add(
    ctx: typer.Context,
    queue: Annotated[str, typer.Argument(metavar="QUEUE")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, xls, ods, JSON, JSON Lines, or - for stdin.")
    ],
    rejects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the rejected rows, to mend and add again.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    options = UploadOptions.parse(OPTIONS.given(ctx))
    dry_run, reading = options.dry_run, options.for_intake()
    if file != "-" and not Path(file).exists():
        raise NotFound(f"There is no file {file}.")
    with Workspace.open(project, database, keep_stored_settings=dry_run) as workspace:
        settings = intake_settings(workspace.project, queue, **reading)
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
                all_or_nothing=options.commit == "all-or-nothing",
                dry_run=dry_run,
                rejects=rejects,
                progress=bar.enter_context(progress_bar("Checking" if dry_run else "Adding")),
                announce=announce,
                attaching=attaching_for(workspace, target),
            )
    raise typer.Exit(1 if imported.report.rejected else 0)


def _show(imported: Imported, *, rejects: Path | None, as_json: bool) -> None:
    report, dry_run = imported.report, imported.dispatch_id is None
    if as_json:
        print_warnings(report)
        print_json(report.as_json() | {"dispatch": imported.dispatch_id})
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
