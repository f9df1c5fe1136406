"""The `items` commands that change something. Each takes ids, or a queue and filters."""

import inspect
import json
import sys
from collections.abc import Callable
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from maestro_queues.cli.acting import (
    ConfirmOptions,
    carry_out,
    confirmed,
    describe_sample_retry,
    followed,
    require_target,
)
from maestro_queues.cli.display import print_json, print_table, remark, say
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, named_values
from maestro_queues.cli.selecting import Selection, selecting
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.jsondata import MAX_BYTES
from maestro_queues.operations.actions import Abandon, Action, AddComment, Change, Delete, MarkReviewed, Postpone, Retry
from maestro_queues.operations.sample_first import (
    cancel_sample_retry,
    get_sample_retry,
    list_sample_retries,
    sample_retry_items,
    start_sample_retry,
)
from maestro_queues.runtime.workspace import Workspace

app = typer.Typer()

Ids = Annotated[list[int] | None, typer.Argument(metavar="[ID]...")]
Queue = Annotated[str | None, typer.Option(metavar="NAME", help="Act on all of this queue that the filters match.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask after showing the count.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the count, and change nothing.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept in the history.")]
Plan = Callable[[tzinfo, datetime], Action]

# An indented file is larger than the payload that it holds.
_LARGEST_FILE = 16 * MAX_BYTES


def _action(describe: Callable[..., Plan]) -> Callable[..., None]:
    """Makes a command of a function that turns the action's own options into the action."""

    def command(
        selection: Selection,
        ids: Ids = None,
        *,
        queue: Queue = None,
        yes: Yes = False,
        dry_run: DryRun = False,
        as_json: JsonOption = False,
        **own: Any,
    ) -> None:
        require_target(queue, ids)
        plan = describe(**own)
        with selection.opened(queue, ids) as (workspace, wanted):
            with workspace.database.read() as tx:
                action = plan(workspace.project.zone, tx.now)
            carry_out(workspace, wanted, action, ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json))

    selection, ids, *shared, _ = inspect.signature(command).parameters.values()
    own = inspect.signature(describe).parameters.values()
    vars(command)["__signature__"] = inspect.Signature([selection, ids, *own, *shared])
    command.__name__, command.__doc__ = describe.__name__, describe.__doc__
    return app.command()(selecting(command))


@app.command()
@selecting
def retry(
    selection: Selection,
    ids: Ids = None,
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="PATH=JSON", help="Mend a payload field. Not JSON is text.")
    ] = None,
    payload: Annotated[
        str | None, typer.Option(metavar="FILE", help="A whole new payload for one item, as JSON. - is stdin.")
    ] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="Retry this many first, and the rest only if they all succeed.")
    ] = None,
    batch: Annotated[int | None, typer.Option(metavar="N", help="After the sample, this many at a time: 100.")] = None,
    tolerate: Annotated[int | None, typer.Option(metavar="N", help="Failures allowed after the sample: 0.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow a sample-first retry. Exits 1 if it stops.")] = False,
    queue: Queue = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: JsonOption = False,
) -> None:
    """Retry failed or abandoned items, mended if need be."""
    require_target(queue, ids)
    options = ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json)
    action = Retry(payload=None if payload is None else _read_payload(payload), set=named_values(set_, "--set"))
    pace = {name: value for name, value in {"batch": batch, "tolerate": tolerate}.items() if value is not None}
    if sample is None and (pace or wait):
        raise Invalid("--batch, --tolerate and --wait belong to a sample-first retry. Add --sample N.")
    if sample is not None and (queue is None or action != Retry()):
        raise Invalid("A sample-first retry needs --queue, and keeps the payloads as they are.")
    with selection.opened(queue, ids) as (workspace, wanted):
        if sample is None or queue is None:
            return carry_out(workspace, wanted, action, options)
        wanted = confirmed(workspace, wanted, action, options)
        sizes: dict[str, Any] = pace | {"sample": sample}
        run = start_sample_retry(workspace.database, workspace.queue(queue), wanted, **sizes, reveal=True)
        run = followed(workspace, run) if wait else run
    if as_json:
        print_json(run.as_json())
    else:
        say(describe_sample_retry(run))
    if run.ended_at is None:
        remark(f"Any worker carries it on. To follow it: maestro-queues items samples {run.id}")
    raise typer.Exit(1 if run.status in ("stopped", "cancelled") else 0)


