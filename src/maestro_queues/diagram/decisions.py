"""Links business rule tasks with the decisions that they name. Those files are stored with the version.

A task that has no output rows is given one for each variable that it sets. So the engine and the validator learn what
it writes as they do for any other step.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, NamedTuple

from maestro_queues.diagram.dependencies import Folder
from maestro_queues.diagram.dmn.document import DecisionFile
from maestro_queues.diagram.dmn.model import Decision
from maestro_queues.diagram.dmn.reader import read_decisions
from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, Node, Problem, Row, Wrapper
from maestro_queues.diagram.rule_tasks import RESULT_SHAPES, decision_name
from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_value

if TYPE_CHECKING:
    from maestro_queues.diagram.dmn.spiff_tables import SpiffTable


@dataclass(frozen=True, kw_only=True, slots=True)
class DecisionCall:
    """What one task runs."""

    file: str
    """As it is named in messages."""
    decisions: tuple[Decision, ...] = ()
    """Each after those that it requires."""
    wanted: tuple[Decision, ...] = ()
    """Those of them that it names, and whose values it is given."""
    spiff: SpiffTable | None = None
    """In place of both, in a Python diagram."""

    @property
    def results(self) -> dict[str, tuple[Decision, str | None]]:
        """The fields of the result: each output column by its name, and each decision by its own."""
        columns = {column: (each, column) for each in self.wanted for column in each.columns}
        return {**{each.name: (each, None) for each in self.wanted}, **columns}

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.decisions for name in each.inputs))


class _Found(NamedTuple):
    file: str
    id: str = ""
    """Empty for all the decisions of the file."""


def find_decisions(
    diagram: Diagram, folder: Folder, has_handler: Callable[[Node], bool], bindings: Mapping[str, Any]
) -> Diagram:
    """A task that has a handler is left to it, and so is one whose decision is nowhere to be found."""
    sources: dict[str, bytes] = {}
    read: dict[str, DecisionFile | None] = {}
    for name in folder.names((".dmn",)):
        read[name] = None
        # Somebody's unfinished draft must not keep every other diagram from loading.
        with suppress(DiagramError):
            sources[name] = folder.read(name)
            read[name] = DecisionFile(sources[name], name)
    targets, files, problems = {}, {}, []
    for node in diagram.handler_steps:
        process = diagram.process_of(node.id)
        if (wanted := decision_name(node, process, bindings)) is None or has_handler(node):
            continue
        found = _nearest(_matching(wanted, {name: read[name] for name in sources}), process.name)
        if len(found) > 1:
            places = " and ".join(f"{folder.label(each.file)}#{each.id}".rstrip("#") for each in found[:5])
            message = f"'{node.label}' runs '{wanted}', which may be {places}. Name one, as file.dmn#id."
            problems.append(Problem(element=node.id, line=node.line, message=message))
        elif found:
            targets[node.id], files[found[0].file] = "#".join(found[0]), sources[found[0].file]
    pinned = replace(diagram, dependencies=diagram.dependencies.adding(targets, files), bad_decisions=tuple(problems))
    return with_decisions(pinned, folder.label)


def _matching(wanted: str, files: Mapping[str, DecisionFile | None]) -> list[_Found]:
    """By id, else by name, else by file."""
    path, _, key = wanted.partition(".dmn#")
    if key:
        files, wanted = {name: each for name, each in files.items() if _is_file(path, name)}, key
    declared = [(name, each) for name, file in files.items() if file for each in file.decisions]
    return (
        [_Found(name, each.id) for name, each in declared if each.id == wanted]
        or [_Found(name, each.id) for name, each in declared if each.name == " ".join(wanted.split())]
        or [_Found(name) for name in files if _is_file(wanted, name)]
        or [_Found(name) for name, file in files.items() if file and file.root.get("name") == wanted]
    )


def _is_file(written: str, name: str) -> bool:
    return f"/{name}".endswith((f"/{written}", f"/{written}.dmn"))


def _nearest(found: list[_Found], caller: str) -> list[_Found]:
    """Those in the caller's folder, if there are any."""
    home = PurePosixPath("/", caller.replace("\\", "/")).parent.parts
    beside = [each for each in found if (own := PurePosixPath(each.file).parent.parts) and home[-len(own) :] == own]
    return beside or [each for each in found if "/" not in each.file] or found


