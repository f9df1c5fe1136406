"""`queues`: list, pause, resume and purge."""

from typing import Annotated

import typer

from maestro_queues.cli.display import counted, print_json, print_table, say
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.health import overview
from maestro_queues.operations.retention import count_expired, purge_all_expired, require_retention
from maestro_queues.queues.item import Status
from maestro_queues.queues.pause import pause_queue, resume_queue
from maestro_queues.runtime.ownership import adopt_queue
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="queues", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="QUEUE")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept with your name.")]


@app.command("list")
def list_(as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Show one line for each queue."""
    with Workspace.open(project, database) as workspace:
        workspace.create_missing_queues()
        with workspace.database.read() as tx:
            healths = overview(tx, reveal=True).queues
    if as_json:
        print_json([health.as_json() for health in healths])
        return
    rows = []
    for each in healths:
        counts = (each.ready, each.postponed, each.running, each.waiting)
        ended = (each.counts[Status.SUCCESSFUL], each.counts[Status.FAILED])
        state = each.standstill.code.replace("_", " ") if each.standstill else "moving"
        rows.append((each.queue.name, *(f"{count:,}" for count in counts + ended), state))
    print_table(("Queue", "Ready", "Postponed", "Running", "Waiting", "Successful", "Failed", "State"), rows)


@app.command()
def pause(name: Name, reason: Reason = "", project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Hand out no more items. Those in progress finish, and adding goes on."""
    with Workspace.open(project, database) as workspace:
        queue = workspace.queue(name)
        with workspace.database.write() as tx:
            changed = pause_queue(tx, queue, reason)
    before = f", by {queue.pause.by}. {queue.pause.reason}".strip() if queue.pause else "."
    say(f"The queue {queue.name} is paused." if changed else f"The queue {queue.name} was paused already{before}")


@app.command()
def resume(name: Name, reason: Reason = "", project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Hand out items again."""
    with Workspace.open(project, database) as workspace:
        queue = workspace.queue(name)
        with workspace.database.write() as tx:
            changed = resume_queue(tx, queue, reason)
    say(f"The queue {queue.name} {'is resumed' if changed else 'was not paused'}.")


@app.command()
def purge(
    name: Name,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and remove nothing.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Apply the queue's retention now, as workers do every few minutes."""
    with Workspace.open(project, database, keep_stored_settings=dry_run) as workspace:
        workspace.require_own(name, "purge it")
        queue = workspace.queue_as_declared(name) if dry_run else workspace.queue(name)
        require_retention(queue)
        if dry_run:
            with workspace.database.read() as tx:
                counts = {"items": count_expired(tx, queue)}
        else:
            purged = purge_all_expired(workspace.database, workspace.project, queue)
            counts = {"items": purged.items, "dispatches": purged.dispatches}
    if as_json:
        print_json(counts)
    elif dry_run:
        print(f"This would remove {counted(counts['items'], 'item')}. Nothing was changed.")
    else:
        print(f"Removed {counted(counts['items'], 'item')} and {counted(counts['dispatches'], 'dispatch report')}.")


@app.command()
def adopt(name: Name, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Take a queue over from another project, with its items. This project's settings replace the stored ones."""
    with Workspace.open(project, database) as workspace:
        workspace.project.queue(name)
        with workspace.database.write() as tx:
            queue = adopt_queue(tx, workspace.project, name)
    say(f"The queue {queue.name} belongs to the project {queue.project}.")
