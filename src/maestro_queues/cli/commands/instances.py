"""`instances`: runs of diagrams."""

from typing import Annotated, Literal

import typer

from maestro_queues.cli.display import local, print_event, print_json, print_table, remark, say, shortened
from maestro_queues.cli.item_display import print_instance
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.logs import LogFilter, stream_logs
from maestro_queues.queues.lookup import get_item
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.runtime.records import get_instance, list_instances
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="instances", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]

_LISTED = 50


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: all, and dispatchers too.")] = None,
    status: Literal["ready", "running", "waiting", "completed", "faulted", "cancelled"] | None = None,
    item: Annotated[int | None, typer.Option(min=1, max=2**63 - 1, metavar="ID", help="Only this item's.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, max=10**9, metavar="N", help=f"0 for all. Default: {_LISTED}, or all with --json."),
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List instances, newest first."""
    most = (_LISTED if limit is None and not as_json else limit) or None
    with Workspace.open(project, database) as workspace:
        queue_ids = None if queue is None else [workspace.queue(queue).id]
        with workspace.database.read() as tx:
            found = list_instances(tx, status=status, queue_ids=queue_ids, item_id=item, limit=most and most + 1)
    if as_json:
        return print_json([instance.as_json() for instance in found[:most]])
    if not found:
        return remark("No instance matches.")
    rows = []
    for each in found[:most]:
        note = shortened(each.fault["message"]) if each.fault else each.mark
        rows.append(
            (each.id, each.name, each.item_id, each.status, local(each.started_at, workspace.project.zone), note)
        )
    print_table(("ID", "Of", "Item", "Status", "Started", "Mark or fault"), rows)
    if len(found) > len(rows):
        remark(f"Showing the newest {most:,}. --limit 0 shows all.")
    return None


@app.command()
def show(
    instance_id: Id, as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Show an instance's path, variables, waits and log."""
    with Workspace.open(project, database) as workspace, workspace.database.read() as tx:
        instance = get_instance(tx, instance_id)
        events = list(stream_logs(tx, LogFilter(instance_id=instance.id), reveal=True))
    if as_json:
        print_json(instance.as_json() | {"events": [event.as_json() for event in events]})
        return
    print_instance(instance, workspace.project.zone)
    print("\nHistory")
    for event in events:
        print_event(event, workspace.project.zone, indent="  ")


@app.command()
def cancel(
    instance_id: Id,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the history.")] = "",
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """End an instance. An item that it has not marked yet is abandoned."""
    with Workspace.open(project, database) as workspace, workspace.database.write() as tx:
        cancel_instance(tx, instance_id, reason)
        item_id = get_instance(tx, instance_id).item_id
        outcome = "" if item_id is None else f" Item {item_id} is {get_item(tx, item_id).status}."
    say(f"The instance {instance_id} is cancelled.{outcome}")
