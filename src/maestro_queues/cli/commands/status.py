"""`status`: how the queues and the workers are doing."""

import sys
from typing import Annotated

import typer

from maestro_queues.cli.display import print_json
from maestro_queues.cli.health_display import print_overview
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.health import overview
from maestro_queues.operations.metrics import metrics_text
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.times import parse_duration

app = typer.Typer()


@app.command()
def status(
    queues: Annotated[list[str] | None, typer.Argument(metavar="[QUEUE]...", help="Default: all.")] = None,
    window: Annotated[str, typer.Option(metavar="DURATION", help="The span that rates cover.")] = "24h",
    metrics: Annotated[bool, typer.Option("--metrics", help="Print Prometheus metrics.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    span = parse_duration(window)
    with Workspace.open(project, database) as workspace:
        workspace.create_missing_queues()
        queue_ids = [workspace.queue(name).id for name in queues] if queues else None
        with workspace.database.read() as tx:
            if metrics:
                sys.stdout.buffer.write(metrics_text(tx, queue_ids))
                return
            found = overview(tx, queue_ids, window=span, reveal=True)
    if as_json:
        print_json(found.as_json())
    else:
        print_overview(found, workspace.project.zone)
