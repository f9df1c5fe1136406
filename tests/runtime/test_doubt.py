"""A step that was cut off may have taken effect. Its item waits for a person."""

import time

import pytest

from maestro_queues import TechnicalError, defer, success
from maestro_queues.errors import Invalid
from maestro_queues.operations.retention import purge_all_expired
from maestro_queues.queues.doubt import InDoubt
from maestro_queues.queues.resolve import NotInDoubt
from tests.engine import diagrams as d
from tests.runtime.projects import PATIENCE, Signal, kinds, net, perform, sqlite_only
from tests.runtime.test_effects import NOW, RETRIES, declared, in_turn, performer, recorded
from tests.timeouts import time_out_only


@pytest.fixture(autouse=True)
def _only_first_attempts_time_out(monkeypatch):
    time_out_only(lambda task: task.item.attempt == 1, monkeypatch.setattr)


def until_cancelled(task):
    give_up = time.monotonic() + PATIENCE
    while not task.cancelled and time.monotonic() < give_up:
        time.sleep(0.005)
    return {"voucher": "late"}


def timed_out(project, diagram=None, settings=RETRIES):
    """Only the first attempt's payments hang."""
    maestro = project(diagram or performer("reserve > pay > confirm"), settings, handlers=declared(pay="timeout=0.3"))
    maestro.stub()
    payments = maestro.replace("pay", lambda task: until_cancelled(task) if task.item.attempt == 1 else {"voucher": 2})
    return maestro, payments


@pytest.mark.parametrize(
    ("verdict", "voucher", "times"),
    [({"done": True, "result": {"voucher": 1}}, 1, 1), ({"done": True}, None, 1), ({"done": False}, 2, 2)],
)
def test_an_item_in_doubt_goes_nowhere_until_it_is_resolved(project, verdict, voucher, times):
    maestro, payments = timed_out(project)
    maestro.deployments[0].handlers.fallback = None
    reservations = maestro.replace("reserve")
    maestro.replace("confirm", in_turn(defer(NOW)))
    item = perform(maestro)
    assert (item.status, item.attempt, item.in_doubt) == ("failed", 1, "pay")
    assert ([each.id for each in maestro.items("work", state="in_doubt")], maestro.health("work").in_doubt) == (
        [item.id],
        1,
    )
    for action, fields in (("retry", {}), ("retry", {"finished_steps": "repeat"}), ("delete", {})):
        with pytest.raises(InDoubt, match="items resolve"):
            maestro.act(item, action, **fields)
    assert maestro.act(item, "abandon").in_doubt == "pay"

    maestro.act(item, "resolve", **verdict)
    maestro.drain()
    item = maestro.item(item)
    assert (len(reservations), len(payments), maestro.health("work").in_doubt) == (1, times, 0)
    if verdict["done"]:
        assert (item.status, item.output) == ("successful", voucher)
    else:
        # It has now finished, undeclared, and the postponement reaches it again.
        assert item.status == "failed" and "once=True" in item.failure.reason
    with pytest.raises(NotInDoubt):
        maestro.act(item, "resolve", done=True)


@sqlite_only
def test_a_doubt_can_be_settled_without_a_retry_and_only_then_does_retention_take_the_item(project):
    maestro, _ = timed_out(project, settings='retention = "1d"')
    item, workspace = perform(maestro), maestro.workspace
    maestro.advance(days=2)
    assert purge_all_expired(workspace.database, workspace.project, workspace.queue("work")).items == 0
    with pytest.raises(Invalid, match="result"):
        maestro.act(item, "resolve", done=False, result={})
    item = maestro.act(item, "resolve", done=True, no_retry=True)
    assert (item.status, item.attempt, item.in_doubt) == ("failed", 1, None)
    assert purge_all_expired(workspace.database, workspace.project, workspace.queue("work")).items == 1
    assert recorded(maestro) == 0


@sqlite_only
@pytest.mark.parametrize("target", ["set_successful", "postpone", "set_failed", "pay", "end_unmarked"])
def test_a_catch_all_settles_nothing_wherever_it_leads(project, target):
    maestro, payments = timed_out(project, performer("pay", d.boundary("any", "pay", d.error()), f"any > {target}"))
    item = perform(maestro)
    assert (item.status, item.attempt, item.in_doubt, len(payments)) == ("failed", 1, "pay", 1)


@sqlite_only
def test_a_failure_net_settles_nothing(project):
    maestro, _ = timed_out(project, performer("pay", net()))
    item = perform(maestro)
    assert (item.attempt, item.in_doubt) == (1, "pay") and "timed out" in item.failure.reason


@pytest.mark.parametrize(("target", "attempts"), [("set_successful", 1), ("set_failed", 2)])
def test_a_catch_that_names_the_error_settles_it(project, target, attempts):
    maestro, _ = timed_out(project, performer("pay", d.boundary("slow", "pay", d.error("Timeout")), f"slow > {target}"))
    item = perform(maestro)
    assert (item.status, item.attempt, item.in_doubt) == ("successful", attempts, None)


