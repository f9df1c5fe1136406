"""`design`: draw the project's diagrams in a browser."""

import signal
import time
import webbrowser
from contextlib import closing, suppress
from typing import Annotated

import typer

from maestro_queues.api.server import Server
from maestro_queues.cli.options import HERE, ProjectOption
from maestro_queues.designer.app import create_app
from maestro_queues.designer.guard import Guard
from maestro_queues.designer.installation import find_pages
from maestro_queues.project.folder import load_project

app = typer.Typer()


@app.command(help="It listens on this machine only, and never opens the project's database.")
def design(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free port.")] = 8100,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    project: ProjectOption = HERE,
) -> None:
    pages, root = find_pages(), load_project(project).root
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(Server("127.0.0.1", port)) as server:
        guard = Guard(server.url)
        with server.serving(create_app(root, pages, guard)), suppress(KeyboardInterrupt):
            print(f"Designing {root}. Press Ctrl+C to stop.\nThis link works once: {guard.link}", flush=True)
            if not no_browser:
                webbrowser.open(guard.link)
            while True:
                time.sleep(1)
