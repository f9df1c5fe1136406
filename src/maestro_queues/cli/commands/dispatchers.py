"""`dispatchers`: what feeds the queues."""

from typing import Annotated

import typer

from maestro_queues.cli.display import print_json, print_table, remark, say, shortened
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, ReasonOption
from maestro_queues.operations.commands.dispatching import ListDispatchers, PauseDispatcher, ResumeDispatcher

app = typer.Typer(name="dispatchers", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="A dispatcher in maestro.toml.")]


@app.command("list")
def list_(as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """List the project's dispatchers."""
    with local_caller(project, database) as caller:
        found = caller.run(ListDispatchers)
    if as_json:
        print_json(found)
    elif not found:
        remark("There are no dispatchers. Declare one in maestro.toml.")
    else:
        rows = [
            (each.name, each.queue, each.source, each.schedule, shortened(each.problem or "paused" * bool(each.paused)))
            for each in found
        ]
        print_table(("Name", "Queue", "Source", "Schedule", "State"), rows)


@app.command()
def pause(
    name: Name, reason: ReasonOption = "", project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Start no more runs. One that is under way goes on."""
    with local_caller(project, database) as caller:
        caller.run(PauseDispatcher, dispatcher=name, reason=reason)
    say(f"The dispatcher '{name}' is paused.")


@app.command()
def resume(name: Name, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Let it run, and log in, again. One firing makes up for all that it missed."""
    with local_caller(project, database) as caller:
        caller.run(ResumeDispatcher, dispatcher=name)
    say(f"The dispatcher '{name}' is resumed.")
