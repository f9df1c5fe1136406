"""Compensation on the real runtime: once, through crashes, and across an item's deliveries."""

import pytest
from sqlalchemy import select

from maestro_queues import BusinessError, TechnicalError, defer, failure
from maestro_queues.runtime.read_only import instances
from maestro_queues.runtime.settle import accept
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.python import diagrams as py
from tests.python.test_in_queues import LEDGER, PYTHON, ledger_of
from tests.runtime.projects import kinds, perform, sqlite_only

STEPS = ("check", "reserve", "pay", "ship", "release", "refund")
UNDO = (
    d.gateway("exclusive", "outcome_gate", default="set_successful"),
    d.flow("outcome_gate", "undo", '=vars.itemOutcome == "failure"'),
    d.flow("outcome_gate", "postpone", '=vars.itemOutcome == "defer"'),
    "outcome_gate > set_successful",
    "undo > set_failed",
    e.throw("undo", e.compensate()),
)
ORDER = e.process(
    "start > check > reserve > pay > ship > outcome_gate",
    *e.undone_by("reserve", "release"),
    *e.undone_by("pay", "refund"),
    *UNDO,
)


@pytest.fixture
def shop(project):
    """Each step gives the next of its results, and then nothing. `maestro.calls` has every task, in order."""

    def make(settings="", declared="once=True", diagram=ORDER, steps=STEPS, **results):
        options = dict.fromkeys(("reserve", "pay"), declared) | {"check": "idempotent=True"}
        handlers = "".join(f'@handler("{step}", {options.get(step, "")})\ndef {step}(task): ...\n' for step in steps)
        maestro = project(diagram, settings, handlers=handlers)
        maestro.calls = []

        def step(task):
            maestro.calls.append(task)
            result = results[task.element].pop(0) if results.get(task.element) else None
            if isinstance(result, Exception):
                raise result
            return result

        for name in steps:
            maestro.replace(name, step)
        return maestro

    return make


def ran(maestro):
    return " ".join(task.element for task in maestro.calls)


def keys(maestro, step):
    return [task.idempotency_key for task in maestro.calls if task.element == step]


def later(maestro, item):
    maestro.advance(days=1)
    maestro.drain()
    return maestro.attempts_of(item)[-1]


def test_a_later_delivery_undoes_a_step_with_the_large_variables_that_it_left(shop):
    first, second = ["a" * 2000], ["b" * 2000]
    maestro = shop(check=[{"lines": first}, failure("Blocked")], pay=[{"lines": second}], ship=[defer()])
    assert later(maestro, perform(maestro)).status == "failed"
    assert [(task.element, task.vars.get("lines")) for task in maestro.calls[-2:]] == [
        ("refund", second),
        ("release", first),
    ]


def test_an_undone_step_runs_again_in_a_retry_under_a_new_key_and_needs_no_choice(shop):
    maestro = shop(declared="", ship=[failure("No stock")])
    item = perform(maestro)
    assert (item.status, ran(maestro)) == ("failed", "check reserve pay ship refund release")
    assert kinds(maestro, item).count("undone") == 2
    maestro.act(item, "retry")
    assert later(maestro, item).status == "successful"
    assert ran(maestro).endswith("release check reserve pay ship")
    assert len(set(keys(maestro, "pay"))) == 2


def test_what_an_earlier_delivery_finished_is_undone_though_this_one_never_reaches_it(shop):
    maestro = shop(pay=[{"voucher": "V1"}], ship=[defer("1h")], check=[None, failure("Withdrawn")])
    item = later(maestro, perform(maestro))
    assert (item.status, ran(maestro)) == ("failed", "check reserve pay ship check refund release")
    assert maestro.calls[-2].vars["voucher"] == "V1"


@sqlite_only
def test_a_reused_step_is_undone_once(shop):
    maestro = shop(ship=[defer("1h"), failure("No stock")], check=[None, None, failure("Withdrawn")])
    item = later(maestro, perform(maestro))
    maestro.act(item, "retry")
    assert later(maestro, item).status == "failed"
    assert ran(maestro) == "check reserve pay ship check ship refund release check"


def test_an_undoing_that_failed_is_finished_first_by_the_next_attempt(shop):
    maestro = shop("max_retries = 1", ship=[failure("No stock")], release=[TechnicalError("Down")])
    assert later(maestro, perform(maestro)).status == "successful"
    assert ran(maestro) == "check reserve pay ship refund release release check reserve pay ship"
    assert len(set(keys(maestro, "release"))) == 1


@pytest.mark.parametrize("done", [True, False])
@sqlite_only
def test_an_undoing_that_was_cut_off_is_in_doubt_and_then_happens_exactly_once(shop, done):
    maestro = shop("max_retries = 1", ship=[failure("No stock")], refund=[TechnicalError("?", code="OutcomeUnknown")])
    item = later(maestro, perform(maestro))
    assert (item.in_doubt, item.attempt) == ("refund", 1)
    maestro.act(item, "resolve", done=done)
    assert later(maestro, item).status == "successful"
    assert ran(maestro) == f"check reserve pay ship refund {'refund ' * (not done)}release check reserve pay ship"


