"""`status`: how the queues and the workers are doing."""

import sys
from typing import Annotated

import typer

from maestro_queues.cli.display import print_json
from maestro_queues.cli.health_display import print_overview
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.commands.health import GetMetrics, GetStatus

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
    with local_caller(project, database, *(queues or ())) as caller:
        if not queues:
            caller.workspace.create_missing_queues()
        if metrics:
            sys.stdout.buffer.write(caller.run(GetMetrics, queues=queues))
        elif as_json:
            print_json(caller.run(GetStatus, queues=queues, window=window))
        else:
            print_overview(caller.run(GetStatus, queues=queues, window=window), caller.zone)
