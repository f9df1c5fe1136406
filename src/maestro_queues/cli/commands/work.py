"""`work`: the queue trigger."""

import gc
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.backlog import backlogs, describe_backlogs
from maestro_queues.cli.display import print_json, say
from maestro_queues.cli.options import HERE, ConcurrencyOption, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.working import (
    describe_tally,
    exit_if_hung,
    finish,
    log_to_stderr,
    report_problems,
    with_signals,
)
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.runtime.deployment import Deployment, load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.alerts import sending_alerts
from maestro_queues.worker.link import SupervisorLink
from maestro_queues.worker.supervisor import Supervisor, WorkOutcome
from maestro_queues.worker.tally import Tally
from maestro_queues.worker.worker import Worker

app = typer.Typer()

_MOST_PROCESSES = 256
_PROCESSES_HELP = (
    "Run N workers, each in a process of its own, and start again any that dies. `auto` is one for each core. "
    "Each has the whole concurrency, and up to four connections to the database."
)
_CHILD = [sys.executable, "-P", "-m", "maestro_queues.cli.worker_process"]


@dataclass(frozen=True, kw_only=True)
class WorkOptions:
    project: Path
    database: str | None
    queues: list[str] | None
    concurrency: int | None
    drain: bool
    shows_total: bool
    shows_left: bool


@dataclass(frozen=True)
class _Work:
    options: WorkOptions
    workspace: Workspace
    deployments: list[Deployment]
    worker: Worker

    def ready_items(self) -> int | None:
        if not self.options.shows_total:
            return None
        return sum(each.ready for each in backlogs(self.workspace, self.deployments))

    def left(self, *, stopped: bool) -> list[str]:
        if stopped or not self.options.shows_left:
            return []
        return list(describe_backlogs(backlogs(self.workspace, self.deployments)))


@app.command()
def work(
    drain: Annotated[bool, typer.Option("--drain", help="Return when nothing is ready or running.")] = False,
    concurrency: ConcurrencyOption = None,
    processes: Annotated[str | None, typer.Option(metavar="N|auto", help=_PROCESSES_HELP)] = None,
    queue: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this queue, and no dispatchers. May be repeated.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    options = WorkOptions(
        project=project,
        database=database,
        queues=queue,
        concurrency=concurrency,
        drain=drain,
        shows_total=drain and sys.stderr.isatty(),
        shows_left=drain and not as_json,
    )
    if processes is None:
        _work_here(options, as_json)
    else:
        _supervise(options, _process_count(processes), as_json)


def work_supervised(link: SupervisorLink) -> None:
    """What each process of `--processes` does."""
    sys.path[:], options = link.ask("options")
    try:
        with _prepared(options, link.index) as prepared:
            worker = prepared.worker
            # Opened now, so that a database that is down stops the start of all.
            _ = prepared.workspace.database
            with sending_alerts(prepared.workspace, drain=options.drain):
                log_to_stderr()
                gc.freeze()
                link.pass_stops_to(worker.stop)
                link.ask("ready", prepared.ready_items())
                worker.run(drain=options.drain, on_marks=partial(link.tell, "tally"))
            stopped = link.was_stopped
            left = prepared.left(stopped=stopped)
    except Exception as error:
        if isinstance(error, MaestroError):
            link.tell("refused", str(error))
        else:
            traceback.print_exc()
        # The threads of its handlers must not keep it from being replaced.
        os._exit(2 if isinstance(error, MaestroError) else 1)
    link.tell("done", WorkOutcome(drained=not stopped, given_up=worker.given_up, left=left))
    exit_if_hung(0, worker)


def _work_here(options: WorkOptions, as_json: bool) -> None:
    with _prepared(options) as prepared:
        worker, total = prepared.worker, prepared.ready_items()
        with sending_alerts(prepared.workspace, drain=options.drain), with_signals(worker, "Working", total) as stopped:
            tally = worker.run(drain=options.drain)
        _report(tally, as_json)
        for sentence in prepared.left(stopped=stopped.is_set()):
            say(sentence)
    finish(0, worker)


def _supervise(options: WorkOptions, count: int, as_json: bool) -> None:
    with Supervisor(_CHILD, options, count, drain=options.drain) as supervisor:
        supervisor.start()
        with with_signals(supervisor, "Working", supervisor.ready_items):
            tally = supervisor.run()
    _report(tally, as_json)
    for sentence in supervisor.left:
        say(sentence)
    if report_problems(supervisor.problems):
        raise typer.Exit(1)


@contextmanager
def _prepared(options: WorkOptions, process_index: int = 0) -> Iterator[_Work]:
    with Workspace.open(options.project, options.database, keep_stored_settings=False) as workspace:
        deployments = load_deployments(workspace.project, options.queues)
        if not deployments:
            raise Invalid("There is nothing to run: maestro.toml names no performer and no dispatcher.")
        worker = Worker(workspace, deployments, concurrency=options.concurrency, process_index=process_index)
        yield _Work(options, workspace, deployments, worker)


def _report(tally: Tally, as_json: bool) -> None:
    if as_json:
        print_json(tally.as_json())
    else:
        print(f"{describe_tally(tally)}.")


def _process_count(written: str) -> int:
    if written == "auto":
        # Only Linux can say which cores this process is confined to.
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if not (written.isdecimal() and len(written) < 10 and 1 <= int(written) <= _MOST_PROCESSES):
        raise Invalid(f"--processes takes a number from 1 to {_MOST_PROCESSES}, or auto for one for each core.")
    return int(written)