@sqlite_only
def test_an_idempotent_step_that_times_out_is_simply_retried(project):
    maestro = project(performer("pay"), RETRIES, handlers=declared(pay="timeout=0.3, idempotent=True"))
    maestro.replace("pay", lambda task: until_cancelled(task) if task.item.attempt == 1 else success())
    assert perform(maestro).status == "successful"


ENDINGS = {
    "timer": ("pay", d.boundary("late", "pay", d.timer("PT0.05S")), "late > set_successful"),
    "terminate": (
        "fork > pay",
        "fork > quick > stop",
        d.gateway("parallel", "fork"),
        d.node("endEvent", "stop", d.terminate()),
    ),
    "error": ("fork > pay", "fork > broken > end", d.gateway("parallel", "fork")),
}


@sqlite_only
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_step_that_the_diagram_withdraws_while_it_runs_is_in_doubt(project, ending):
    maestro = project(performer(*ENDINGS[ending]), RETRIES, handlers=declared(quick="idempotent=True"))
    maestro.replace("pay", until_cancelled)
    if ending == "error":
        maestro.replace("broken", raises=TechnicalError("Down"))
    item = perform(maestro)
    assert (item.status, item.attempt, item.in_doubt) == ("failed", 1, "pay")


@pytest.mark.parametrize("how", ["abandon", "cancel"])
def test_stopping_an_item_while_it_pays_leaves_it_in_doubt_and_keeps_the_result(project, how):
    maestro = project(performer("pay"))
    item = maestro.add("work", reference="A")

    def pay(task):
        maestro.act(item, "abandon") if how == "abandon" else maestro.cancel(item)
        return success({"voucher": 7})

    maestro.replace("pay", pay)
    maestro.drain()
    assert (maestro.item(item).status, maestro.item(item).in_doubt) == ("abandoned", "pay")
    [late] = [event for event in maestro.history(item) if event.kind == "late_result"]
    assert (late.element, late.data["itemOutput"]) == ("pay", {"voucher": 7}) and '"voucher":7' in late.message


@sqlite_only
def test_stopping_an_item_that_only_waits_leaves_no_doubt_but_remembers_what_finished(project):
    maestro = project(performer("pay > person", d.node("userTask", "person")))
    payments = maestro.replace("pay")
    item = maestro.act(perform(maestro), "abandon")
    assert item.in_doubt is None
    maestro.act(item, "retry", finished_steps="resume")
    maestro.drain()
    assert (len(payments), len(maestro.tasks(item))) == (1, 1)


def test_steps_that_were_cut_off_together_are_resolved_one_by_one(project):
    loop = d.node("serviceTask", "pay", d.each("=vars.queueItem.lines"))
    maestro = project(performer("pay", loop), handlers=declared(pay="once=True"))
    item, abandoned = maestro.add("work", {"lines": list("abc")}, reference="A"), Signal()

    def pay(task):
        if task.item.attempt == 1 and task.iterator["item"] == "c":
            maestro.act(item, "abandon")
            abandoned.set()
        abandoned.must_come()

    payments = maestro.replace("pay", pay)
    maestro.drain()
    with pytest.raises(NotInDoubt, match=r"pay\[1\], pay\[2\], pay\[3\]"):
        maestro.act(item, "resolve", done=True, step="pay")
    assert maestro.act(item, "resolve", done=False, step="pay[2]").in_doubt == "pay"
    assert maestro.act(item, "resolve", done=True).in_doubt == "pay"
    assert maestro.act(item, "resolve", done=True).attempt == 2
    maestro.drain()
    assert (maestro.item(item).status, [task.iterator["item"] for task in payments[3:]]) == ("successful", ["b"])


@sqlite_only
def test_a_step_that_is_cut_off_after_a_failure_mark_puts_the_item_in_doubt(project):
    maestro, _ = timed_out(project, d.process("start > set_failed > pay > end"))
    item = perform(maestro)
    assert item.in_doubt == "pay" and "cut_off" in kinds(maestro, item)


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_a_successful_mark_stands_but_does_not_hide_a_step_that_is_cut_off_after_it(project, how):
    maestro, _ = timed_out(project, d.process("start > set_successful > pay > end"))
    item = maestro.add("work", reference="A")
    if how == "cancel":
        maestro.replace("pay", lambda task: maestro.cancel(item) and None)
    maestro.drain()
    item = maestro.item(item)
    assert (item.status, item.in_doubt, maestro.health("work").in_doubt) == ("successful", "pay", 1)
    item = maestro.act(item, "resolve", done=False)
    assert (item.status, item.attempt, item.in_doubt) == ("successful", 1, None)
    assert maestro.act(item, "delete").status == "deleted"


@sqlite_only
@pytest.mark.parametrize(("declaration", "ending"), [("once=True", (1, "pay")), ("idempotent=True", (2, None))])
def test_a_handler_can_say_that_it_does_not_know_what_it_did(project, declaration, ending):
    maestro = project(performer("pay"), RETRIES, handlers=declared(pay=declaration))

    def pay(task):
        if task.item.attempt == 1:
            raise TechnicalError("The bank did not answer.", code="OutcomeUnknown")

    maestro.replace("pay", pay)
    item = perform(maestro)
    assert (item.attempt, item.in_doubt) == ending
