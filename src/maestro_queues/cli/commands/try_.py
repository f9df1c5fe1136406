"""`try`: one run of one diagram, on a throw-away database."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from maestro_queues.cli.display import print_json, printable, remark, say
from maestro_queues.cli.options import InputOption, JsonOption, named_values
from maestro_queues.cli.working import finish, log_to_stderr
from maestro_queues.diagram.dependencies import split_reference
from maestro_queues.diagram.graph import Diagram
from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.project.folder import load_project
from maestro_queues.queues.item import Item
from maestro_queues.testing.staging import project_of, stage
from maestro_queues.testing.trial import Trial, TrialResult
from maestro_queues.times import describe_duration, iso

app = typer.Typer()

_LONGEST_VALUE = 200
_MOST_LINES = 60
_REMARKS = ("log", "progress", "second_mark", "fault_after_mark", "ignored_mark", "enqueued", "decision")


@app.command(
    "try",
    help="Prints its path, variables and mark. Timers are skipped ahead. The run stops at a person, a message "
    "or another item. Handlers run for real. Exits 1 if the instance faults.",
)
def try_(
    diagram: Annotated[Path, typer.Argument(metavar="DIAGRAM", help="A .bpmn or .dmn file.")],
    inputs: InputOption = None,
    item: Annotated[
        str | None, typer.Option(metavar="JSON", help="A performer's item: its payload, or a whole source item.")
    ] = None,
    stub: Annotated[
        bool, typer.Option("--stub", help="Steps that have no handler return nothing, and no HTTP request is sent.")
    ] = False,
    handlers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of handlers to use in place of the project's.")
    ] = None,
    resources: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file whose resources stand in for those of the same name.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Run it as this queue's performer, or as this dispatcher."),
    ] = None,
    language: Annotated[
        Literal["maestro", "python"] | None,
        typer.Option(help="With python, its conditions and scripts run as code. Default: what the project says."),
    ] = None,
    as_json: JsonOption = False,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project. Default: the one around the diagram, if any.")
    ] = None,
) -> None:
    values, given = named_values(inputs), None if item is None else named_values([f"item={item}"], "--item")["item"]
    if item is not None and not isinstance(given, dict):
        raise Invalid("""--item must be a JSON object, such as '{"amount": 120}'.""")
    file, wanted = split_reference(str(diagram))
    if file.lower().endswith(".dmn"):
        if item is not None or handlers or resources or name or language == "python":
            raise Invalid("A .dmn file is tried in FEEL, with --input. For other options, try a diagram that runs it.")
        from maestro_queues.cli.deciding import try_decisions

        zone = (load_project(project) if project else project_of(Path(file).resolve())).zone
        raise typer.Exit(try_decisions(Path(file), wanted, values, zone, as_json=as_json))
    log_to_stderr()
    deployment = stage(
        diagram,
        folder=project,
        name=name,
        handlers=handlers,
        resources=resources,
        has_item=item is not None,
        language=language,
    )
    trial = Trial(deployment, stub=stub)
    drawn = deployment.program.diagram
    declared = {each for variable in drawn.variables.values() for each in (variable.id, variable.name)}
    sources = (drawn.source, *drawn.dependencies.files.values())
    for key in values:
        if key != "queueItem" and key not in declared and not any(key.encode() in each for each in sources):
            hint = did_you_mean(key, declared)
            remark(f"Warning: the diagram never mentions the input '{key}'.{hint}")
    # What handlers print is not a result.
    with redirect_stdout(sys.stderr):
        result = trial.run(values, given)
    for line in _remarks(result):
        remark(line)
    if as_json:
        print_json(result.as_json())
    else:
        _show(result, drawn)
    finish(1 if result.status == "faulted" else 0, *trial.workers)


def _remarks(result: TrialResult) -> Iterator[str]:
    for event in result.events:
        if event.kind in _REMARKS:
            label = "progress" if event.kind == "progress" else event.level
            yield from (f"{event.element}: {label}: {line}" for line in event.message.splitlines())
    yield from (f"Warning: {warning}" for warning in (result.report.warnings if result.report else ()))
    yield from (f"Stubbed '{element}': it did not run, and returned nothing." for element in result.stubbed)
    if result.cut_short:
        yield result.cut_short


def _show(result: TrialResult, diagram: Diagram) -> None:
    instance = result.instance
    noted = ((each, note or ("stubbed" if each in result.stubbed else None)) for each, note in instance.steps)
    steps = (_named(each, diagram.nodes[each].name) + (f"  [{note}]" if note else "") for each, note in noted)
    _section("Path", steps, _MOST_LINES)
    names = {variable.id: variable.name for variable in diagram.variables.values()}
    values = instance.variables.items()
    _section("Variables", (f"{_named(key, names.get(key))} = {_brief(value)}" for key, value in values))
    _section("Waiting for", (f"{wait.element}: {wait.description}" for wait in instance.waits), _MOST_LINES)
    added = (
        f"{each.queue}: {each.reference or '(no reference)'} {_brief(each.specific_data)}" for each in result.added
    )
    _section(f"Added ({len(result.added):,})", added, 10)
    if (report := result.report) is not None:
        _section("Skipped", (f"row {each.row}: {each.reason}" for each in report.skipped), 10)
        _section("Rejected", (f"row {each.row}: {each.reason}" for each in report.rejected), 10)
    status: str = result.status
    if instance.fault is not None:
        status += f" at '{instance.fault['element']}': {instance.fault['message']}"
    skipped = f" (skipped {describe_duration(result.skipped)} of timers)" if result.skipped else ""
    say(f"Status: {status}{skipped}")
    if result.item is not None:
        say(f"Mark: {_mark(result.item)}")
        if result.item.failure is not None:
            _section("Detail", result.item.failure.detail.splitlines(), _MOST_LINES)


def _mark(item: Item) -> str:
    if item.failure is not None:
        again = " The queue would retry it." if item.status == "retried" else ""
        return f"failed ({item.failure.type}): {item.failure.reason.rstrip('.')}.{again}"
    if item.status == "successful":
        return "successful" + ("" if item.output is None else f", with the output {_brief(item.output)}")
    if item.status == "new":
        return f"postponed until {iso(item.postpone_until and item.postpone_until.replace(microsecond=0)) or 'now'}"
    return "none yet"


def _section(title: str, lines: Iterable[str], most: int | None = None) -> None:
    shown = list(lines)
    if most is not None and len(shown) > most:
        shown[most // 2 : -(most // 2)] = [f"... {len(shown) - most:,} more"]
    if shown:
        print(f"{title}:", *(f"  {printable(line)}" for line in shown), sep="\n")


def _named(key: str, name: str | None) -> str:
    return f"{key} ({' '.join(name.split())})" if name and name != key else key


def _brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (--json shows all)"
