"""One HTML page that needs no other file, with each finding's run drawn on its diagram."""

from collections.abc import Sequence

from markupsafe import Markup

from maestro_queues.diagram.graph import Diagram
from maestro_queues.drawing.figure import draw, stylesheet
from maestro_queues.drawing.markup import tag
from maestro_queues.drawing.overlay import Overlay
from maestro_queues.lint.files import Checked
from maestro_queues.lint.finding import Finding
from maestro_queues.lint.formats.plain import summary

_DRAWINGS_PER_FILE = 20
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere;
  background: light-dark(#fff, #171b24); color: light-dark(#1b2233, #e6e9f0); }
h2 { margin-top: 2.5rem; font-size: 1.15rem; }
h3 { margin: 0; font-size: 1rem; }
article { margin: 1.25rem 0; padding-left: 1rem; border-left: 4px solid var(--severity); }
article > p { margin: .25rem 0 .75rem; }
.error { --severity: light-dark(#c62f3e, #ff8790); }
.warning { --severity: light-dark(#a35f00, #f2b652); }
h3 strong { color: var(--severity); }
small { font-weight: normal; color: light-dark(#69738a, #8b95ab); }
"""


def as_html(checked: Sequence[Checked]) -> str:
    counts = summary([finding for each in checked for finding in each.findings], len(checked))
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", f"Lint: {counts}"),
        tag("style", Markup(_STYLE + stylesheet())),
    )
    body = tag("body", tag("h1", counts), *(_file(each) for each in checked if each.findings))
    return "<!doctype html>\n" + str(tag("html", head, body, lang="en"))


def _file(checked: Checked) -> Markup:
    findings = sorted(checked.findings, key=lambda finding: finding.severity)
    articles = (
        _finding(finding, finding.diagram if number < _DRAWINGS_PER_FILE else None)
        for number, finding in enumerate(findings)
    )
    return tag("section", tag("h2", checked.file), *articles)


def _finding(finding: Finding, diagram: Diagram | None) -> Markup:
    place = f"line {finding.line}" + (f", {finding.element}" if finding.element else "")
    parts = [
        tag("h3", tag("strong", finding.severity), f" {finding.rule} ", tag("small", place)),
        tag("p", finding.message),
    ]
    if diagram and (finding.element in diagram.nodes or finding.element in diagram.flows):
        parts.append(draw(diagram, _overlay(finding, diagram)))
    if finding.run:
        parts.append(tag("ol", *(tag("li", step.text) for step in finding.run)))
    return tag("article", *parts, class_=finding.severity)


def _overlay(finding: Finding, diagram: Diagram) -> Overlay:
    flows = {flow for step in finding.run for flow in step.flows}
    # A step that is told only once, such as an event that fired, leaves by the one flow it has.
    for step, following in zip(finding.run, (*finding.trace[1:], finding.element), strict=False):
        holders = (step.element, *(each.id for each in diagram.ancestors(step.element)))
        flows |= {flow.id for holder in holders for flow in diagram.outgoing(holder) if flow.target == following}
    element = finding.element or ""
    if element in diagram.flows:
        flows, element = {*flows, element}, diagram.flows[element].source
    around = [each.id for step in finding.run for each in diagram.ancestors(step.element)]
    path, note = (*finding.trace, *around), {element: finding.rule}
    if finding.severity == "error":
        return Overlay(path=path, flows=flows, failed=note)
    return Overlay(path=path, flows=flows, waiting=note)
