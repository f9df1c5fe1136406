"""`alerts`: what was sent to whom."""

from typing import Annotated

import typer

from maestro_queues.cli.display import counted, local, print_json, print_table, remark, say
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.operations.commands.alerts import ListAlerts, ResendAlerts, TryAlertTargets

app = typer.Typer(name="alerts", no_args_is_help=True)

TargetOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this target.")]


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Option(metavar="NAME", help="Only this queue's.")] = None,
    target: TargetOption = None,
    event: Annotated[str | None, typer.Option(metavar="NAME", help="Such as item.failed.")] = None,
    status: Annotated[str | None, typer.Option(metavar="S", help="pending, sent, skipped or given_up.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", help="How many to show.")] = 50,
    cursor: Annotated[int | None, typer.Option(metavar="ID", help="Only those before this one.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show alerts, newest first, and what came of each."""
    with local_caller(project, database, queue) as caller:
        page = caller.run(
            ListAlerts, queue=queue, target=target, event=event, status=status, limit=limit, cursor=cursor
        )
    if as_json:
        print_json(page)
        return
    if not page.alerts:
        remark("There are no such alerts.")
        return
    rows = [
        (
            *(each.id, local(each.created_at, caller.zone), each.event, each.queue or "", each.subject_id or ""),
            *(each.target, each.status, each.attempts, each.error or ""),
        )
        for each in page.alerts
    ]
    print_table(("Id", "At", "Event", "Queue", "Of", "Target", "Status", "Tries", "Error"), rows)
    if page.next_cursor is not None:
        remark(f"For older ones, add --cursor {page.next_cursor}.")


@app.command()
def resend(
    ids: Annotated[list[int] | None, typer.Argument(metavar="[ID]...")] = None,
    undelivered: Annotated[bool, typer.Option("--undelivered", help="All that are pending or given up.")] = False,
    target: TargetOption = None,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Have alerts sent again, by the next worker or server."""
    with local_caller(project, database) as caller:
        resent = caller.run(ResendAlerts, ids=ids, undelivered=undelivered, target=target)
    say(f"{counted(resent.count, 'alert')} will be sent by the next worker or server.")


@app.command()
def test(
    target: TargetOption = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Send a test to each target now. Exits with 1 if any does not take it."""
    with local_caller(project, database) as caller:
        trials = caller.run(TryAlertTargets, target=target)
    if as_json:
        print_json(trials)
    else:
        for trial in trials:
            say(f"{trial.target}: {trial.error or 'delivered.'}")
    raise typer.Exit(any(trial.error for trial in trials))
