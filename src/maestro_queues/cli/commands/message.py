"""`message`: messages to diagrams."""

from typing import Annotated

import typer

from maestro_queues.cli.display import print_json, say
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, named_values
from maestro_queues.operations.commands.dispatching import SendMessage
from maestro_queues.times import describe_duration

app = typer.Typer(name="message", no_args_is_help=True)


@app.command()
def send(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    correlation: Annotated[str | None, typer.Option(metavar="KEY", help="Which waiting instance it is for.")] = None,
    payload: Annotated[str | None, typer.Option(metavar="JSON", help="What is not JSON is text.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Send a message. It goes to the instance that waits for it, or starts the dispatchers that begin with it."""
    value = None if payload is None else named_values([f"JSON={payload}"], "--payload")["JSON"]
    with local_caller(project, database) as caller:
        delivery = caller.run(SendMessage, name=name, correlation=correlation, payload=value)
    if as_json:
        print_json(delivery)
    elif delivery.outcome == "delivered":
        print(f"Delivered to the instance {delivery.instance_id}. A worker will carry it on.")
    elif delivery.outcome == "kept":
        kept = describe_duration(caller.workspace.project.settings.message_ttl)
        print(f"Nothing waits for this message yet. It is kept for {kept}.")
    else:
        for started in delivery.started:
            say(f"Started the dispatcher {started.dispatcher} as {started.instance_id}. A worker will run it.")
