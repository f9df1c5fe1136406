"""Signals, escalations, conditions and multiple events, straight through and reloaded at every step."""

from datetime import UTC, datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import Call, CannotRun, SendMessage, Timer, load_program
from tests.engine import diagrams as d
from tests.engine import driver
from tests.engine import elements as e
from tests.engine.driver import failing, returning

FORK = d.gateway("parallel", "fork")
PERSON = d.node("userTask", "person")


@pytest.fixture(params=[False, True], ids=["straight", "reloaded"])
def start(request, monkeypatch):
    monkeypatch.setattr(driver, "program_of", lambda source: load_program(e.linked(source)))
    return partial(driver.MemoryRun, reload=request.param)


def ran(run):
    return [each.element for each in run.requested(Call)]


def test_a_signal_reaches_every_catch_even_one_that_is_still_on_its_way(start):
    inside = d.subprocess("sub", "start_2 > far > b", d.catch("far", e.signal("Go")))
    payload = d.typed("BPMN.Variables", inputs={"n": "=1 + 1"}, wrapper="mapping")
    parts = ("start > fork > go", "fork > near > a", "fork > sub", d.catch("near", e.signal("Go")), inside, FORK)
    run = start(e.process(*parts, e.end("go", e.signal("Go"), payload)))
    assert (run.status, sorted(ran(run)), run.variables) == ("completed", ["a", "b"], {"n": 2})


def test_a_signal_is_not_kept_for_a_later_catch(start):
    run = start(e.process("start > go > late", e.throw("go", e.signal("Go")), d.catch("late", e.signal("Go"))))
    assert "stuck at 'late'" in run.error


def test_a_signal_interrupts_after_those_that_do_not_have_heard_it(start):
    on = [d.boundary(name, "person", e.signal("Go"), interrupting=name == "stop") for name in ("stop", "tell")]
    parts = ("start > fork > person > never", "fork > work > go", "stop > a", "tell > b", *on, PERSON, FORK)
    run = start(e.process(*parts, e.end("go", e.signal("Go"))))
    assert (run.status, sorted(ran(run))) == ("completed", ["a", "b", "work"])


def test_a_signal_that_the_diagram_does_not_throw_comes_from_outside(start):
    run = start(e.process("start > wait > work", d.catch("wait", e.signal("Go"))))
    run.send("Go", {"n": 1})
    assert (ran(run), run.variables) == (["work"], {"n": 1})


def test_a_listener_takes_up_the_throwers_refusal(start):
    parts = ("start > fork > check > reserve > go", "fork > wait > pay > outcome_gate", FORK, *e.GATE)
    source = e.process(*parts, e.end("go", e.signal("Reserved")), d.catch("wait", e.signal("Reserved")))
    run = start(source, {"check": returning({"itemOutcome": "failure"})})
    assert (ran(run), run.marks[0].outcome) == (["check"], "failed")


@pytest.mark.parametrize(("interrupting", "steps"), [(True, ["named"]), (False, ["named", "rest", "after"])])
def test_an_escalation_goes_to_the_nearest_catch_of_its_code_through_a_call(start, interrupting, steps):
    main = [
        "start > c > after",
        e.call("c", "Inner"),
        d.boundary("any", "c", e.escalation()),
        d.boundary("late", "c", e.escalation("Late"), interrupting=interrupting),
        "any > other",
        "late > named",
        d.event_subprocess("outer", e.escalation("Late"), "start_outer > too_far"),
    ]
    run = start(e.file(Main=main, Inner=["start > raise > rest", e.throw("raise", e.escalation("Late"))]))
    assert sorted(each.rpartition("/")[2] for each in ran(run)) == sorted(steps)


def test_an_escalation_is_heard_only_in_its_own_round_and_is_harmless_if_uncaught(start):
    handler = d.event_subprocess("on", e.escalation(), "start_on > tell")
    gate = (d.gateway("exclusive", "gate", default="person"), d.flow("gate", "raise", "=iterator.item == 2"))
    body = ("start_2 > gate > person", *gate, PERSON, e.end("raise", e.escalation("Big")), handler, d.each("=[1, 2]"))
    run = start(e.process("start > first > sub", e.throw("first", e.escalation("Big")), d.subprocess("sub", *body)))
    assert ([each.iterator["item"] for each in run.requested(Call)], run.waiting) == ([2], ["person"])


def test_a_conditional_catch_waits_for_another_branch_or_a_message(start):
    wait = d.catch("wait", e.conditional("=vars.ok == true"))
    approval = d.event_subprocess("on", d.message("Approve"), "start_on > end_on", interrupting=False)
    run = start(e.process("start > wait > work", wait, approval))
    run.send("Approve", {"ok": False})
    assert run.status == "waiting"
    run.send("Approve", {"ok": True})
    assert (run.status, ran(run)) == ("completed", ["work"])
    assert start(e.process("start > wait > work", wait), inputs={"ok": True}).status == "completed"
    assert start(e.process("start > wait > work", wait)).instance.fault.kind == "deadlock"


