"""`--env`, which sets MAESTRO_QUEUES_ENV. So no command has to pass it on, and handlers see it too."""

import os
from typing import Annotated, Any

import typer

from maestro_queues.project.environments import ENVIRONMENT_VARIABLE

_HELP = f"Apply the section [env.NAME] of maestro.toml. Default: {ENVIRONMENT_VARIABLE}."


def _choose(name: str | None) -> None:
    if name is not None:
        os.environ[ENVIRONMENT_VARIABLE] = name


def _command(
    env: Annotated[
        str | None, typer.Option("--env", metavar="NAME", help=_HELP, callback=_choose, expose_value=False)
    ] = None,
) -> None:
    """Typer builds options only from a function's signature."""


def environment_option() -> Any:
    app = typer.Typer(add_completion=False)
    app.command()(_command)
    return typer.main.get_command(app).params[0]
