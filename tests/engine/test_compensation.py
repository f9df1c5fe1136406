"""Compensation and transactions in the engine, straight through and reloaded at every step."""

from functools import partial

import pytest

from maestro_queues.engine import Call, CannotRun, load_program
from tests.engine import diagrams as d
from tests.engine import driver
from tests.engine import elements as e
from tests.engine.driver import Failure, failing, returning

UNDO = e.throw("undo", e.compensate())
BOTH = (*e.undone_by("reserve", "release"), *e.undone_by("pay", "refund"))


@pytest.fixture(params=[False, True], ids=["straight", "reloaded"])
def start(request, monkeypatch):
    monkeypatch.setattr(driver, "program_of", lambda source: load_program(e.linked(source)))
    return partial(driver.MemoryRun, reload=request.param)


def ran(run):
    return " ".join(each.element for each in run.requested(Call))


def test_finished_steps_are_undone_latest_first_and_once(start):
    source = e.process("start > reserve > pay > undo > again > after", *BOTH, UNDO, e.throw("again", e.compensate()))
    assert ran(start(source)) == "reserve pay refund release after"


def test_a_step_that_raised_or_refused_is_not_undone_and_the_refusal_stands(start):
    net = d.event_subprocess("net", d.error(), "start_net > undo_2 > set_failed_2", e.throw("undo_2", e.compensate()))
    source = e.process("start > reserve > pay > undo > outcome_gate", *BOTH, UNDO, *e.GATE, net)
    for pay in (failing("Down", message="No"), returning({"itemOutcome": "failure", "failureReason": "No"})):
        run = start(source, {"pay": pay, "release": returning({"itemOutcome": "success"})})
        assert ran(run) == "reserve pay release"
        assert [(each.outcome, each.reason) for each in run.marks] == [("failed", "No")]


def test_an_event_may_name_one_step(start):
    source = e.process("start > reserve > pay > undo", *BOTH, e.end("undo", e.compensate("reserve")))
    assert ran(start(source)) == "reserve pay release"


@pytest.mark.parametrize("called", [False, True])
def test_each_round_is_undone_with_its_own_element_and_variables(start, called):
    inside = ("start_2 > pay", *e.undone_by("pay", "refund"))
    loop = d.each("=[1, 2, 3]", sequential=True, element="line")
    lines = e.call("lines", "Pay", loop) if called else d.subprocess("lines", *inside, loop)
    main = ["start > lines", lines, d.boundary("on", "lines", d.error()), "on > undo > after", UNDO]
    seen, prefix = [], "lines/" * called

    def pay(step):
        line = step.vars["line"] if called else step.iterator["item"]
        if line == 3:
            raise Failure("Down")
        return {"voucher": f"V{line}"}

    def refund(step):
        seen.append((step.vars["line"] if called else step.iterator["item"], step.vars["voucher"]))

    run = start(
        e.file(Main=main, **{"Pay": inside} if called else {}), {prefix + "pay": pay, prefix + "refund": refund}
    )
    assert seen == [(2, "V2"), (1, "V1")]
    assert run.variables["voucher"] == "V2"
    assert len({(each.element, each.occurrence) for each in run.requested(Call)}) == 6


def test_a_subprocess_with_a_handler_answers_for_its_steps(start):
    inside = ("start_2 > reserve > pay", *BOTH)
    whole = e.process("start > sub > undo", d.subprocess("sub", *inside), *e.undone_by("sub", "void"), UNDO)
    assert ran(start(whole)) == "reserve pay void"
    own = d.event_subprocess("own", e.compensate(), "start_own > tell > inner", e.end("inner", e.compensate()))
    assert ran(start(e.process("start > sub > undo", d.subprocess("sub", *inside, own), UNDO))) == (
        "reserve pay tell refund release"
    )


def test_a_handler_that_fails_stops_the_undoing_and_its_error_leaves_the_event(start):
    sub = d.subprocess("sub", "start_2 > reserve > pay > undo", *BOTH, UNDO)
    source = e.process(
        "start > sub", sub, d.boundary("on", "sub", d.error()), "on > again", e.end("again", e.compensate())
    )
    run = start(source, {"refund": failing("Down", times=1)})
    assert ran(run) == "reserve pay refund refund release"
    assert len({each.occurrence for each in run.requested(Call) if each.element == "refund"}) == 1


def booking(*after):
    gate = (d.gateway("exclusive", "gate", default="end_2"), d.flow("gate", "give_up", "=vars.ok != true"))
    parts = ("start_2 > fork > reserve > pay > gate > end_2", "fork > person", *gate, *BOTH)
    inside = (*parts, d.gateway("parallel", "fork"), d.node("userTask", "person"), e.end("give_up", e.cancel()))
    return e.process(
        "start > before > book > booked",
        *e.undone_by("before", "never"),
        e.transaction("book", *inside),
        d.boundary("cancelled", "book", e.cancel()),
        *after,
    )


def test_a_cancel_stops_and_undoes_only_its_transaction(start):
    run = start(booking("cancelled > tell"))
    assert (run.status, ran(run)) == ("completed", "before reserve pay refund release tell")
    run = start(booking("cancelled > tell"), inputs={"ok": True})
    run.decide("person")
    assert ran(run) == "before reserve pay booked"


def test_work_that_is_done_again_after_an_undo_has_a_new_key(start):
    run = start(booking("cancelled > mend > book"), {"mend": returning({"ok": True})})
    assert [each.occurrence for each in run.requested(Call) if each.element == "pay"] == ["0", "0~1"]


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        (("start > x", e.end("x", e.cancel())), "belongs directly in a transaction"),
        (("start > t", e.transaction("t", "start_2 > x", e.end("x", e.cancel()))), "has 0 cancel boundary"),
        (("start > a", d.boundary("on", "a", e.compensate())), "needs an association"),
        (("start > a", d.node("task", "x", isForCompensation=True)), "undoes nothing"),
        (("start > a > x", *e.undone_by("a", "x")), "can have no flows"),
        (("start > a > x", e.end("x", e.compensate("a"))), "no step of its scope with a compensation handler"),
        (("start > a", *e.undone_by("a", "x", "start_2 > set_failed")), "cannot be part of the compensation handler"),
        (("start > a > set_failed > undo", *e.undone_by("a", "x"), UNDO), "Put it before the mark"),
    ],
)
def test_what_cannot_run_is_refused(parts, said):
    with pytest.raises(CannotRun, match=said):
        load_program(e.linked(e.process(*parts)))