@sqlite_only
def test_a_payment_made_after_a_cancelled_one_is_not_made_again_by_the_next_delivery(shop):
    inside = ("start_2 > pay > check", d.boundary("on", "check", d.error()), "on > stop", e.end("stop", e.cancel()))
    deal = e.transaction("deal", *inside, *e.undone_by("pay", "refund"))
    diagram = e.process(
        "start > deal > ship > outcome_gate", deal, d.boundary("again", "deal", e.cancel()), "again > deal", *UNDO
    )
    steps = ("pay", "check", "refund", "ship")
    maestro = shop(diagram=diagram, steps=steps, check=[BusinessError("No")], ship=[defer("1h")])
    assert later(maestro, perform(maestro)).status == "successful"
    assert ran(maestro) == "pay check refund pay check ship check ship"


@sqlite_only
def test_the_steps_inside_an_undone_subprocess_no_longer_count_as_finished(shop):
    sub = d.subprocess("sub", "start_2 > reserve > pay")
    diagram = e.process("start > sub > ship > outcome_gate", sub, *e.undone_by("sub", "refund"), *UNDO)
    maestro = shop(declared="", diagram=diagram, steps=("reserve", "pay", "ship", "refund"), ship=[failure("No")])
    item = perform(maestro)
    maestro.act(item, "retry")
    assert later(maestro, item).status == "successful"
    assert ran(maestro) == "reserve pay ship refund reserve pay ship"


@sqlite_only
def test_nothing_is_undone_after_the_mark(shop):
    net = d.event_subprocess("net", d.error(), "start_net > undo", e.end("undo", e.compensate()))
    diagram = e.process("start > pay > set_successful > ship", *e.undone_by("pay", "refund"), net)
    maestro = shop(diagram=diagram, steps=("pay", "ship", "refund"), ship=[TechnicalError("Down")])
    item = perform(maestro)
    assert (item.status, ran(maestro)) == ("successful", "pay ship")
    assert maestro.instance(item).fault["code"] == "LateCompensation"


@pytest.mark.parametrize("trouble", [BusinessError("No"), failure("No")], ids=["raises", "refuses"])
@sqlite_only
def test_a_flow_back_around_a_subprocess_does_not_pay_its_finished_lines_again(shop, trouble):
    lines = d.node("serviceTask", "pay", d.each("=[1, 2]", sequential=True))
    back = (d.boundary("on", "sub", d.error()), "on > sub", d.flow("gate", "mend", '=vars.itemOutcome == "failure"'))
    parts = ("start > sub > gate > set_successful", "mend > sub", d.assign("mend", itemOutcome="success"), *back)
    sub = d.subprocess("sub", "start_2 > reserve > pay", lines)
    diagram = e.process(*parts, sub, d.gateway("exclusive", "gate", default="set_successful"))
    maestro = shop(diagram=diagram, steps=("reserve", "pay"), pay=[None, trouble])
    assert perform(maestro).status == "successful"
    assert [task.iterator["item"] for task in maestro.calls if task.element == "pay"] == [1, 2, 2]
    assert len(set(keys(maestro, "pay"))) == 2
    assert len(keys(maestro, "reserve")) == 1


def seen(maestro, *names):
    return [tuple(map(task.vars.get, names)) for task in maestro.calls if task.element == "refund"]


def lines_of(items, *parts):
    lines = d.node("serviceTask", "pay", d.each(items, sequential=True))
    return e.process(lines, *e.undone_by("pay", "refund"), *UNDO, *parts)


@sqlite_only
def test_a_handler_does_not_see_what_a_later_line_set(shop):
    diagram = lines_of("=[1, 2]", "start > pay > ship > outcome_gate")
    paid = [{"voucher": "V1"}, {"voucher": "V2", "fee": "F2"}]
    maestro = shop(diagram=diagram, steps=("pay", "ship", "refund"), pay=paid, ship=[failure("No")])
    perform(maestro)
    assert seen(maestro, "voucher", "fee") == [("V2", "F2"), ("V1", None)]


@sqlite_only
def test_a_python_handler_sees_a_none_and_nothing_later(project):
    pay = py.script("pay", "# effect: once\nfee = 'F2' if line == 2 else None", py.each("lines", "line"))
    refund = d.tag("script", "ledger.append((line, fee, 'late' in locals(), queueItem['n']))")
    diagram = py.process(
        "start > read > pay > after > undo > set_failed",
        py.script("read", "lines = [1, 2]"),
        pay,
        py.script("after", "fee, late = 'F9', True"),
        *e.undone_by("pay", "refund")[:2],
        d.node("scriptTask", "refund", refund, isForCompensation=True),
        e.throw("undo", e.compensate()),
    )
    maestro = project(diagram, PYTHON, handlers=LEDGER)
    perform(maestro, {"n": 7})
    # The rounds run side by side, so either may finish last and be undone first.
    assert sorted(ledger_of(maestro)) == [(1, None, False, 7), (2, "F2", False, 7)]


