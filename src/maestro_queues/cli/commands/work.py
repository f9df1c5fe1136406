"""`work`: the queue trigger."""

import sys
from typing import Annotated

import typer

from maestro_queues.cli.backlog import backlogs, print_backlogs
from maestro_queues.cli.display import print_json
from maestro_queues.cli.options import HERE, ConcurrencyOption, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.working import describe_tally, finish, with_signals
from maestro_queues.errors import Invalid
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.alerts import sending_alerts
from maestro_queues.worker.worker import Worker

app = typer.Typer()


@app.command()
def work(
    drain: Annotated[bool, typer.Option("--drain", help="Return when nothing is ready or running.")] = False,
    concurrency: ConcurrencyOption = None,
    queue: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this queue, and no dispatchers. May be repeated.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    with Workspace.open(project, database, keep_stored_settings=False) as workspace:
        deployments = load_deployments(workspace.project, queue)
        if not deployments:
            raise Invalid("There is nothing to run: maestro.toml names no performer and no dispatcher.")
        worker = Worker(workspace, deployments, concurrency=concurrency)
        total = sum(each.ready for each in backlogs(workspace, deployments)) if drain and sys.stderr.isatty() else None
        with sending_alerts(workspace, drain=drain), with_signals(worker, "Working", total) as signalled:
            tally = worker.run(drain=drain)
        if as_json:
            print_json(tally.as_json())
        else:
            print(f"{describe_tally(tally)}.")
        if drain and not as_json and not signalled.is_set():
            print_backlogs(backlogs(workspace, deployments))
    finish(0, worker)
