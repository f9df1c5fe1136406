"""The tables of a Python diagram, whose entries are Python. SpiffWorkflow's parser reads them, and nothing is run."""

import ast
import re
from copy import deepcopy
from typing import Any, NamedTuple

from lxml import etree
from SpiffWorkflow.bpmn.parser.ValidationException import ValidationException
from SpiffWorkflow.dmn.parser.DMNParser import DMNParser

from maestro_queues.diagram.dmn.document import DecisionFile, Declared
from maestro_queues.diagram.document import Element
from maestro_queues.expressions.errors import excerpt

# Under any other, Spiff takes the first rule that matches, and says nothing.
_HIT_POLICIES = ("UNIQUE", "FIRST", "ANY", "COLLECT")


class SpiffTable(NamedTuple):
    name: str
    table: Any
    """Spiff's DecisionTable."""
    reads: frozenset[str]
    """Every word of its entries, which includes each variable that they read."""
    writes: tuple[str, ...]


def read_spiff_table(file: DecisionFile, decision: Declared) -> SpiffTable:
    """Raises DiagramError."""
    table = file.child(decision.element, "decisionTable")
    if table is None or _asks_more_than_spiff(file, decision.element, table):
        reason = (
            f"In a Python diagram, '{decision.name}' must be one table with no required decision, default or "
            f"aggregation, and the hit policy {', '.join(_HIT_POLICIES)}. Otherwise write it in FEEL, and give the "
            "task the type Orchestrator.BusinessRules."
        )
        raise file.refusal(decision.element, reason)
    for entry in table.iter("{*}inputExpression", "{*}inputEntry"):
        if (text := file.text(entry)) not in ("", "-") and not _is_test(text):
            raise file.refusal(entry, f"In '{decision.name}', `{excerpt(text)}` is not Python.")
    # Spiff reads only a file with one decision, and takes a column of annotations for an error.
    alone = etree.Element("definitions")
    alone.append(deepcopy(decision.element))
    etree.strip_elements(alone, "{*}annotation", "{*}extensionElements")
    parser = DMNParser(None, alone, {"dmn": file.namespace}, filename=file.name)
    try:
        parser.parse()
    except (ValidationException, KeyError, IndexError) as error:
        cause = error.args[0] if isinstance(error, ValidationException) else "An element lacks its id, or its column."
        raise file.refusal(table, f"SpiffWorkflow cannot read '{decision.name}'. {cause}") from error
    parsed = parser.decision.decisionTables[0]
    texts = [*(each.label for each in parsed.inputs), *(each.text or "" for each in table.iter("{*}text"))]
    writes = dict.fromkeys((each.name or each.label).partition(".")[0] for each in parsed.outputs)
    reads = frozenset((*re.findall(r"\w+", " ".join(texts)), *texts[: len(parsed.inputs)], *writes))
    return SpiffTable(decision.name, parsed, reads, tuple(writes))


def _asks_more_than_spiff(file: DecisionFile, decision: Element, table: Element) -> bool:
    return (
        table.get("hitPolicy", "UNIQUE").upper() not in _HIT_POLICIES
        or bool(table.get("aggregation"))
        or any(True for _ in decision.iter("{*}requiredDecision"))
        or any(map(file.text, table.iter("{*}defaultOutputEntry")))
    )


def _is_test(text: str) -> bool:
    """As Spiff tries it: a value, what follows the input, or an expression with `?` for the input."""
    for candidate in (text, f"v {text}", text.replace("?", "v")):
        try:
            ast.parse(candidate, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        return True
    return False
