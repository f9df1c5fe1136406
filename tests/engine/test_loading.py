import pytest

from maestro_queues.diagram.model import Behaviour
from maestro_queues.engine import CannotRun
from maestro_queues.engine.wiring import BY_DEFINITION, SPECS
from tests.engine import diagrams as d
from tests.engine.driver import program_of


def test_every_behaviour_has_a_spec():
    # A decision's spec is imported only for a diagram that has one.
    assert set(Behaviour) - set(SPECS) == {Behaviour.UNSUPPORTED, Behaviour.DECISION, *BY_DEFINITION}


@pytest.mark.parametrize(
    ("culprit", "reason"),
    [
        (d.node("complexGateway", "odd"), "complexGateway is not supported"),
        (d.catch("odd", d.tag("escalationEventDefinition")), "escalation event is not supported"),
        (d.catch("odd", d.timer("tomorrow")), "not an ISO 8601 duration"),
        (d.assign("odd", x="=vars.a +"), "not a valid expression"),
        (d.script("odd", "return (;"), "not valid JavaScript"),
        (d.job("odd", skip="vars.done"), "Start it with ="),
        (d.job("odd", d.each("=vars.[")), "not a valid expression"),
        (d.flow("start", "end_odd", "x > 5"), "Start it with ="),
    ],
)
def test_what_cannot_run_is_refused_by_name_and_line(culprit, reason):
    diagram = d.process("start > end", culprit)
    line = 1 + diagram[: diagram.index(f'id="{culprit.id}"'.encode())].count(b"\n")
    with pytest.raises(CannotRun, match=f"^test.bpmn:{line}: .*'{culprit.id}'.*{reason}"):
        program_of(diagram)


def test_every_bad_expression_is_reported_at_once():
    with pytest.raises(CannotRun) as refusal:
        program_of(d.process("start > a > b", d.assign("a", x="=("), d.assign("b", x="=)")))
    assert [problem.element for problem in refusal.value.problems] == ["a", "b"]


@pytest.mark.parametrize(
    ("part", "needed"),
    [
        (d.assign("a", x="=vars.y + 1"), False),
        (d.assign("a", x="=js:vars.y + 1"), True),
        (d.script("a", "return 1"), True),
        (d.flow("start", "a", "=js:true"), True),
    ],
)
def test_program_knows_whether_it_runs_javascript(part, needed):
    assert program_of(d.process("start > end", part)).runs_scripts is needed
