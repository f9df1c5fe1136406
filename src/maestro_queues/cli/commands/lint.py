"""`lint`: validate diagrams."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from maestro_queues.lint.files import lint_paths
from maestro_queues.lint.formats import plain
from maestro_queues.lint.formats.pytest_file import as_pytest
from maestro_queues.lint.proof.prover import MAX_STATES

app = typer.Typer()


class Pattern(StrEnum):
    PERFORMER = "performer"
    DISPATCHER = "dispatcher"


class Language(StrEnum):
    MAESTRO = "maestro"
    PYTHON = "python"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"
    HTML = "html"
    PYTEST = "pytest"


@app.command(
    help="Proves that every run of a performer marks its item once. "
    "Exit 0: no errors. 1: errors. 2: no diagram was found."
)
def lint(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Diagrams, folders or projects. Default: the project's folder."),
    ] = None,
    pattern: Annotated[Pattern | None, typer.Option(help="The role of diagrams that no project gives one.")] = None,
    language: Annotated[
        Language, typer.Option(help="The language of diagrams that no project runs. Python is read, and never run.")
    ] = Language.MAESTRO,
    form: Annotated[Format, typer.Option("--format", help="How to print the findings.")] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on warnings too.")] = False,
    max_states: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The proof's bound. Default: 50000.")
    ] = None,
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="Check this project too.")] = None,
) -> None:
    targets: list[Path | str] = [*(paths or ()), *([project] if project else ())] or ["."]
    checked = lint_paths(
        targets, cast(Any, pattern and pattern.value), max_states=max_states or MAX_STATES, language=language.value
    )
    findings = [finding for each in checked for finding in each.findings]
    if as_json or form is Format.JSON:
        output = plain.as_json(findings)
    elif form is Format.SARIF:
        # This format and the page take long to import, and the validator runs at every save.
        from maestro_queues.lint.formats.sarif import as_sarif

        output = as_sarif(findings)
    elif form is Format.PYTEST:
        output = as_pytest(findings)
    elif form is Format.HTML:
        from maestro_queues.lint.formats.page import as_html

        output = as_html(checked)
    else:
        output = plain.as_github(findings) if form is Format.GITHUB else plain.as_text(findings)
    if output:
        print(output, flush=True)
    print(plain.summary(findings, len(checked)), file=sys.stderr)
    if any(strict or finding.severity == "error" for finding in findings):
        raise typer.Exit(1)
