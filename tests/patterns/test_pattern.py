from pathlib import Path

import pytest
from lxml import etree

from maestro_queues.diagram.reader import read_diagram
from maestro_queues.diagram.vocabulary import OUTCOMES
from maestro_queues.patterns import load_pattern

ROOT = Path(__file__).parents[2]
PATTERN = load_pattern()


@pytest.mark.parametrize("name", PATTERN.roles)
def test_the_starter_diagram_is_the_shape_that_the_data_describes(name):
    role, diagram = PATTERN.roles[name], read_diagram(PATTERN.folder / f"{name}.bpmn")
    drawn = {(node.id, node.kind, node.type, node.mark) for node in diagram.nodes.values()}
    assert drawn == {(node.id, node.element, node.type, node.mark) for node in role.nodes}
    flows = {(flow.source, flow.target, flow.condition) for flow in diagram.flows.values()}
    assert flows == {(flow.source, flow.target, flow.condition) for flow in role.flows}
    assert {(each.id, each.type) for each in diagram.variables.values()} == {
        (each.id, each.type) for each in role.variables
    }


def test_the_outcomes_are_those_that_the_engine_knows():
    assert PATTERN.outcomes == OUTCOMES


def test_the_variant_without_defer_has_exactly_the_required_nodes():
    required = {node.id for node in PATTERN.roles["performer"].nodes if node.required}
    assert set(read_diagram(PATTERN.folder / "performer-no-defer.bpmn").nodes) == required


@pytest.mark.parametrize(
    "path",
    sorted([*PATTERN.folder.glob("*.bpmn"), *ROOT.glob("bpmn/*/*.bpmn")]),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_modeler_has_a_shape_or_an_edge_for_everything(path):
    diagram, document = read_diagram(path), etree.parse(path)
    assert {shape.get("bpmnElement") for shape in document.iter("{*}BPMNShape")} == set(diagram.nodes)
    assert {edge.get("bpmnElement") for edge in document.iter("{*}BPMNEdge")} == set(diagram.flows)
