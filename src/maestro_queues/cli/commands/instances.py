"""`instances`: runs of diagrams."""

from itertools import islice
from typing import Annotated, get_args

import typer

from maestro_queues.cli.display import local, print_json, print_table, remark, say, shortened
from maestro_queues.cli.item_display import print_event, print_instance
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, ReasonOption
from maestro_queues.operations.commands.instances import CancelInstance, GetInstance, ListInstances
from maestro_queues.operations.commands.items import GetItem
from maestro_queues.operations.commands.logs import StreamLogs
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="instances", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]

_LISTED = 50


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: all, and dispatchers too.")] = None,
    status: Annotated[
        str | None, typer.Option("--status", metavar="STATUS", help=f"Choices: {', '.join(get_args(InstanceStatus))}.")
    ] = None,
    item: Annotated[int | None, typer.Option(metavar="ID", help="Only this item's.")] = None,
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
    with local_caller(project, database, queue) as caller:
        every = caller.every(ListInstances, "instances", queue=queue, status=status, item_id=item)
        found = list(islice(every, most and most + 1))
    if as_json:
        return print_json(found[:most])
    if not found:
        return remark("No instance matches.")
    rows = []
    for each in found[:most]:
        note = shortened(each.fault["message"]) if each.fault else each.mark
        rows.append((each.id, each.name, each.item_id, each.status, local(each.started_at, caller.zone), note))
    print_table(("ID", "Of", "Item", "Status", "Started", "Mark or fault"), rows)
    if len(found) > len(rows):
        remark(f"Showing the newest {most:,}. --limit 0 shows all.")
    return None


@app.command()
def show(
    instance_id: Id, as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Show an instance's path, variables, waits and log."""
    with local_caller(project, database) as caller:
        instance = caller.run(GetInstance, instance_id=instance_id)
        events = list(caller.run(StreamLogs, instance_id=instance.id))
    if as_json:
        print_json(instance.model_dump(mode="json") | {"events": events})
        return
    print_instance(instance, caller.zone)
    print("\nHistory")
    for event in events:
        print_event(event, caller.zone, indent="  ")


@app.command()
def migrate(
    queue: Annotated[str, typer.Argument(metavar="QUEUE")],
    renames: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="OLD=NEW",
            help="An element that was renamed. In a called process, write CALL/OLD=CALL/NEW. "
            "OLD= says that the step is gone for good, or may run again or be left out.",
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would move, and change nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask after showing what will move.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Move waiting instances to the diagram in this folder. Exits 1 if any work is left behind.

    Each moves only if the validator proves, from where it stands, that it will mark its item exactly once. It keeps its
    variables, timers, tasks, message waits and idempotency keys. Items that are postponed or have failed keep their
    finished steps under the new ids. To roll back, run this in the old folder, with each --map the other way round.
    """
    from maestro_queues.cli.acting import ConfirmOptions
    from maestro_queues.cli.migrating import migrate
    from maestro_queues.operations.commands.migrating import parse_map

    given = parse_map(renames or [])
    with Workspace.open(project, database) as workspace:
        migrate(workspace, queue, given, ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json))


@app.command()
def cancel(
    instance_id: Id,
    reason: ReasonOption = "",
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """End an instance. An item that it has not marked yet is abandoned."""
    with local_caller(project, database) as caller:
        item_id = caller.run(CancelInstance, instance_id=instance_id, reason=reason).item_id
        outcome = "" if item_id is None else f" Item {item_id} is {caller.run(GetItem, item_id=item_id).status}."
    say(f"The instance {instance_id} is cancelled.{outcome}")
