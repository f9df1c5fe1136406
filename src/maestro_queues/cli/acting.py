"""Carry out an action from a command: show the count, ask, act, and report on each item."""

import sys
import time
from dataclasses import dataclass

import typer

from maestro_queues.cli.display import counted, print_json, print_table, remark, say
from maestro_queues.cli.progress import progress_bar
from maestro_queues.errors import Invalid
from maestro_queues.operations.actions import Action
from maestro_queues.operations.bulk import BulkReport, act_on_matches, preview_action
from maestro_queues.operations.commands.acting import PlannedAction
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import SampleRetry, advance_sample_retries, get_sample_retry
from maestro_queues.queues.lookup import get_item
from maestro_queues.runtime.workspace import Workspace

_LISTED = 20
_FOLLOW_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class ConfirmOptions:
    yes: bool
    dry_run: bool
    as_json: bool


def require_target(queue: str | None, ids: list[int] | None) -> None:
    if queue is None and not ids:
        raise Invalid("Name the items by id, or pass --queue NAME and any filters.")


def confirmed(workspace: Workspace, wanted: ItemFilter, action: Action, options: ConfirmOptions) -> ItemFilter:
    """The filter, held to what its count showed. Ends the command on a dry run or a no."""
    PlannedAction.parse({"queue": "", "filter": {"id": wanted.id} if wanted.id else {}, "do": action})
    with workspace.database.read() as tx:
        for item_id in wanted.id or ():
            get_item(tx, item_id)
        preview = preview_action(tx, wanted, action, reveal=True)
    others = f", of {preview.matches:,} that match" if preview.matches != preview.eligible else ""
    count = f"{action.verb.lower()} {counted(preview.eligible, 'item')}{others}"
    if options.dry_run:
        if options.as_json:
            print_json(preview.model_dump(mode="json"))
        else:
            say(f"This would {count}. Nothing was changed.")
        raise typer.Exit
    if wanted.id is not None:
        return wanted
    remark(f"This will {count}. {action.warning if preview.eligible else ''}".strip())
    if preview.eligible and not options.yes:
        if not sys.stdin.isatty():
            raise Invalid("Nothing was changed. Pass --yes to go ahead.")
        typer.confirm("Go ahead?", abort=True, err=True)
    return wanted.but(as_of=preview.as_of)


def carry_out(workspace: Workspace, wanted: ItemFilter, action: Action, options: ConfirmOptions) -> None:
    wanted = confirmed(workspace, wanted, action, options)
    with progress_bar(action.verb) as progress:
        report = act_on_matches(workspace.database, wanted, action, reveal=True, progress=progress)
    if options.as_json:
        print_json(report.model_dump(mode="json"))
    else:
        _print_report(report, action)
    raise typer.Exit(1 if report.refused else 0)


def followed(workspace: Workspace, run: SampleRetry) -> SampleRetry:
    """Wait for its end. This takes its steps too, since outside robots may be all that is running."""
    told = None
    while run.ended_at is None:
        if (news := describe_sample_retry(run)) != told:
            remark(told := news)
        if not advance_sample_retries(workspace.database):
            time.sleep(_FOLLOW_SECONDS)
        with workspace.database.read() as tx:
            run = get_sample_retry(tx, run.id)
    return run


def describe_sample_retry(run: SampleRetry) -> str:
    figures = (
        f"{run.succeeded:,} succeeded, {run.failed:,} failed, {run.in_flight:,} under way, {run.skipped:,} skipped"
    )
    note = f" {run.note}" if run.status in ("stopped", "cancelled") else ""
    return f"Sample-first retry {run.id} of {run.queue}, {run.status}: {figures}, {run.held:,} held back.{note}"


def _print_report(report: BulkReport, action: Action) -> None:
    refused = report.refusals
    say(f"{action.past} {counted(report.done, 'item')}{f', and could not do {len(refused):,}' if refused else ''}.")
    listed = (refused + [outcome for outcome in report.items if outcome.error is None])[:_LISTED]
    rows = [
        (each.item_id, each.reference, each.error or (f"now item {each.retry_id}" if each.retry_id else "done"))
        for each in listed
    ]
    print_table((), rows, "  ")
    if len(report.items) > _LISTED:
        print(f"  and {len(report.items) - _LISTED:,} more. --json reports on every item.")
