"""How a business rule task names its decision, in each modeler's way. This much is read without loading DMN."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from maestro_queues.diagram.document import ZEEBE, Element, child, text_of
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import DecisionRef, Node, Row, Wrapper
from maestro_queues.diagram.spiff_extensions import CAMUNDA, SPIFF

RESULT_SHAPES = ("value", "singleEntry", "singleResult", "collectEntries", "resultList")
"""What a result variable holds: the decision's value, or one of Camunda 7's shapes."""


def with_decision_ref(node: Node, element: Element) -> Node:
    ref = _decision_ref(node, element)
    if ref is None or ref.variable is None:
        return replace(node, decision=ref) if ref else node
    # As a row, it also takes the result of a handler that stands in for the decision.
    wrapper = node.wrapper or Wrapper(tag="activity", type=None, line=node.line)
    row = Row(name=ref.variable, value="=result", var=ref.variable, line=node.line)
    return replace(node, decision=ref, wrapper=replace(wrapper, outputs=(row, *wrapper.outputs)))


def _decision_ref(node: Node, element: Element) -> DecisionRef | None:
    if node.type == "Orchestrator.BusinessRules":
        return DecisionRef(name=node.setting("name", "process") or "")
    if node.kind != "businessRuleTask" or not node.is_bare:
        return None
    extended = child(element, "extensionElements")
    if (called := child(extended, "calledDecision", namespace=ZEEBE)) is not None:
        return DecisionRef(name=called.get("decisionId", ""), variable=called.get("resultVariable") or None)
    if name := element.get(f"{{{CAMUNDA}}}decisionRef"):
        shape = element.get(f"{{{CAMUNDA}}}mapDecisionResult") or "resultList"
        return DecisionRef(name=name, variable=element.get(f"{{{CAMUNDA}}}resultVariable") or None, shape=shape)
    name = text_of(child(extended, "calledDecisionId", namespace=SPIFF))
    return DecisionRef(name=name) if name else None


def decision_name(node: Node, process: Diagram, bindings: Mapping[str, Any]) -> str | None:
    """What a task names, if that is known before a run."""
    return (process.fixed_text(node.decision.name, bindings) or None) if node.decision else None
