"""The variables and bindings that a diagram uses are declared."""

import builtins
from collections.abc import Iterator

from maestro_queues.diagram.model import MultiInstance
from maestro_queues.diagram.python_scripts import scripts_of
from maestro_queues.diagram.vocabulary import ITEM, MARK_INPUTS, OUTCOME, SOURCE
from maestro_queues.errors import did_you_mean
from maestro_queues.lint.case import Case
from maestro_queues.lint.proof.conditions import writes_anything
from maestro_queues.lint.rule import Violation, rule

_ROOTS = ("vars", "bindings", "metadata", "iterator", "Error")


@rule("warning")
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    if diagram.language == "python":
        yield from _never_set(case)
        return
    known = {*diagram.variables, "error", *((ITEM, OUTCOME, SOURCE, *MARK_INPUTS) if case.role else ())}
    uses = [(site.owner, site.line, name) for site in case.sites for name in site.keys_read("vars")]
    uses += [(node, row.line, row.var) for node in diagram.nodes.values() for row in node.outputs if row.var]
    ids = {variable.name: variable.id for variable in diagram.variables.values()}
    for owner, line, name in sorted(uses, key=lambda use: use[1]):
        if name not in known:
            cure = (
                f" Expressions use its id: write vars.{ids[name]}."
                if name in ids
                else did_you_mean(name, diagram.variables)
            )
            message = f"'{owner.name or owner.id}' uses the variable '{name}', which is not declared."
            yield Violation(owner.id, line, message + (cure or " Declare it under uipath:variables."))
            known.add(name)
    bound = {*diagram.bindings, *(case.use.bindings if case.use else ())}
    roots = {*_ROOTS, *(node.loop.element for node in diagram.nodes.values() if isinstance(node.loop, MultiInstance))}
    for site in case.sites:
        # Elsewhere a name by itself can be a field of a result, or JavaScript's own.
        if (site.steers or site.kind == "event") and site.tree:
            for name in sorted({str(path[0]) for path in site.usage.reads} - roots):
                message = (
                    f"'{site.label}' reads '{name}' by itself, which is never set. Write vars.{ids.get(name, name)}."
                )
                yield Violation(site.owner.id, site.line, message, severity="error")
        for name in site.keys_read("bindings"):
            if name not in bound:
                cure = did_you_mean(name, bound) or " Declare it under uipath:bindings."
                yield Violation(
                    site.owner.id, site.line, f"'{site.label}' uses the binding '{name}', which is not declared.{cure}"
                )


def _never_set(case: Case) -> Iterator[Violation]:
    """Python declares nothing. But a performer starts with only its item, so each name must come from some step."""
    nodes, codes = (
        case.diagram.nodes.values(),
        [code for n in case.diagram.nodes.values() for *_, code in scripts_of(n)],
    )
    if case.role != "performer" or any(writes_anything(node) or node.may_call for node in nodes):
        return
    if any(code.sees_all for code in codes):
        return
    known = {ITEM, OUTCOME, *MARK_INPUTS, *case.diagram.variables, *(name for code in codes for name in code.writes)}
    for node in nodes:
        known |= {row.var for row in node.outputs if row.var}
        known |= {event.python.variable or "" for event in node.events if event.python}
        if (parts := node.python) is not None:
            known |= {parts.input_item or "", parts.loop_output or "", *parts.objects_declared}
    for site in (site for site in case.sites if site.steers):
        for name in sorted(set(site.keys_read("vars")) - known - vars(builtins).keys()):
            cure = did_you_mean(name, known) or f' A field of the item is {ITEM}["{name}"].'
            message = f"'{site.label}' reads '{name}', which no step sets, so it fails unless the script engine has it."
            yield Violation(site.owner.id, site.line, message + cure)
