"""`registry list`, `search` and `get`."""

import json
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maestro_queues.cli.options import HERE, JsonOption, ProjectOption
from maestro_queues.errors import Invalid, MaestroError

if TYPE_CHECKING:
    from maestro_queues.registry.template import Template

app = typer.Typer(name="registry", help="Templates for the typed nodes of a diagram.", no_args_is_help=True)


@app.command("list")
def list_types(as_json: JsonOption = False) -> None:
    """List every type."""
    from maestro_queues.registry import envelope
    from maestro_queues.registry.catalog import list_templates

    templates = list_templates()
    print(_json(envelope.listed(templates)) if as_json else _overview(templates))


@app.command()
def search(words: Annotated[list[str], typer.Argument(metavar="WORD...")], as_json: JsonOption = False) -> None:
    """List the types that mention every word."""
    from maestro_queues.registry import catalog, envelope

    wanted = " ".join(words)
    templates = catalog.search_templates(wanted)
    if as_json:
        print(_json(envelope.listed(templates, searched=True)))
    elif templates:
        print(_overview(templates))
    else:
        print(catalog.bare_advice(wanted) or f"No type mentions '{wanted}'.", file=sys.stderr)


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
    from maestro_queues.registry import envelope
    from maestro_queues.registry.catalog import get_template

    try:
        template = get_template(type)
        values = dict(map(_slot, slots or ())) | ({} if queue is None else {"queueName": queue})
        node = _filled(template, values, project) if values else None
    except MaestroError as error:
        if as_json:
            print(_json(envelope.failed(str(error))))
        raise
    print(_json(envelope.detailed(template, node)) if as_json else node or _details(template))


def _slot(text: str) -> tuple[str, str]:
    slot, equals, value = text.partition("=")
    if not equals:
        raise Invalid(f"--set takes SLOT=VALUE, such as id=bulk_add, not '{text}'.")
    return slot, value


def _filled(template: "Template", values: dict[str, str], folder: Path) -> str:
    from maestro_queues.project.folder import load_project
    from maestro_queues.registry.filling import fill_template

    return fill_template(template, values, load_project(folder) if template.binding == "queue" else None)


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _columns(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _overview(templates: "list[Template]") -> str:
    return _columns([("TYPE", "ELEMENT", "LABEL"), *((each.type, each.elements[0], each.label) for each in templates)])


def _details(template: "Template") -> str:
    fields: list[tuple[str, ...]] = [("FIELD", "IN", "TYPE", "MEANING")]
    for field in template.fields:
        choices = f" One of: {', '.join(field.choices)}." if field.choices else ""
        fields.append(
            (field.name, field.place, field.type, "Required. " * field.required + field.description + choices)
        )
    sections = [
        f"{template.type}: {template.label}",
        textwrap.fill(f"{template.description} {template.notes}", 100),
        *([_columns(fields)] if template.fields else []),
        template.xml.rstrip(),
    ]
    return "\n\n".join(sections)
