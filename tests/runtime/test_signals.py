"""A signal that is sent from outside."""

from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.runtime.projects import perform


def test_it_reaches_every_instance_that_waits_and_none_that_comes_later(project):
    maestro = project(e.process("start > wait > outcome_gate", d.catch("wait", e.signal("Open")), *e.GATE))
    assert maestro.send("Open").outcome == "kept"
    items = [perform(maestro, reference=name) for name in "AB"]
    assert [each.status for each in items] == ["in_progress"] * 2
    assert maestro.send("Open", {"itemOutput": {"rate": 2}}).outcome == "delivered"
    late = perform(maestro, reference="C")
    assert [maestro.item(each).output for each in items] == [{"rate": 2}] * 2
    assert late.status == "in_progress"