def with_decisions(diagram: Diagram, label: Callable[[str], str] = str) -> Diagram:
    """From the files that it depends on."""
    dependencies = diagram.dependencies

    @cache
    def call_of(target: str, in_python: bool) -> DecisionCall:
        name, _, key = target.rpartition("#")
        return read_call(DecisionFile(dependencies.files[name], label(name)), key, in_python=in_python)

    calls, problems = {}, list(diagram.bad_decisions)
    nodes = {each.element: replace(diagram.nodes[each.element], behaviour=Behaviour.DECISION) for each in problems}
    for node in diagram.handler_steps:
        if node.decision is None or node.id not in dependencies.targets:
            continue
        nodes[node.id] = replace(node, behaviour=Behaviour.DECISION)
        try:
            call = calls[node.id] = call_of(dependencies.targets[node.id], node.python is not None and node.is_bare)
        except DiagramError as error:
            problems.append(Problem(element=node.id, line=node.line, message=f"'{node.label}' cannot run {error}"))
            continue
        if reason := _why_mismatched(node, call):
            problems.append(Problem(element=node.id, line=node.line, message=f"'{node.label}' {reason}"))
        nodes[node.id] = _with_rows(nodes[node.id], call, diagram.process_of(node.id))
    return replace(diagram.with_nodes(nodes), decisions=calls, bad_decisions=tuple(problems))


def read_call(file: DecisionFile, key: str = "", *, in_python: bool = False) -> DecisionCall:
    """The decision with this id, or all of them. Raises DiagramError."""
    if not in_python:
        decisions = tuple(read_decisions(file, [key] if key else None))
        return DecisionCall(file=file.name, decisions=decisions, wanted=decisions[-1:] if key else decisions)
    # Imported here, since it loads SpiffWorkflow's parsers.
    from maestro_queues.diagram.dmn.spiff_tables import read_spiff_table

    declared = [each for each in file.decisions if key in ("", each.id)]
    if len(declared) != 1:
        raise file.refusal(file.root, f"The file holds {len(declared)} decisions. Name one by its id.")
    return DecisionCall(file=file.name, spiff=read_spiff_table(file, declared[0]))


def _with_rows(node: Node, call: DecisionCall, process: Diagram) -> Node:
    assert node.decision is not None
    ids = process.analysis.written_ids
    if variable := node.decision.variable:
        # The reader's row has the variable's name, which may not be its id.
        sources = {} if ids.get(variable, (variable,)) == (variable,) else {variable: "=result"}
    elif any(row.var for row in node.outputs):
        return node
    else:
        names = call.spiff.writes if call.spiff else [n for each in call.wanted for n in each.columns or [each.name]]
        # A decision's own name is seldom meant as a variable, unless the diagram says so.
        known = {*ids, *process.analysis.variables_read}
        names = [*names, *(each.name for each in call.wanted if each.name in known)]
        sources = {name: f"=result[{json.dumps(name, ensure_ascii=False)}]" for name in names}
    rows = tuple(
        Row(name=name, value=source, var=variable, line=node.line)
        for name, source in sources.items()
        for variable in ids.get(name, (name,))
    )
    wrapper = node.wrapper or Wrapper(tag="activity", type=None, line=node.line)
    return replace(node, wrapper=replace(wrapper, outputs=(*rows, *wrapper.outputs)))


def _why_mismatched(node: Node, call: DecisionCall) -> str | None:
    """It continues a sentence that names the task."""
    assert node.decision is not None
    if call.spiff is not None:
        has_rows = node.inputs or node.outputs or node.decision.variable
        return "runs a Python table, which reads and sets variables by name. Delete its mapping." if has_rows else None
    if node.decision.variable and (len(call.wanted) > 1 or node.decision.shape not in RESULT_SHAPES):
        return f"has a resultVariable, so it must name one decision, mapped as one of {', '.join(RESULT_SHAPES[1:])}."
    if (given := _given(node)) and (missing := [name for name in call.inputs if name not in given]):
        cure = did_you_mean(missing[0], given) or " Add it to the task's inputs."
        return f"does not give '{missing[0]}', which {call.file} reads.{cure}"
    if not node.decision.variable and (unknown := sorted(_fields_read(node) - call.results.keys())):
        return f"reads '{unknown[0]}' from a result that has only: {', '.join(call.results)}."
    return None


def _given(node: Node) -> set[str]:
    """The names of a task's inputs. Empty if it has none, or if only a run can tell."""
    given: set[str] = set()
    for row in node.inputs:
        if row.is_body and not isinstance(row.data, dict):
            return set()
        given |= row.data.keys() if row.is_body else {row.name}
    return given


def _fields_read(node: Node) -> set[str]:
    fields = set()
    for row in node.outputs:
        with suppress(ExpressionSyntaxError):
            expression = compile_value(row.value or "")
            for path in () if expression.is_javascript else expression.usage.reads:
                steps = path[1:] if path[0] in ("result", "response") else path
                fields |= {str(step) for step in steps[:1]}
    alias = getattr(node.loop, "element", None)
    return fields - {"vars", "bindings", "metadata", "iterator", "this", "Error", alias}
