"""A finished step runs again only if its author or a person says so."""

import pytest
from sqlalchemy import Engine, event, func, select

from maestro_queues import TechnicalError, defer, failure, success
from maestro_queues.access.principal import UNRESTRICTED
from maestro_queues.console.wording import in_console_words
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import start_sample_retry
from maestro_queues.queues.intervene import ChoiceNeeded
from maestro_queues.queues.tables import item_steps
from maestro_queues.runtime.tables import messages
from maestro_queues.store import transaction
from tests.engine import diagrams as d
from tests.runtime.projects import Signal, kinds, perform, sqlite_only

RETRIES = 'max_retries = 2\nretry_delay = "0s"'
NOW = "2001-01-01"


def performer(steps, *parts):
    return d.process(
        f"start > {steps} > gate > set_successful > end",
        d.gateway("exclusive", "gate", default="set_successful"),
        d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
        d.flow("gate", "postpone", '=vars.itemOutcome == "defer"'),
        "set_failed > end_failed",
        "postpone > end_postponed",
        *parts,
    )


def declared(**options):
    return "\n".join(f"{step} = handler({step!r}, {words})(lambda task: None)" for step, words in options.items())


def in_turn(*results):
    """A handler that returns or raises these, and then succeeds with the variable `voucher` as its output."""
    remaining = list(results)

    def next_one(task):
        if not remaining:
            return success(task.vars.get("voucher"))
        if isinstance(result := remaining.pop(0), Exception):
            raise result
        return result

    return next_one


def recorded(maestro):
    with maestro.workspace.database.read() as tx:
        return tx.execute(select(func.count()).select_from(item_steps)).scalar()


def paying(project, words="", *setbacks, settings=RETRIES):
    maestro = project(performer("pay > confirm"), settings, handlers=declared(pay=words))
    payments = maestro.replace("pay", lambda task: {"voucher": len(payments)})
    maestro.replace("confirm", in_turn(*setbacks))
    return maestro, payments


SETBACKS = [defer(NOW), failure("Down", technical=True), TechnicalError("Down")]


@pytest.mark.parametrize(("words", "times"), [("idempotent=True", 4), ("once=True", 1)])
def test_a_declared_step_runs_again_or_gives_its_first_result(project, words, times):
    maestro, payments = paying(project, words, *SETBACKS)
    item = perform(maestro)
    assert (item.status, item.output, len(payments)) == ("successful", times, times)
    assert [(note.element, note.note) for note in maestro.instance(item).notes] == [("pay", "reused")] * (times == 1)
    assert recorded(maestro) == 0


@pytest.mark.parametrize("setback", SETBACKS, ids=["defer", "failure", "error"])
def test_an_undeclared_step_fails_its_item_instead_of_running_again(project, setback):
    maestro, payments = paying(project, "", setback)
    item = perform(maestro)
    assert (item.status, item.in_doubt, len(payments), len(maestro.instances_of(item))) == ("failed", None, 1, 2)
    assert all(words in item.failure.reason for words in ("'pay'", "idempotent=True", "once=True"))


@sqlite_only
def test_no_catch_takes_an_instance_past_a_step_that_may_not_run(project):
    diagram = performer("pay > confirm", d.boundary("any", "pay", d.error()), "any > confirm")
    maestro = project(diagram)
    maestro.replace("pay")
    maestro.replace("confirm", in_turn(defer(NOW)))
    assert perform(maestro).status == "failed"


@sqlite_only
def test_a_step_that_raised_refused_or_deferred_runs_again(project):
    maestro = project(settings=RETRIES)
    calls = maestro.replace("per_item_action", in_turn(*SETBACKS, failure("Blocked")))
    item = perform(maestro)
    maestro.act(item, "retry")
    maestro.drain()
    assert (maestro.item(item).status, len(calls)) == ("successful", 5)


@pytest.mark.parametrize(("choice", "times"), [("resume", 1), ("repeat", 2)])
def test_an_operator_chooses_what_becomes_of_finished_steps(project, choice, times):
    maestro, payments = paying(project, "", failure("Blocked"))
    item = perform(maestro, {"amount": 1})
    with pytest.raises(ChoiceNeeded, match=r"'pay'.*--resume.*--repeat"):
        maestro.act(item, "retry")
    maestro.act(item, "retry", finished_steps=choice, set={"amount": 2})
    maestro.drain()
    assert (maestro.item(item).output, len(payments)) == (times, times)
    assert f"{choice}_chosen" in kinds(maestro, item)


