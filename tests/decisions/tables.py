"""Small DMN files, written in a few lines each.

table(["amount:number"], ["route"], '< 100 | "auto"', '- | "manual"', policy="FIRST")
"""

from datetime import UTC, datetime
from xml.sax.saxutils import escape

from maestro_queues.diagram.dmn.deciding import decide
from maestro_queues.diagram.dmn.document import DecisionFile
from maestro_queues.diagram.dmn.reader import read_decisions
from tests.engine.diagrams import tag

NAMESPACE = "https://www.omg.org/spec/DMN/20191111/MODEL/"
NOW = datetime(2026, 7, 10, 9, 30, tzinfo=UTC)


def text(kind, written, **attributes):
    return tag(kind, tag("text", escape(written)), **attributes)


def table(inputs, outputs, *rules, policy=None, aggregation=None, default=None):
    """A column is `name`, `name:type` or `name:type:allowed values`."""
    parts = []
    for number, column in enumerate(inputs):
        name, kind, allowed = (*column.split(":", 2), None, None)[:3]
        values = text("inputValues", allowed) if allowed else ""
        parts.append(tag("input", text("inputExpression", name, typeRef=kind), values, id=f"i{number}"))
    for column in outputs:
        name, kind, allowed = (*column.split(":", 2), None, None)[:3]
        values = text("outputValues", allowed) if allowed else ""
        fallback = text("defaultOutputEntry", default) if default else ""
        parts.append(tag("output", values, fallback, id=f"o_{name}", name=name, typeRef=kind))
    for number, rule in enumerate(rules):
        rule, _, description = rule.partition(" # ")
        entries = (
            text("inputEntry" if place < len(inputs) else "outputEntry", cell.strip(), id=f"e{number}_{place}")
            for place, cell in enumerate(rule.split("|"))
        )
        parts.append("\n" + tag("rule", tag("description", description), *entries, id=f"r{number}"))
    return tag("decisionTable", *parts, id="table", hitPolicy=policy, aggregation=aggregation)


def literal(written):
    return text("literalExpression", written)


def decision(name, logic, *requires):
    needs = (tag("informationRequirement", tag("requiredDecision", href=f"#{_id(each)}")) for each in requires)
    return "\n" + tag("decision", *needs, logic, id=_id(name), name=name)


def _id(name):
    return name.lower().replace(" ", "_")


def input_data(name, kind=None):
    return tag("inputData", tag("variable", name=name, typeRef=kind), id=_id(name), name=name)


def dmn(*parts, namespace=NAMESPACE):
    return tag("definitions", *parts, xmlns=namespace).encode()


def read(source):
    return read_decisions(DecisionFile(source, "rules.dmn"))


def results(source, now=NOW, /, **inputs):
    return {each.name: value for each, value in decide(read(source), inputs, now).values.items()}


def result(logic, /, **inputs):
    return results(dmn(decision("D", logic)), **inputs)["D"]
