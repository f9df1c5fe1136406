"""`logs`: what happened, and what handlers logged."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli.display import export_format, print_json_list, remark, write_export
from maestro_queues.cli.item_display import print_event
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.model_options import ModelOptions, Spelling, with_options
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, MaskedOption, ProjectOption
from maestro_queues.errors import Invalid
from maestro_queues.operations.commands.logs import ExportLogs, LogConditions, StreamLogs

app = typer.Typer()

CONDITIONS = ModelOptions(
    LogConditions,
    {
        "item_id": Spelling("--item", "ID"),
        "instance_id": Spelling("--instance", "ID"),
        "text": Spelling("--search"),
        "only": Spelling(metavar="PART"),
        "since": Spelling(metavar="WHEN"),
        "until": Spelling(metavar="WHEN"),
    },
    without=["queue"],
    repeatable=True,
)

_LISTED = 100


@app.command(cls=with_options(CONDITIONS))
def logs(
    ctx: typer.Context,
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: everything.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=10**9, metavar="N", help=f"The latest N; 0 for all. Default: {_LISTED}, or all with --json."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Export every match to a new file.")] = None,
    form: Annotated[
        Literal["csv", "xlsx", "jsonl"] | None, typer.Option("--format", help="Export every match.")
    ] = None,
    masked: MaskedOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    exported = export_format(form, output) if form or output else None
    if exported and (as_json or limit is not None):
        raise Invalid("An export holds every match, so it takes neither --json nor --limit.")
    conditions = CONDITIONS.given(ctx) | {"queue": queue}
    with local_caller(project, database, queue, masked=masked) as caller:
        if exported:
            write_export(caller.run(ExportLogs, format=exported, **conditions).pieces, output)
            return
        most = (_LISTED if limit is None and not as_json else limit) or None
        found = caller.run(StreamLogs, newest_first=most is not None, **conditions)
        if most is not None:
            latest = list(islice(found, most))
            if next(found, None) is not None:
                remark(f"Showing the latest {most:,}. --limit 0 shows all.")
            found = reversed(latest)
        if as_json:
            print_json_list(found)
            return
        event = None
        for event in found:
            print_event(event, caller.zone, f"item {event.item_id}  " if event.item_id else "")
        if event is None:
            remark("No entry matches.")