def test_a_condition_interrupts_before_the_next_step_and_so_before_a_mark(start):
    big = d.event_subprocess("big", e.conditional("=vars.amount > 1000"), "start_big > set_failed")
    source = e.process("start > read > set_successful", big)
    assert [each.outcome for each in start(source, {"read": returning({"amount": 5000})}).marks] == ["failed"]
    assert [each.outcome for each in start(source, {"read": returning({"amount": 5})}).marks] == ["successful"]


def test_a_condition_that_interrupts_nothing_fires_each_time_it_becomes_true(start):
    watcher = d.event_subprocess("on", e.conditional("=vars.n > 0"), "start_on > tell", interrupting=False)
    steps = {name: returning({"n": n}) for name, n in zip("abcd", (1, 2, 0, 1), strict=True)}
    assert ran(start(e.process("start > a > b > c > d > e", watcher), steps)).count("tell") == 2


@pytest.mark.parametrize("parallel", [False, True])
def test_a_multiple_catch_waits_for_the_first_or_for_all(start, parallel):
    wait = d.node("intermediateCatchEvent", "wait", d.message("A"), d.timer("PT1H"), parallelMultiple=parallel)
    run = start(e.process("start > wait > work", wait))
    run.send("A", {"n": 1})
    assert ran(run) == ["work"] * (not parallel)
    run.skip(3600)
    assert (run.status, ran(run), run.variables) == ("completed", ["work"], {"n": 1})


def test_a_multiple_boundary_that_interrupts_nothing_fires_for_each_event(start):
    on = d.boundary("on", "person", d.message("A"), d.timer("PT1H"), interrupting=False)
    run = start(e.process("start > person", "on > tell", PERSON, on))
    for _ in range(2):
        run.send("A")
        run.skip(3600)
    assert ran(run) == ["tell"] * 3


def test_a_multiple_throw_sends_each_message_under_its_own_key_and_then_signals(start):
    throw = e.throw("all", d.message("A"), e.signal("Go"), d.message("B"))
    run = start(e.process("start > fork > all", "fork > wait > work", FORK, throw, d.catch("wait", e.signal("Go"))))
    assert [(each.name, each.occurrence) for each in run.requested(SendMessage)] == [("A", "0:0"), ("B", "0:1")]
    assert ran(run) == ["work"]


def test_a_parallel_multiple_start_waits_for_the_message_that_did_not_start_it(monkeypatch):
    first = d.node("startEvent", "start", d.message("A"), d.message("B"), parallelMultiple=True)
    run = driver.MemoryRun(e.process("start > work", first), message="B")
    assert [each.name for each in run.instance.requests.values()] == ["A"]
    run.send("A")
    assert ran(run) == ["work"]


def test_one_boundary_may_catch_several_errors(start):
    source = e.process("start > work", d.boundary("on", "work", d.error("A"), d.error("B")), "on > end")
    assert [start(source, {"work": failing(code)}).status for code in "ABC"] == ["completed", "completed", "faulted"]


def test_an_error_with_no_code_catches_every_error_but_its_own_comes_first(start):
    catches = [d.boundary(name, "work", d.error(code)) for name, code in (("x", "X"), ("y", "Y"), ("z", "Z"))]
    source = e.process("start > work", *catches).replace(b' errorCode="X"', b"").replace(b' errorCode="Y"', b"")
    diagram = parse_diagram(source)
    for code, catch in (("Other", "x"), ("Y", "y"), ("Z", "z")):
        assert start(source, {"work": failing(code)}).path[-1] == catch == diagram.error_handler("work", code).id


def test_references_may_have_a_namespaces_prefix(start):
    source = e.process("start > wait > work", d.catch("wait", d.message("A")), d.boundary("on", "work", d.error("E")))
    for attribute in (b"messageRef", b"errorRef", b"attachedToRef"):
        source = source.replace(attribute + b'="', attribute + b'="tns:')
    run = start(source, {"work": failing("E")})
    run.send("A")
    assert run.path[-1] == "on"


@pytest.mark.parametrize(("cycle", "hour"), [("R3/2026-01-01T17:00:00Z/P1D", 17), ("R3/2026-01-01T17:00/P1D", 15)])
def test_a_cycles_past_start_only_anchors_its_beats(start, cycle, hour):
    on = d.boundary("on", "person", d.timer(cycle), interrupting=False)
    run = start(e.process("start > person", "on > tell", PERSON, on), zone=ZoneInfo("Europe/Berlin"))
    for day in (10, 11, 12):
        assert [each.due for each in run.open(Timer)] == [datetime(2026, 7, day, hour, tzinfo=UTC)]
        run.skip(86_400)
    assert (ran(run), run.open(Timer)) == (["tell"] * 3, [])


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        (("start > x", d.catch("x", d.tag("signalEventDefinition"))), "names no signal"),
        (("start > x", d.catch("x", e.conditional(""))), "has no condition"),
        (("start > x", d.catch("x", e.conditional("=vars.a >"))), "In 'x'"),
        (("start > x", d.catch("x", e.escalation())), "not supported here"),
        (("start > x", e.end("x", d.error("A"), e.signal("S"))), "not supported here"),
    ],
)
def test_what_cannot_run_is_refused(parts, said):
    with pytest.raises(CannotRun, match=said):
        load_program(e.linked(e.process(*parts)))
