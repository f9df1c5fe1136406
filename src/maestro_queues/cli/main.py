"""The `maestro-queues` program. It imports only the command that is run, so that each starts quickly."""

import gc
import importlib
import io
import keyword
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from maestro_queues.errors import MaestroError

# Each has a module of its name in `commands/`, with a Typer `app`.
COMMANDS = {
    "add": "Add one item per row of a file.",
    "alerts": "List alerts, send them again, and test their targets.",
    "db": "Look after the database.",
    "deploy": "Check what deploying this folder would do to a live database.",
    "design": "Draw, prove and try diagrams in a browser.",
    "dispatch": "Run one dispatcher now.",
    "dispatchers": "List, pause and resume dispatchers.",
    "dispatches": "Follow runs and uploads, and export their results and rejects.",
    "init": "Write a working project, with its diagrams and sample data.",
    "instances": "List, show, migrate and cancel runs of diagrams.",
    "items": "Find items, and act on them.",
    "lint": "Check diagrams against the pattern.",
    "logs": "Show, search or export the log, oldest first.",
    "message": "Send messages to diagrams.",
    "people": "List and remove those who sign in with the company's account.",
    "queues": "List, pause, resume, purge and delete queues.",
    "registry": "Templates for the typed nodes of a diagram.",
    "run": "Run every dispatcher once, and drain the queues.",
    "serve": "Serve the HTTP API and the console, and run a worker.",
    "status": "Show each queue's health, and the live workers.",
    "tasks": "List, complete and reassign tasks that wait for a person.",
    "token": "Create, list and revoke API tokens.",
    "try": "Run one diagram on a throw-away database.",
    "work": "Perform items, and run scheduled dispatchers.",
}


def load_command(name: str) -> Any:
    from maestro_queues.cli.environment import environment_option

    parent = _plain_app()
    parent.add_typer(_import_command(name).app)
    command = typer.main.get_group(parent).commands[name]
    command.help = f"{COMMANDS[name]}\n\n{command.help or ''}".strip()
    _offer_environments(command, environment_option())
    return command


def _import_command(name: str) -> Any:
    return importlib.import_module(f"maestro_queues.cli.commands.{name}{'_' * keyword.iskeyword(name)}")


def _offer_environments(command: Any, option: Any) -> None:
    """Give `--env` to each command that reads maestro.toml."""
    for each in getattr(command, "commands", {}).values():
        _offer_environments(each, option)
    if command.name == "lint" or any(each.name == "project" for each in command.params):
        command.params.append(option)


class _LazyGroup(TyperGroup):
    """Lists a stand-in for each command, and loads the real one when it is named."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)


def _plain_app() -> typer.Typer:
    # Plain help starts faster, and leaves square brackets alone.
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"maestro-queues {version('maestro-queues')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = _plain_app()

    @app.callback(cls=_LazyGroup, no_args_is_help=True)
    def program(
        version: Annotated[
            bool, typer.Option("--version", help="Show the version.", is_eager=True, callback=_show_version)
        ] = False,
    ) -> None:
        """Durable work queues for BPMN diagrams: every item is marked exactly once."""

    return app


def set_up_process() -> None:
    # Most objects live for one item or one batch of rows. The collector need not look through them meanwhile.
    gc.set_threshold(20_000)
    # Redirected output on Windows would otherwise take a code page that cannot hold users' text.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _import_ahead(name: str) -> None:
    """What modules make lasts until the exit, so the collector is spared looking through it, now and then."""
    gc.disable()
    _import_command(name)
    gc.freeze()
    gc.enable()


def main() -> None:
    set_up_process()
    try:
        if sys.argv[1:] and sys.argv[1] in COMMANDS:
            _import_ahead(sys.argv[1])
        build_app()(prog_name="maestro-queues")
    except MaestroError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        # As Typer does, once the command is loaded.
        sys.exit(130)
