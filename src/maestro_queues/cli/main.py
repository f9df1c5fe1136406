"""The `maestro-queues` program."""

import importlib
import io
import pkgutil
import sys

import typer

from maestro_queues.cli import commands
from maestro_queues.errors import MaestroError


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="maestro-queues",
        help="Durable work queues for BPMN diagrams: every item is marked exactly once.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        # Plain help starts faster, and leaves square brackets alone.
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    # Redirected output on Windows would otherwise take a code page that cannot hold users' text.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        build_app()(prog_name="maestro-queues")
    except MaestroError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