@sqlite_only
def test_a_resumed_step_stays_resumed_through_later_deliveries(project):
    maestro, payments = paying(project, "", failure("Blocked"), *SETBACKS)
    item = maestro.act(perform(maestro), "retry", finished_steps="resume")
    maestro.drain()
    assert (maestro.item(item).status, len(payments)) == ("successful", 1)


@sqlite_only
@pytest.mark.parametrize("choice", [None, "repeat"])
def test_a_step_that_is_once_needs_no_choice_and_heeds_none(project, choice):
    maestro, payments = paying(project, "once=True", failure("Blocked"))
    item = maestro.act(perform(maestro), "retry", finished_steps=choice)
    maestro.drain()
    assert (maestro.item(item).status, len(payments)) == ("successful", 1)


@sqlite_only
def test_a_sample_first_retry_asks_at_its_start(project):
    maestro, payments = paying(project, "", failure("Blocked"), failure("Blocked"))
    items = [perform(maestro, reference=each) for each in "AB"]
    begin = (maestro.workspace.database, maestro.workspace.queue("work"), ItemFilter())
    with pytest.raises(ChoiceNeeded, match="'pay'"):
        start_sample_retry(*begin, sample=1, reader=UNRESTRICTED)
    start_sample_retry(*begin, sample=1, finished_steps="resume", reader=UNRESTRICTED)
    maestro.drain()
    assert ([maestro.item(each).status for each in items], len(payments)) == (["successful"] * 2, 2)


@pytest.mark.parametrize("sequential", [True, False])
def test_a_loop_goes_on_with_the_elements_that_are_left_whatever_their_order(project, sequential):
    loop = d.node("serviceTask", "pay", d.each("=vars.queueItem.lines", sequential=sequential))
    maestro, paid = project(performer("pay", loop), handlers=declared(pay="once=True")), []

    def pay(task):
        if task.iterator["item"] == "c" and task.item.attempt == 1:
            return failure("Blocked")
        return paid.append(task.iterator["item"])

    maestro.replace("pay", pay)
    item = maestro.act(perform(maestro, {"lines": list("abac")}), "retry", set={"lines": list("dcaba")})
    maestro.drain()
    assert (maestro.item(item).status, sorted(paid)) == ("successful", list("aabcd"))


@sqlite_only
@pytest.mark.parametrize(("words", "expected"), [("", "failed"), ("once=True", "successful")])
def test_a_drawn_retry_of_a_subprocess_repeats_no_finished_step(project, words, expected):
    inner = d.subprocess("both", d.retry(2, "PT0S", retryAllErrors=True), "start_in > pay > confirm > end_in")
    maestro = project(performer("both", inner), handlers=declared(pay=words))
    payments = maestro.replace("pay")
    maestro.replace("confirm", in_turn(TechnicalError("Down")))
    assert (perform(maestro).status, len(payments)) == (expected, 1)


@sqlite_only
@pytest.mark.parametrize("result", [{"voucher": {1}}, {"item_outcome": "success"}], ids=["unstorable", "unmappable"])
def test_a_step_whose_result_is_of_no_use_has_still_finished(project, result):
    maestro = project(settings=RETRIES)
    payments = maestro.replace("per_item_action", returns=result)
    item = perform(maestro)
    assert (item.status, item.attempt, item.in_doubt) == ("failed", 1, None)
    with pytest.raises(ChoiceNeeded):
        maestro.act(item, "retry")
    maestro.act(item, "retry", finished_steps="resume")
    maestro.drain()
    assert len(payments) == 1


@sqlite_only
def test_a_success_that_breaks_the_output_schema_has_still_finished(project):
    maestro = project(settings='output_schema = "out.json"', files={"out.json": '{"required": ["entry"]}'})
    maestro.replace("per_item_action", returns=success({}))
    with pytest.raises(ChoiceNeeded, match="per_item_action"):
        maestro.act(perform(maestro), "retry")


