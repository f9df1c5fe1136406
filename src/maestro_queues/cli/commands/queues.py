"""`queues`: list, pause, resume, purge and delete them, and release a reference."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from maestro_queues.cli.acting import ConfirmOptions, DryRunOption, YesOption, confirm
from maestro_queues.cli.display import counted, print_json, print_table, say
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, ReasonOption
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.health import GetStatus
from maestro_queues.operations.commands.queues import (
    DeleteQueue,
    GetQueue,
    PauseQueue,
    PreviewPurge,
    PreviewQueueDeletion,
    PurgeExpired,
    ReleaseReference,
    ResumeQueue,
)
from maestro_queues.queues.item import Status
from maestro_queues.runtime.ownership import adopt_queue
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer(name="queues", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="QUEUE")]


@app.command("list")
def list_(as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Show one line for each queue."""
    with local_caller(project, database) as caller:
        caller.workspace.create_missing_queues()
        healths = caller.run(GetStatus).queues
    if as_json:
        print_json(healths)
        return
    rows = []
    for each in healths:
        counts = (each.ready, each.postponed, each.running, each.waiting)
        ended = (each.counts[Status.SUCCESSFUL], each.counts[Status.FAILED])
        state = each.standstill.code.replace("_", " ") if each.standstill else "moving"
        rows.append((each.queue, *(f"{count:,}" for count in counts + ended), state))
    print_table(("Queue", "Ready", "Postponed", "Running", "Waiting", "Successful", "Failed", "State"), rows)


@app.command()
def pause(
    name: Name, reason: ReasonOption = "", project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Hand out no more items. Those in progress finish, and adding goes on."""
    with local_caller(project, database, name) as caller:
        queue = caller.run(GetQueue, queue=name)
        changed = caller.run(PauseQueue, queue=name, reason=reason).changed
    before = f", by {queue.pause.by}. {queue.pause.reason}".strip() if queue.pause else "."
    say(f"The queue {queue.name} is paused." if changed else f"The queue {queue.name} was paused already{before}")


@app.command()
def resume(
    name: Name, reason: ReasonOption = "", project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Hand out items again."""
    with local_caller(project, database, name) as caller:
        queue = caller.run(GetQueue, queue=name)
        changed = caller.run(ResumeQueue, queue=name, reason=reason).changed
    say(f"The queue {queue.name} {'is resumed' if changed else 'was not paused'}.")


@app.command()
def purge(
    name: Name,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Apply the queue's retention now, as workers do every few minutes. At a terminal, it asks first."""
    with Workspace.open(project, database, keep_stored_settings=dry_run) as workspace:
        caller, options = Caller.local(workspace), ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json)
        due = PreviewPurge(queue=name).run(caller)
        changes = (f"{each.status}: {each.before:,} -> {each.after:,}" for each in due.changes)
        # A script is not stopped for what any worker would do by itself within minutes.
        ask = sys.stdin.isatty() and bool(due.items or due.dispatches)
        deed = f"remove {_removed(due.items, due.dispatches)}"
        confirm(deed, due, options, PurgeExpired.warning, ask=ask, changes=changes)
        purged = PurgeExpired(queue=name, as_of=due.as_of, items=due.items).run(caller)
    if as_json:
        print_json(asdict(purged))
        return
    say(f"Removed {_removed(purged.items, purged.dispatches)}.")
    if due.items > purged.items:
        say(f"The other {counted(due.items - purged.items, 'item')} had gone already, or came back into use.")


def _removed(items: int, dispatches: int) -> str:
    return f"{counted(items, 'item')} and {counted(dispatches, 'dispatch report')}"


@app.command()
def delete(
    name: Name,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Remove a queue that maestro.toml does not declare, with its finished items and its history."""
    with local_caller(project, database, name) as caller:
        found = caller.run(PreviewQueueDeletion, queue=name)
        what = f"the queue {found.queue} and {counted(found.items, 'item')}"
        confirm(f"delete {what}", found, ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json), DeleteQueue.warning)
        caller.run(DeleteQueue, queue=name, items=found.items)
    if as_json:
        print_json(found)
    else:
        say(f"Deleted {what}.")


@app.command()
def release(
    name: Name,
    reference: Annotated[str, typer.Argument(metavar="REFERENCE")],
    reason: ReasonOption = "",
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Let one held reference be added again, even if its work succeeded."""
    with local_caller(project, database, name) as caller:
        released = caller.run(ReleaseReference, queue=name, reference=reference, reason=reason)
    if as_json:
        print_json(released)
    else:
        say(f"The reference {reference} is released, and can be added again.")


@app.command()
def adopt(name: Name, project: ProjectOption = HERE, database: DatabaseOption = None) -> None:
    """Take a queue over from another project, with its items. This project's settings replace the stored ones."""
    with Workspace.open(project, database) as workspace:
        workspace.project.queue(name)
        with workspace.database.write() as tx:
            queue = adopt_queue(tx, workspace.project, name)
    say(f"The queue {queue.name} belongs to the project {queue.project}.")