@app.command()
def samples(
    number: Annotated[int | None, typer.Argument(metavar="[ID]", help="Show this one, item by item.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="Release no more of its items.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Show the latest sample-first retries, or cancel one."""
    if cancel and number is None:
        raise Invalid("Name the sample-first retry to cancel.")
    with Workspace.open(project, database) as workspace:
        if cancel and number is not None:
            with workspace.database.write() as tx:
                cancel_sample_retry(tx, number)
        with workspace.database.read() as tx:
            runs = list_sample_retries(tx) if number is None else [get_sample_retry(tx, number)]
            members = [] if number is None else sample_retry_items(tx, number, limit=None)
    if as_json:
        listed = [run.as_json() for run in runs]
        return print_json(listed if number is None else listed[0] | {"items": [each.as_json() for each in members]})
    for line in map(describe_sample_retry, runs):
        say(line)
    if not runs:
        remark("There has been no sample-first retry. Start one: maestro-queues items retry --queue NAME --sample 5")
    begun = (each for each in members if each.state != "held")
    print_table((), [(each.item_id, each.state, each.note or f"as item {each.retry_id}") for each in begun], "  ")
    return None


@_action
def abandon(*, reason: Reason = "") -> Plan:
    """Close items without success. A running instance is cancelled."""
    return lambda zone, now: Abandon(reason=reason)


@_action
def delete(*, reason: Reason = "") -> Plan:
    """Mark items as deleted, which frees their references. The records stay."""
    return lambda zone, now: Delete(reason=reason)


@_action
def postpone(
    *, until: Annotated[str, typer.Option(metavar="WHEN", help="A time, a duration such as 2h, or the word now.")]
) -> Plan:
    """Hold new items back, or make postponed ones ready."""
    return lambda zone, now: Postpone(until=until).with_fixed_times(zone, now)


@_action
def change(
    *,
    set_priority: Annotated[
        Literal["critical", "high", "normal", "low"] | None, typer.Option(case_sensitive=False)
    ] = None,
    set_deadline: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A time, a duration such as 2d, or the word none.")
    ] = None,
) -> Plan:
    """Change the priority or deadline. For new items, or failed ones before a retry."""
    if set_priority is None and set_deadline is None:
        raise Invalid("Pass --set-priority or --set-deadline. --priority only chooses which items to change.")
    given = {"priority": set_priority, "deadline": set_deadline}
    return Change.parse({name: value for name, value in given.items() if value is not None}).with_fixed_times


@_action
def comment(*, text: Annotated[str, typer.Option("--text", metavar="TEXT")]) -> Plan:
    """Add a comment."""
    return lambda zone, now: AddComment(text=text)


@_action
def review(*, mark: Annotated[Literal["verified", "in_review", "none"], typer.Option("--as")] = "verified") -> Plan:
    """Mark failed or abandoned items as reviewed."""
    return lambda zone, now: MarkReviewed(review=None if mark == "none" else mark)


def _read_payload(file: str) -> dict[str, Any]:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
            content = source.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise Invalid(f"{file} is too large for a payload, whose limit is {MAX_BYTES // 1024} KB.")
        payload = parse_json(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise Invalid(f"{file} is not UTF-8 or UTF-16, as JSON requires. Save it again as UTF-8.") from error
    except BadValue as error:
        raise Invalid(f"{file} {error}.") from error
    if not isinstance(payload, dict):
        raise Invalid(f"{file} must hold one JSON object: the item's payload.")
    return payload
