"""`logs`: what happened, and what handlers logged."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from maestro_queues.cli.display import export_format, print_event, print_json_list, remark, write_export
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.errors import Invalid
from maestro_queues.operations.export import export_logs
from maestro_queues.operations.fields import parse_choice, parse_past
from maestro_queues.operations.logs import LogFilter, LogLevel, stream_logs
from maestro_queues.queues.lookup import attempts_of, get_item
from maestro_queues.runtime.records import get_instance
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer()

When = Annotated[str | None, typer.Option(metavar="WHEN", help="A date, a time, or how long ago, such as 2h.")]

_LISTED = 100


@app.command()
def logs(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: everything.")] = None,
    item: Annotated[int | None, typer.Option(metavar="ID", help="Only this item, with its other attempts.")] = None,
    instance: Annotated[str | None, typer.Option(metavar="ID", help="Only this instance.")] = None,
    level: Annotated[
        list[str] | None,
        typer.Option("--level", metavar="LEVEL", help="INFO, WARNING, ERROR or SUCCESS. May be repeated."),
    ] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Part of the message.")] = None,
    only: Annotated[Literal["log", "history"] | None, typer.Option(help="What handlers logged, or the rest.")] = None,
    since: When = None,
    until: When = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=10**9, metavar="N", help=f"The latest N; 0 for all. Default: {_LISTED}, or all with --json."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Export every match to a new file.")] = None,
    form: Annotated[Literal["csv", "jsonl"] | None, typer.Option("--format", help="Export every match.")] = None,
    masked: Annotated[bool, typer.Option("--masked", help="Hide sensitive values, for a log to pass on.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    exported = export_format(form, output) if form or output else None
    if exported and (as_json or limit is not None):
        raise Invalid("An export holds every match, so it takes neither --json nor --limit.")
    levels = tuple(parse_choice(LogLevel, part, "level") for text in level or () for part in text.split(","))
    with Workspace.open(project, database) as workspace:
        queue_ids, zone = None if queue is None else (workspace.queue(queue).id,), workspace.project.zone
        with workspace.database.read() as tx:
            attempts = None if item is None else attempts_of(tx, get_item(tx, item).first_attempt)
            wanted = LogFilter(
                queue_ids=queue_ids,
                item_ids=None if attempts is None else tuple(attempt.id for attempt in attempts),
                instance_id=None if instance is None else get_instance(tx, instance).id,
                levels=levels,
                only=only,
                text=search,
                since=parse_past(since, zone, tx.now) if since else None,
                until=parse_past(until, zone, tx.now) if until else None,
            )
        if exported:
            write_export(export_logs(workspace.database, wanted, exported, reveal=not masked), output)
            return
        most = (_LISTED if limit is None and not as_json else limit) or None
        found = stream_logs(workspace.database, wanted, newest_first=most is not None, reveal=not masked)
        if most is not None:
            latest = list(islice(found, most))
            if next(found, None) is not None:
                remark(f"Showing the latest {most:,}. --limit 0 shows all.")
            found = reversed(latest)
        if as_json:
            print_json_list(event.as_json() for event in found)
            return
        event = None
        for event in found:
            print_event(event, zone, f"item {event.item_id}  " if event.item_id else "")
        if event is None:
            remark("No entry matches.")
