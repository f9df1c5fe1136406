"""The `items` commands that change something: one for each action. Each takes ids, or a queue and filters."""

import inspect
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from maestro_queues.cli.acting import ConfirmOptions, DryRunOption, YesOption, carry_out, start_sample
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.model_options import ModelOptions, Spelling, with_options
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption
from maestro_queues.cli.selecting import FILTERS
from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.problems import BadValue
from maestro_queues.jsondata import MAX_BYTES
from maestro_queues.operations.actions import ACTIONS
from maestro_queues.operations.commands.acting import PreviewAction
from maestro_queues.operations.sample_pace import SamplePace

app = typer.Typer()

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...")]
Queue = Annotated[str | None, typer.Option(metavar="NAME", help="Act on all of this queue that the filters match.")]

# An indented file is larger than the payload that it holds.
_LARGEST_FILE = 16 * MAX_BYTES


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


# By the name of an action's field. One that shares its name with a filter needs an entry.
_SPELLINGS = {
    "payload": Spelling(
        metavar="FILE", help="A whole new payload for one item, as JSON. - is stdin.", read=_read_payload
    ),
    "set": Spelling(help="Set a payload field, such as customer.city=Recife. What is not JSON is text."),
    "until": Spelling(metavar="WHEN"),
    "priority": Spelling("--set-priority"),
    "deadline": Spelling("--set-deadline", "WHEN"),
    "review": Spelling("--as"),
    "finished_steps": Spelling("--resume/--repeat"),
    "result": Spelling(metavar="JSON"),
}
ACTION_OPTIONS = {name: ModelOptions(action, _SPELLINGS) for name, action in ACTIONS.items()}
SAMPLE_OPTIONS = ModelOptions(
    SamplePace,
    {"sample": Spelling(help="Retry this many first, and the rest only if they all succeed.")},
    without=("finished_steps",),
)


def act(
    ctx: typer.Context,
    ids: Ids = None,
    queue: Queue = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    plan = _plan(ctx, ids, queue)
    with local_caller(project, database, queue) as caller:
        carry_out(caller, plan, ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json))


def retry(
    ctx: typer.Context,
    ids: Ids = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow a sample-first retry. Exits 1 if it stops.")] = False,
    queue: Queue = None,
    yes: YesOption = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    plan, pace = _plan(ctx, ids, queue), SAMPLE_OPTIONS.given(ctx)
    options = ConfirmOptions(yes=yes, dry_run=dry_run, as_json=as_json)
    if "sample" not in pace and (pace or wait):
        raise Invalid("--batch, --tolerate and --wait belong to a sample-first retry. Add --sample N.")
    with local_caller(project, database, queue) as caller:
        if pace:
            start_sample(caller, plan, pace, options, wait=wait)
        else:
            carry_out(caller, plan, options)


def _plan(ctx: typer.Context, ids: list[str] | None, queue: str | None) -> PreviewAction:
    if queue is None and not ids:
        raise Invalid("Name the items by id, or pass --queue NAME and any filters.")
    name = str(ctx.command.name)
    own, conditions = ACTION_OPTIONS[name], FILTERS.given(ctx) | ({"id": ids} if ids else {})
    values = own.given(ctx)
    try:
        return PreviewAction.parse({"queue": queue, "filter": conditions, "do": {"action": name, **values}})
    except Invalid as refusal:
        mistaken = next((each for each in own.fields() if each.name in conditions), None)
        if values or mistaken is None:
            raise
        hint = f"{FILTERS.option(mistaken)} only chooses the items. Did you mean {own.option(mistaken)}?"
        raise Invalid(f"{refusal} {hint}") from refusal


for _name, _own in ACTION_OPTIONS.items():
    _groups = (_own, SAMPLE_OPTIONS, FILTERS) if _name == "retry" else (_own, FILTERS)
    app.command(_name, cls=with_options(*_groups), help=inspect.getdoc(_own.model))(retry if _name == "retry" else act)
