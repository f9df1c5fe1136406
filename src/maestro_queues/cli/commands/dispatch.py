"""`dispatch`: feed a queue from a diagram."""

from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.dispatching import (
    dispatch_json,
    dispatches_of,
    exit_code,
    show_dispatch,
    show_resumed,
    unfinished_dispatches,
)
from maestro_queues.cli.display import print_json
from maestro_queues.cli.options import HERE, DatabaseOption, InputOption, JsonOption, ProjectOption, named_values
from maestro_queues.cli.reports import print_report, print_warnings
from maestro_queues.cli.working import finish, with_signals
from maestro_queues.intake.accounts import stored_rejects
from maestro_queues.intake.rejects import write_rejects
from maestro_queues.intake.source_paths import check_source_rejects
from maestro_queues.runtime.deployment import load_dispatcher
from maestro_queues.runtime.preview import preview_dispatch
from maestro_queues.runtime.runnable import require_runnable
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.alerts import sending_alerts
from maestro_queues.worker.worker import Worker

app = typer.Typer()


@app.command(help="Exits 1 if it faults or rejects a row.")
def dispatch(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A dispatcher in maestro.toml.")],
    inputs: InputOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what its source file would add. The diagram does not run.")
    ] = False,
    rejects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the source's rejected rows, to mend and add again.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    values = named_values(inputs)
    with Workspace.open(project, database, keep_stored_settings=dry_run) as workspace:
        deployment = load_dispatcher(workspace.project, name)
        require_runnable(workspace, deployment)
        # A dry run needs no secret.
        workers = [] if dry_run else [Worker(workspace, [deployment])]
        deployment.check_source()
        if rejects is not None:
            check_source_rejects(workspace.project, name, rejects)
        if dry_run:
            report, rejected = preview_dispatch(workspace, deployment)
            print_warnings(report) if as_json else print_report(report, dry_run=True)
            answer, code = report.as_json() | {"dispatch": None}, 1 if report.rejected or report.refused else 0
        else:
            [worker] = workers
            unfinished = unfinished_dispatches(workspace, [name])
            with sending_alerts(workspace, drain=True), with_signals(worker, "Dispatching"):
                worker.run(drain=True, dispatch={name: values})
            resumed = show_resumed(workspace, unfinished, as_json=as_json)
            [done] = dispatches_of(workspace, worker)
            show_dispatch(done, as_json=as_json)
            answer, code = dispatch_json(done, resumed, unfinished), exit_code([done, *resumed])
            rejected = stored_rejects(workspace.database.read, done) if rejects else []
        if rejects is not None:
            write_rejects(rejects, rejected)
    if as_json:
        print_json(answer)
    finish(code, *workers)
