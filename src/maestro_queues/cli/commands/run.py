"""`run`: the main job."""

from contextlib import ExitStack
from datetime import timedelta

import typer

from maestro_queues.cli.backlog import backlogs, print_backlogs
from maestro_queues.cli.dispatching import (
    dispatch_json,
    dispatches_of,
    exit_code,
    show_dispatch,
    show_resumed,
    unfinished_dispatches,
)
from maestro_queues.cli.display import print_json, remark, say
from maestro_queues.cli.options import HERE, ConcurrencyOption, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.working import describe_tally, finish, with_signals
from maestro_queues.errors import Invalid
from maestro_queues.intake.pauses import paused_dispatchers
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.alerts import sending_alerts
from maestro_queues.worker.worker import Worker

app = typer.Typer()

_WAIT_FOR_RETRIES = timedelta(seconds=5)


@app.command()
def run(
    concurrency: ConcurrencyOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    with Workspace.open(project, database, keep_stored_settings=False) as workspace, ExitStack() as stack:
        deployments = load_deployments(workspace.project)
        if not deployments:
            raise Invalid("There is nothing to run: maestro.toml names no performer and no dispatcher.")
        dispatchers = [each for each in deployments if each.role == "dispatcher"]
        # Every item is in before the first is claimed, so that priorities hold across the whole source.
        feeder = Worker(workspace, dispatchers)
        drainer = Worker(workspace, deployments, concurrency=concurrency)
        stack.enter_context(sending_alerts(workspace, drain=True))
        names = [each.name for each in dispatchers]
        if workspace.is_yet_to_be_made:
            # None can be paused yet, and a missing source must not leave a database behind.
            for each in dispatchers:
                each.check_source()
        unfinished = unfinished_dispatches(workspace, names)
        with workspace.database.read() as tx:
            paused = paused_dispatchers(tx).keys() & names
        for name in sorted(paused):
            remark(f"The dispatcher '{name}' is paused, and is not run.")
        with with_signals(feeder, "Dispatching") as signalled:
            feeder.run(drain=True, dispatch={name: {} for name in names if name not in paused})
        resumed = show_resumed(workspace, unfinished, as_json=as_json)
        dispatches = dispatches_of(workspace, feeder)
        for dispatch in dispatches:
            if not as_json:
                say(f"Dispatcher {dispatch.dispatcher}")
            show_dispatch(dispatch, as_json=as_json)
        if not signalled.is_set():
            with with_signals(drainer, "Working", sum(each.ready for each in backlogs(workspace, deployments))):
                drainer.run(drain=True, patience=_WAIT_FOR_RETRIES)
        dispatches = dispatches_of(workspace, feeder)
        if as_json:
            reports = {
                each.dispatcher: dispatch_json(each, resumed, unfinished) | {"error": each.error} for each in dispatches
            }
            print_json({"dispatchers": reports, **drainer.tally.as_json()})
        elif len(dispatchers) < len(deployments):
            print(f"{chr(10) if dispatches else ''}Performed: {describe_tally(drainer.tally)}.")
            print_backlogs(backlogs(workspace, deployments))
    finish(exit_code([*dispatches, *resumed]), feeder, drainer)
