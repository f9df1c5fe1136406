"""Carry out an action from a command: show the count, ask, act, and report on each item."""

import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Annotated, Any

import typer

from maestro_queues.cli.display import counted, local, print_json, print_table, remark, say, shortened
from maestro_queues.cli.progress import progress_bar
from maestro_queues.errors import Invalid
from maestro_queues.operations.actions import Action, ActionResult, Retry
from maestro_queues.operations.bulk import BulkReport, Preview
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.changes import Fact, ItemChange
from maestro_queues.operations.commands.acting import ActOnMatches, PreviewAction
from maestro_queues.operations.commands.sample_retries import GetSampleRetry, StartSampleRetry
from maestro_queues.operations.sample_first import (
    SampleRetry,
    advance_sample_retries,
)
from maestro_queues.operations.views import View

_LISTED = 20
_FOLLOW_SECONDS = 0.5


YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask after showing the count.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show the count, and change nothing.")]


@dataclass(frozen=True, kw_only=True)
class ConfirmOptions:
    yes: bool
    dry_run: bool
    as_json: bool


def confirm(
    deed: str,
    preview: View,
    options: ConfirmOptions,
    warning: str = "",
    *,
    ask: bool = True,
    changes: Iterable[str] = (),
) -> None:
    """Say what is about to be done, with a line for each of `changes`. Ends the command on a dry run or a no."""
    if options.dry_run:
        if options.as_json:
            print_json(preview)
        else:
            say(f"This would {deed}. Nothing was changed.")
            for line in changes:
                say(f"  {line}")
        raise typer.Exit
    remark(f"This will {deed}. {warning if ask else ''}".strip())
    if ask and not options.yes:
        for line in changes:
            remark(f"  {line}")
        if not sys.stdin.isatty():
            raise Invalid("Nothing was changed. Pass --yes to go ahead.")
        typer.confirm("Go ahead?", abort=True, err=True)


def carry_out(caller: Caller, plan: PreviewAction, options: ConfirmOptions) -> None:
    preview = _confirmed(caller, plan, options)
    count: dict[str, Any] = {}
    if preview:
        count = {"as_of": preview.as_of, "counted": preview.eligible, "counted_ids": preview.ids}
    command = ActOnMatches(queue=plan.queue, filter=plan.filter, do=plan.do, **count)
    with progress_bar(plan.do.verb) as progress:
        report = command.run(replace(caller, progress=progress))
    if options.as_json:
        print_json(report)
    else:
        _print_report(report, plan.do)
        for warning in report.warnings:
            remark(warning)
    raise typer.Exit(1 if report.refused else 0)


def start_sample(
    caller: Caller, plan: PreviewAction, pace: dict[str, Any], options: ConfirmOptions, *, wait: bool
) -> None:
    retry = plan.do
    if plan.queue is None or not isinstance(retry, Retry) or retry.payload is not None or retry.set:
        raise Invalid("A sample-first retry needs --queue, and keeps the payloads as they are.")
    values = pace | {"queue": plan.queue, "filter": plan.filter, "finished_steps": retry.finished_steps}
    command = StartSampleRetry.parse(values)
    preview = _confirmed(caller, plan, options)
    run = command.model_copy(update={"as_of": preview.as_of if preview else None}).run(caller)
    run = _followed(caller, run) if wait else run
    if options.as_json:
        print_json(run)
    else:
        say(describe_sample_retry(run))
    if run.ended_at is None:
        remark(f"Any worker carries it on. To follow it: maestro-queues items samples {run.id}")
    raise typer.Exit(1 if run.status in ("stopped", "cancelled") else 0)


def _confirmed(caller: Caller, plan: PreviewAction, options: ConfirmOptions) -> Preview | None:
    """The count that was agreed to. Items that are named by id need no confirming."""
    is_read = options.dry_run or (plan.filter.id is None and not options.yes)
    preview = (plan if is_read else plan.model_copy(update={"examples": 0})).run(caller)
    if plan.filter.id is not None and not options.dry_run:
        return None
    others = f", of {preview.matches:,} that match" if preview.matches != preview.eligible else ""
    deed = f"{plan.do.verb.lower()} {counted(preview.eligible, 'item')}{others}"
    changes = _in_lines(preview.changes, caller.workspace.project.zone)
    confirm(deed, preview, options, plan.do.warning, ask=preview.eligible > 0, changes=changes)
    return preview


def _in_lines(changes: list[ItemChange], zone: tzinfo) -> Iterator[str]:
    def written(fact: Fact) -> str:
        return local(fact, zone) if isinstance(fact, datetime) else shortened(fact or "none", 60)

    for change in changes:
        told = "; ".join(f"{each.what}: {written(each.before)} -> {written(each.after)}" for each in change.differences)
        yield f"{change.reference or f'Item {change.item_id}'}  {change.error or told or 'no change'}"


def _followed(caller: Caller, run: SampleRetry) -> SampleRetry:
    """Wait for its end. This takes its steps too, since outside robots may be all that is running."""
    told = None
    while run.ended_at is None:
        if (news := describe_sample_retry(run)) != told:
            remark(told := news)
        if not advance_sample_retries(caller.workspace.database):
            time.sleep(_FOLLOW_SECONDS)
        run = GetSampleRetry(sample_retry_id=run.id).run(caller)
    return run


def describe_sample_retry(run: SampleRetry) -> str:
    figures = (
        f"{run.succeeded:,} succeeded, {run.failed:,} failed, {run.in_flight:,} under way, {run.skipped:,} skipped"
    )
    note = f" {run.note}" if run.status in ("stopped", "cancelled") else ""
    return f"Sample-first retry {run.id} of {run.queue}, {run.status}: {figures}, {run.held:,} held back.{note}"


def _sequel(result: ActionResult) -> str:
    if result.retry_id is not None:
        return f"now item {result.retry_id}"
    return result.error or (f"done; in doubt about '{result.in_doubt}'" if result.in_doubt else "done")


def _print_report(report: BulkReport, action: Action) -> None:
    refused = report.refusals
    say(f"{action.told(counted(report.done, 'item'))}{f', and could not do {len(refused):,}' if refused else ''}.")
    if report.left_alone:
        say(f"Left alone {counted(report.left_alone, 'item')} that changed after the count.")
    results = [*refused, *report.left_alone_items, *(each for each in report.items if each.error is None)]
    print_table((), [(each.item_id, each.reference, _sequel(each)) for each in results[:_LISTED]], "  ")
    if len(results) > _LISTED:
        print(f"  and {len(results) - _LISTED:,} more. --json reports on every item.")