@sqlite_only
def test_a_step_after_the_mark_is_not_repeated_either(project):
    maestro = project(performer("confirm", "postpone > remind > end_reminded"), handlers=declared(remind="once=True"))
    reminders = maestro.replace("remind")
    maestro.replace("confirm", in_turn(defer("1h"), defer("1h")))
    item = perform(maestro)
    for _ in range(2):
        maestro.advance(hours=1)
        maestro.drain()
    assert (maestro.item(item).status, len(reminders)) == ("successful", 1)


@sqlite_only
def test_an_earlier_delivery_that_outlives_the_item_repeats_nothing(project):
    diagram = performer(
        "confirm", "postpone > nap > pay", "set_successful > pay > end_paid", d.catch("nap", d.timer("P1D"))
    )
    maestro = project(diagram, handlers=declared(pay="once=True"))
    payments = maestro.replace("pay")
    maestro.replace("confirm", in_turn(defer(NOW)))
    item = perform(maestro)
    maestro.advance(days=1)
    maestro.drain()
    assert ([each.status for each in maestro.instances_of(item)], len(payments)) == (["completed"] * 2, 1)


def test_a_later_delivery_does_not_start_a_step_that_an_earlier_one_is_still_running(project):
    diagram = d.process("start > fork > pay > end", "fork > postpone > end_postponed", d.gateway("parallel", "fork"))
    maestro = project(diagram, "concurrency = 2", handlers=declared(pay="once=True"))
    item, second_ended = maestro.add("work", reference="A"), Signal()

    def pay(task):
        maestro.advance(days=1)
        while len(instances := maestro.instances_of(item)) < 2 or instances[1].ended_at is None:
            second_ended.wait(0.02)

    payments = maestro.replace("pay", pay)
    maestro.drain()
    assert len(payments) == 1 and "still running the step 'pay'" in maestro.item(item).failure.reason


@sqlite_only
@pytest.mark.parametrize(
    ("changed", "now", "times"),
    [
        (("pay_now > confirm",), "pay_now", 0),
        (("pay_now > confirm",), "", 1),
        (("all > confirm", d.subprocess("all", "start_in > pay > end_in")), "", 1),
    ],
)
def test_a_finished_step_that_was_renamed_or_moved_stops_the_item_until_it_is_mapped(project, changed, now, times):
    maestro, _ = paying(project, "once=True", defer("1h"))
    item = perform(maestro)
    maestro = project(performer(*changed), RETRIES, handlers=declared(pay="once=True", pay_now="once=True", confirm=""))
    maestro.advance(hours=1)
    maestro.drain()
    item = maestro.item(item)
    assert (item.status, item.attempt) == ("failed", 1) and "'pay'" in item.failure.reason
    assert "--map" in item.failure.reason and "--map" not in in_console_words(item.failure.reason)
    payments = maestro.replace("pay_now" if len(changed) == 1 else "pay", lambda task: None)
    for choice in (None, "resume", "repeat"):
        maestro.act(maestro.item(item), "retry", finished_steps=choice)
        maestro.drain()
        assert (maestro.item(item).failure.reason, payments) == (item.failure.reason, [])
    assert maestro.migrate("work", {"pay": now}).renamed == 1
    maestro.act(maestro.item(item), "retry")
    maestro.drain()
    assert (maestro.item(item).status, len(payments)) == ("successful", times)


def add_step(effect, kind="Orchestrator.CreateQueueItem"):
    rows = {"context": {"queueName": "other", **effect}, "inputs": {"ItemData": {"Reference": "child"}}}
    return d.node("serviceTask", "step", d.typed(kind, **rows))


@sqlite_only
@pytest.mark.parametrize(
    ("rule", "effect", "status", "added"),
    [
        ("always", {}, "successful", 1),
        ("active", {}, "failed", 1),
        ("off", {}, "failed", 1),
        ("off", {"effect": "once"}, "successful", 1),
        ("off", {"effect": "idempotent"}, "successful", 2),
    ],
)
def test_an_add_repeats_only_where_that_is_harmless_or_declared(project, rule, effect, status, added):
    maestro = project(performer("step > confirm", add_step(effect)), f'[queues.other]\nunique_reference = "{rule}"')
    maestro.replace("confirm", in_turn(defer(NOW)))
    assert (perform(maestro).status, len(maestro.items("other"))) == (status, added)


