"""`serve`: the API, the console and a worker."""

import signal
import sys
import time
from contextlib import ExitStack, closing
from typing import Annotated

import typer

from maestro_queues.api.app import create_app
from maestro_queues.api.server import Server
from maestro_queues.cli.options import HERE, ConcurrencyOption, DatabaseOption, ProjectOption
from maestro_queues.cli.working import finish, log_to_stderr, with_signals
from maestro_queues.console.company_sign_in import check_ready
from maestro_queues.console.mount import mount_console
from maestro_queues.console.sessions import sign_in_link
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.stop_signals import STOP_SIGNALS
from maestro_queues.store.transaction import Actor
from maestro_queues.worker.alerts import sending_alerts
from maestro_queues.worker.duties import Duties, housekeeping, server_duties
from maestro_queues.worker.worker import Worker

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free port.")] = 8000,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Run no diagrams in this process.")] = False,
    concurrency: ConcurrencyOption = None,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    with (
        Workspace.open(project, database, keep_stored_settings=False) as workspace,
        closing(Server(host, port)) as server,
    ):
        check_ready(workspace)
        deployments = [] if no_worker else load_deployments(workspace.project)
        workers = [Worker(workspace, deployments, concurrency=concurrency)] if deployments else []
        link = sign_in_link(workspace, server.url)
        site = create_app(workspace)
        mount_console(site, workspace)
        with (
            sending_alerts(workspace, drain=False),
            server.serving(site),
            Duties(server_duties(workspace, Actor.local("server"))),
        ):
            _announce(server, link)
            for worker in workers:
                with with_signals(worker, "Serving"):
                    worker.run()
            if not workers:
                _run_duties(workspace)
    finish(0, *workers)


def _announce(server: Server, link: str | None) -> None:
    print(f"Serving at {server.url}\nAPI reference: {server.url}/docs")
    print(f"Sign in to the console: {link}" if link else "The console asks for a token.", flush=True)
    if not server.is_local:
        print("Warning: tokens cross the network in the clear. Put a proxy with TLS in front.", file=sys.stderr)


def _run_duties(workspace: Workspace) -> None:
    """Until a signal. Retention and sample-first retries go on even where no diagram runs."""
    signals: list[int] = []
    log_to_stderr()
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, lambda caught, _: signals.append(caught)))
        stack.enter_context(Duties(housekeeping(workspace, Actor.local("server"))))
        while not signals:
            time.sleep(0.1)
