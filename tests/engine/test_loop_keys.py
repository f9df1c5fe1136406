"""A round's occurrence, from which its idempotency key is made, follows its element."""

import pytest

from maestro_queues import failure
from maestro_queues.engine import Call
from tests.engine import diagrams as d
from tests.engine.driver import Failure, MemoryRun

SHAPES = {
    "parallel": d.node("serviceTask", "work", d.each("=vars.lines")),
    "sequential": d.node("serviceTask", "work", d.each("=vars.lines", sequential=True)),
    "subprocess": d.subprocess("work", "start_1 > pay", d.each("=vars.lines")),
}


def keys(lines, shape="sequential"):
    run = MemoryRun(d.process("start > work", SHAPES[shape]), inputs={"lines": lines}, reload=True)
    return [call.occurrence for call in run.requested(Call)]


@pytest.mark.parametrize("shape", SHAPES)
def test_key_stays_with_its_element_when_the_list_changes(shape):
    a, b, c = keys(["A", "B", "C"], shape)
    assert keys(["C", "B"], shape) == [c, b]
    assert len({a, b, c, *keys(["D"], shape)}) == 4


def test_equal_elements_have_keys_of_their_own():
    first, other, second = keys(["A", "B", "A"])
    assert len({first, other, second}) == 3
    assert keys(["A", "A"]) == [first, second]


def test_elements_are_equal_as_json_values_are():
    assert keys([{"n": 100, "tags": ["é"]}]) == keys([{"tags": ["é"], "n": 100.0}])
    assert len({keys([each])[0] for each in (1, "1", True, [1], 1.5, None, "\ud800")}) == 7


def test_nested_loops_are_known_by_both_elements():
    inner = d.node("serviceTask", "pay", d.each("=iterator[0].item.lines"))
    diagram = d.process("start > orders", d.subprocess("orders", "start_1 > pay", inner, d.each("=vars.orders")))

    def paid(*orders):
        return [call.occurrence for call in MemoryRun(diagram, inputs={"orders": list(orders)}).requested(Call)]

    one, two = {"id": 1, "lines": ["A", "B"]}, {"id": 2, "lines": ["A"]}
    both = paid(one, two)
    assert (len(set(both)), paid(two)) == (3, both[2:])


def _raise():
    raise Failure("Down")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mishap", [_raise, lambda: failure("Blocked")], ids=["error", "refusal"])
def test_loop_that_is_tried_again_by_a_drawn_flow_keeps_its_keys(shape, mishap):
    mishaps = [mishap]

    def pay(step):
        return mishaps.pop()() if mishaps and step.iterator["item"] == "B" else None

    diagram = d.process(
        "start > work > g > set_successful",
        SHAPES[shape],
        d.gateway("exclusive", "g", default="set_successful"),
        d.flow("g", "work", '=vars.itemOutcome == "failure"'),
        d.boundary("broke", "work", d.error()),
        "broke > work",
    )
    run = MemoryRun(diagram, {"work": pay, "pay": pay}, {"lines": ["A", "B"]}, reload=True)
    assert [call.occurrence for call in run.requested(Call)] == keys(["A", "B"], shape) * 2
    assert run.marks[0].outcome == "successful"


def test_loop_that_went_well_has_new_keys_when_it_is_entered_again():
    diagram = d.process("start > fork > work", "fork > other > work", d.gateway("parallel", "fork"), SHAPES["parallel"])
    calls = MemoryRun(diagram, inputs={"lines": ["A"]}).requested(Call)
    assert len({call.occurrence for call in calls if call.element == "work"}) == 2