@sqlite_only
def test_a_later_attempt_s_handler_still_sees_the_order_whose_lines_were_looped_over(shop):
    diagram = lines_of("=vars.order.lines", "start > check > pay > ship > outcome_gate")
    results = {"check": [{"order": {"id": 7, "lines": [1]}}, failure("Gone")], "refund": [TechnicalError("Down")]}
    maestro = shop("max_retries = 1", diagram=diagram, ship=[failure("No")], steps=("pay", "ship", *results), **results)
    later(maestro, perform(maestro))
    assert seen(maestro, "order") == [({"id": 7, "lines": [1]},), ({"id": 7, "lines": None},)]


def test_a_waiting_instance_keeps_what_it_can_undo_in_the_record_and_not_in_its_checkpoint(shop):
    lines = d.node("serviceTask", "pay", d.each("=[1, 2, 3]", sequential=True))
    slowly = e.undone_by("pay", "undoing", "start_3 > pause > refund", d.catch("pause", d.timer("PT1H")))
    inside = ("start_2 > pay > wait > stop", lines, d.catch("wait", d.timer("PT1H")), e.end("stop", e.cancel()))
    deal = e.transaction("deal", *inside, *slowly)
    diagram = e.process("start > deal", deal, d.boundary("off", "deal", e.cancel()), "off > set_failed")
    maestro = shop(diagram=diagram, steps=("pay", "refund"), pay=[{"voucher": f"V-{n}"} for n in (1, 2, 3)])
    item = perform(maestro)
    with maestro.workspace.database.read() as tx:
        assert "V-1" not in tx.execute(select(instances.c.state)).scalar()
    for _ in range(4):
        item = later(maestro, item)
    assert (item.status, seen(maestro, "voucher")) == ("failed", [("V-3",), ("V-2",), ("V-1",)])


@sqlite_only
def test_a_payment_whose_post_script_fails_is_undone(shop):
    pay = py.operator("pay", "bank/Pay", "paid", scripts={"postScript": "1 / 0"})
    undoing = (d.boundary("on", "pay", d.error()), "on > undo > set_failed", e.throw("undo", e.compensate()))
    diagram = py.process("start > pay > set_successful", pay, *e.undone_by("pay", "refund"), *undoing)
    maestro = shop(PYTHON, diagram=diagram, steps=("pay", "refund"), pay=[{"voucher": "V1"}])
    assert (perform(maestro).status, seen(maestro, "paid")) == ("failed", [({"voucher": "V1"},)])


@sqlite_only
def test_a_payment_that_raised_and_was_then_made_is_not_made_again_by_the_next_delivery(shop):
    back = (d.boundary("on", "pay", d.error()), "on > pay")
    diagram = e.process("start > pay > ship > outcome_gate", *back, *e.undone_by("pay", "refund"), *UNDO)
    maestro = shop(diagram=diagram, steps=("pay", "ship", "refund"), pay=[TechnicalError("Down")], ship=[defer("1h")])
    assert (later(maestro, perform(maestro)).status, ran(maestro)) == ("successful", "pay pay ship ship")


@pytest.mark.parametrize("rows", [(), (d.typed("Bank.Pay", outputs={"voucher": "=result.voucher"}),)])
@sqlite_only
def test_a_payment_whose_result_is_overtaken_by_another_branch_s_error_is_undone(shop, monkeypatch, rows):
    sub = d.subprocess(
        "sub", "start_2 > ship", "start_2 > pay", d.node("serviceTask", "pay", *rows), *e.undone_by("pay", "refund")
    )
    undoing = (d.boundary("on", "sub", d.error()), "on > undo > set_failed", e.throw("undo", e.compensate()))
    diagram = e.process("start > sub > set_successful", sub, *undoing)
    results = {"pay": [{"voucher": "V1"}], "ship": [BusinessError("No")]}
    maestro = shop(diagram=diagram, steps=("pay", "ship", "refund"), **results)
    arrived = []

    def accept_together(*arguments):
        """Both results arrive in one commit, the error first."""
        tx, run, *rest = arguments
        arrived.append(rest)
        for each in sorted(arrived, key=lambda each: each[0].error is None) if len(arrived) >= 2 else ():
            accept(tx, run, *each)

    monkeypatch.setattr("maestro_queues.worker.commit.accept", accept_together)
    item = perform(maestro)
    assert (item.status, item.in_doubt, seen(maestro, "voucher")) == ("failed", None, [("V1",)])