@sqlite_only
def test_an_add_that_waits_and_is_once_waits_for_the_same_item_again(project):
    step = add_step({"effect": "once"}, "Orchestrator.CreateAndWaitForQueueItem")
    diagram = performer("step", step, d.boundary("late", "step", d.timer("PT1H")), "late > postpone")
    maestro = project(diagram, '[queues.other]\nunique_reference = "off"')
    item = perform(maestro)
    for hours in (1, 24):
        maestro.advance(hours=hours)
        maestro.drain()
    [child], item = maestro.items("other"), maestro.item(item)
    assert item.postponements == 1 and f"item {child.id} " in item.waiting_for


@sqlite_only
@pytest.mark.parametrize(("effect", "status", "sent"), [({}, "failed", 1), ({"effect": "once"}, "successful", 1)])
def test_a_message_is_sent_once(project, effect, status, sent):
    step = d.node("sendTask", "step", d.typed("Maestro.SendMessageEvent", context={"name": "paid", **effect}))
    maestro = project(performer("step > confirm", step))
    maestro.replace("confirm", in_turn(defer(NOW)))
    assert perform(maestro).status == status
    with maestro.workspace.database.read() as tx:
        assert tx.execute(select(func.count()).select_from(messages)).scalar() == sent


@sqlite_only
@pytest.mark.parametrize(("effect", "asked_again"), [({}, True), ({"effect": "once"}, False)])
def test_a_person_is_asked_again_unless_the_task_is_once(project, effect, asked_again):
    step = d.node("userTask", "step", d.typed("Actions.HITL", context=effect, outputs={"voucher": "=result.voucher"}))
    maestro = project(performer("step > confirm", step))
    maestro.replace("confirm", in_turn(defer(NOW)))
    item = perform(maestro)
    maestro.complete(item, voucher=7)
    maestro.drain()
    assert (bool(maestro.tasks(item)), maestro.item(item).output) == (asked_again, None if asked_again else 7)


@sqlite_only
@pytest.mark.parametrize(
    ("correction", "account", "asked_again"), [({}, "A", False), ({"amount": 9000}, "A", True), ({}, "B", True)]
)
def test_an_approval_stands_only_for_what_was_approved(project, correction, account, asked_again):
    shown = {"HitlTaskArguments": {"account": "=vars.account"}}
    step = d.node("userTask", "step", d.typed("Actions.HITL", context={"effect": "once"}, inputs=shown))
    maestro = project(performer("look_up > step > confirm", step), handlers=declared(look_up="idempotent=True"))
    maestro.replace("look_up", in_turn({"account": "A"}, {"account": account}))
    confirmed = maestro.replace("confirm", in_turn(failure("Closed")))
    item = perform(maestro)
    maestro.complete(item)
    maestro.drain()
    maestro.act(item, "retry", **({"set": correction} if correction else {}))
    maestro.drain()
    assert (bool(maestro.tasks(item)), len(confirmed)) == (asked_again, 1 if asked_again else 2)
    assert ("asked_again" in kinds(maestro, item)) == asked_again
    assert not any("$subject" in call.vars for call in confirmed)


@pytest.mark.parametrize("setback", [TechnicalError("Busy"), failure("Busy")])
def test_a_step_that_finished_at_a_drawn_second_try_is_not_repeated_by_a_retry(project, setback):
    tries = (
        d.boundary("busy", "pay", d.error()),
        "busy > pay",
        d.gateway("exclusive", "paid", default="confirm"),
        d.flow("paid", "pay", '=vars.itemOutcome == "failure"'),
    )
    maestro = project(performer("pay > paid > confirm", *tries), RETRIES, handlers=declared(pay="once=True"))
    payments = maestro.replace("pay", in_turn(setback, {"voucher": 7}, {"voucher": 8}))
    maestro.replace("confirm", in_turn(failure("Down", technical=True)))
    item = perform(maestro)
    assert (item.status, item.attempt, item.output) == ("successful", 2, 7)
    assert [call.idempotency_key for call in payments] == [payments[0].idempotency_key] * 2


