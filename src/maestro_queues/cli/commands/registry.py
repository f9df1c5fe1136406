"""`registry list`, `search`, `get` and `moddle`."""

import sys
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from maestro_queues.cli.display import print_json, print_table
from maestro_queues.cli.options import HERE, JsonOption, ProjectOption
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.project.folder import load_project
from maestro_queues.registry import envelope
from maestro_queues.registry.catalog import bare_advice, get_template, list_templates, search_templates
from maestro_queues.registry.filling import fill_template
from maestro_queues.registry.moddle import moddle_descriptor
from maestro_queues.registry.template import Template

app = typer.Typer(name="registry", no_args_is_help=True)


@app.command("list")
def list_types(as_json: JsonOption = False) -> None:
    """List every type."""
    templates = list_templates()
    if as_json:
        print_json(envelope.listed(templates))
    else:
        _print_overview(templates)


@app.command()
def search(words: Annotated[list[str], typer.Argument(metavar="WORD...")], as_json: JsonOption = False) -> None:
    """List the types that mention every word."""
    wanted = " ".join(words)
    templates = search_templates(wanted)
    if as_json:
        print_json(envelope.listed(templates, searched=True))
    elif templates:
        _print_overview(templates)
    else:
        print(bare_advice(wanted) or f"No type mentions '{wanted}'.", file=sys.stderr)


@app.command()
def get(
    type: Annotated[str, typer.Argument(metavar="TYPE", help="Such as Orchestrator.CreateQueueItem.")],
    queue: Annotated[str | None, typer.Option(metavar="NAME", help="Fill the node for this queue of yours.")] = None,
    slots: Annotated[
        list[str] | None, typer.Option("--set", metavar="SLOT=VALUE", help="Fill a slot, such as id=bulk_add.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show a type's fields and XML template. With --queue or --set, print only the filled node."""
    try:
        template = get_template(type)
        values = dict(map(_slot, slots or ())) | ({} if queue is None else {"queueName": queue})
        node = _filled(template, values, project) if values else None
    except MaestroError as error:
        if as_json:
            print_json(envelope.failed(str(error)))
        raise
    if as_json:
        print_json(envelope.detailed(template, node))
    elif node:
        print(node)
    else:
        _print_details(template)


@app.command()
def moddle() -> None:
    """Print the descriptor with which a modeler built on bpmn-js keeps the uipath: elements whole."""
    print_json(moddle_descriptor())


def _slot(text: str) -> tuple[str, str]:
    slot, equals, value = text.partition("=")
    if not equals:
        raise Invalid(f"--set takes SLOT=VALUE, such as id=bulk_add, not '{text}'.")
    return slot, value


def _filled(template: Template, values: dict[str, str], folder: Path) -> str:
    return fill_template(template, values, load_project(folder) if template.binding == "queue" else None)


def _print_overview(templates: list[Template]) -> None:
    print_table(("TYPE", "ELEMENT", "LABEL"), [(each.type, each.elements[0], each.label) for each in templates])


def _print_details(template: Template) -> None:
    print(f"{template.type}: {template.label}\n")
    print(textwrap.fill(f"{template.description} {template.notes}", 100), end="\n\n")
    rows = []
    for field in template.fields:
        choices = f" One of: {', '.join(field.choices)}." if field.choices else ""
        rows.append((field.name, field.place, field.type, "Required. " * field.required + field.description + choices))
    if rows:
        print_table(("FIELD", "IN", "TYPE", "MEANING"), rows)
        print()
    print(template.xml.rstrip())