@pytest.mark.parametrize("setback", [TechnicalError("Busy"), failure("Busy")])
@pytest.mark.parametrize(("declaration", "status"), [("once=True", "successful"), ("", "failed")])
def test_a_flow_back_to_a_subprocess_does_not_repeat_what_finished_inside_it(project, setback, declaration, status):
    tries = (
        d.subprocess(
            "settle", "begin > pay > confirm > finish", d.node("startEvent", "begin"), d.node("endEvent", "finish")
        ),
        d.boundary("busy", "settle", d.error()),
        "busy > settle",
        d.gateway("exclusive", "settled", default="notify"),
        d.flow("settled", "settle", '=vars.itemOutcome == "failure"'),
    )
    maestro = project(performer("settle > settled > notify", *tries), handlers=declared(pay=declaration))
    payments = maestro.replace("pay", in_turn({"voucher": 7}, {"voucher": 8}))
    maestro.replace("confirm", in_turn(setback, success(7)))
    maestro.replace("notify", lambda task: None)
    assert (perform(maestro).status, len(payments)) == (status, 1)


@sqlite_only
def test_a_cycle_that_goes_on_to_other_work_after_an_error_gives_that_a_key_of_its_own(project):
    cycle = (
        d.boundary("declined", "pay", d.error()),
        "declined > count",
        d.gateway("exclusive", "more", default="confirm"),
        d.flow("more", "pay", "=vars.line < 2"),
    )
    maestro = project(performer("pay > count > more > confirm", *cycle), handlers=declared(pay="once=True"))
    payments = maestro.replace("pay", in_turn(TechnicalError("Declined")))
    maestro.replace("count", lambda task: {"line": task.vars.get("line", 0) + 1})
    maestro.replace("confirm", in_turn())
    assert perform(maestro).status == "successful"
    assert len({call.idempotency_key for call in payments}) == 2


@sqlite_only
@pytest.mark.parametrize(
    ("context", "status", "times"),
    [
        ({"method": "GET"}, "successful", 2),
        ({"method": "POST"}, "failed", 1),
        ({"method": "POST", "effect": "once"}, "successful", 1),
        ({"method": "POST", "effect": "idempotent"}, "successful", 2),
    ],
)
def test_an_http_task_repeats_only_if_it_reads_or_is_declared(project, context, status, times):
    step = d.node(
        "serviceTask", "step", d.typed("Intsvc.HttpExecution", context={"url": "http://127.0.0.1/", **context})
    )
    maestro = project(performer("step > confirm", step))
    requests = maestro.replace("step", returns={"statusCode": 200})
    maestro.replace("confirm", in_turn(defer(NOW)))
    assert (perform(maestro).status, len(requests)) == (status, times)


@sqlite_only
def test_the_one_step_performer_never_touches_the_record(project, monkeypatch):
    maestro, statements, send = project(settings=RETRIES), [], transaction.send
    maestro.replace("per_item_action", returns=success())
    monkeypatch.setattr(
        transaction,
        "send",
        lambda connection, calls, **how: (
            statements.extend(each.prepared.sql for each in calls) or send(connection, calls, **how)
        ),
    )

    def watch(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", watch)
    try:
        assert perform(maestro).status == "successful"
    finally:
        event.remove(Engine, "before_cursor_execute", watch)
    assert any("UPDATE items" in each for each in statements)
    assert not any("item_steps" in each for each in statements)


@sqlite_only
def test_a_clean_up_step_runs_after_a_refusal_and_a_net_sees_its_error(project):
    net = d.event_subprocess("net", d.error(), "start_net > alert > set_failed_9 > end_net")
    maestro = project(performer("check > pay > log_out", net), handlers=declared(log_out="always=True"))
    maestro.replace("check", in_turn(failure("Blocked"), TechnicalError("Down", code="Erp")))
    payments, log_outs = maestro.replace("pay"), maestro.replace("log_out")
    alerts = maestro.replace("alert", raises=TechnicalError("No mail"))
    assert (perform(maestro).failure.reason, len(payments), [each.error for each in log_outs]) == ("Blocked", 0, [None])

    item = perform(maestro, reference="B")
    assert (item.failure.reason, alerts[0].error["code"]) == ("Down", "Erp")
    assert ["No mail" in each.message for each in maestro.history(item) if each.kind == "second_error"] == [True]
