"""Timers, messages and people, as rows that outlive any worker."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from maestro_queues import TechnicalError, success
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.runtime.human_tasks import UnknownTask
from maestro_queues.worker.execution import Finished
from maestro_queues.worker.owned import OwnedInstances
from tests.engine import diagrams as d
from tests.runtime.projects import Signal, kinds, net, output_from, perform, receive, sqlite_only


def awaiting_payment(*parts, reference="=metadata.QueueItem.Reference"):
    paid = d.catch("paid", receive("Paid", reference, itemOutput="=result"))
    return d.process("start > paid > set_successful > end", paid, *parts)


def review(*parts):
    action = {"source": "=Action", "options": json.dumps([{"value": "Approve"}, {"value": "Reject"}])}
    outputs = {"choice": action, "note": "=Comment", "limit": {"source": "=Limit", "type": "integer"}}
    task = d.typed(
        "Actions.HITL",
        context={"taskTitle": '="Check " + metadata.QueueItem.Reference'},
        inputs={"HitlTaskArguments": {"amount": "=vars.queueItem.amount"}},
        outputs=outputs,
    )
    report = output_from({"source": json.dumps({name: f"=vars.{name}" for name in outputs}), "type": "json"})
    return d.process("start > review > report > set_successful", d.node("userTask", "review", task), report, *parts)


OVERDUE = (d.boundary("late", "review", d.timer("PT1H")), "late > set_failed")


def test_timer_survives_a_restart_and_fires_once(project):
    diagram = d.process("start > nap > set_successful", d.catch("nap", d.timer("PT1H")))
    item = perform(project(diagram))
    assert item.waiting_for.startswith("a timer, until 2") and "." not in item.waiting_for
    maestro = project(diagram)
    marks = []
    for minutes in (59, 1, 60):
        maestro.advance(minutes=minutes)
        marks.append(maestro.drain())
    assert marks == [0, 1, 0]


def test_back_off_survives_a_restart_and_keeps_its_count_and_key(project):
    diagram = d.process("start > post > set_successful", d.job("post", d.retry(2, "PT10M", "Busy")))
    calls, item = [], None
    for tries in (1, 2, 3):
        maestro = project(diagram)
        made = maestro.replace("post", raises=TechnicalError("Busy now", code="Busy"))
        item = item or maestro.add("work", reference="A")
        maestro.drain()
        calls += made
        assert (len(calls), maestro.item(item).status) == (tries, "failed" if tries == 3 else "in_progress")
        maestro.advance(minutes=10)
    assert len({call.idempotency_key for call in calls}) == 1


def test_boundary_timer_interrupts_a_running_handler_and_its_late_result_is_dropped(project, monkeypatch):
    late = d.boundary("late", "per_item_action", d.timer("PT0.05S"))
    maestro = project(d.performer(late, "late > tidy > set_failed_2"))
    moved_on, delivered, receive_event = Signal(), Signal(), OwnedInstances.receive

    def watch(owned, event):
        receive_event(owned, event)
        if isinstance(event, Finished) and event.execution.step.element == "per_item_action":
            delivered.set()

    def slow(task):
        moved_on.must_come()
        return success("too late") | {"leak": True}

    def tidy(task):
        moved_on.set()
        delivered.must_come()

    monkeypatch.setattr(OwnedInstances, "receive", watch)
    slow_calls = maestro.replace("per_item_action", slow)
    maestro.replace("tidy", tidy)
    item = perform(maestro)
    assert (item.status, item.output, slow_calls[0].cancelled) == ("failed", None, True)
    assert maestro.path(item) == ["start", "per_item_action", "late", "tidy", "set_failed_2"]
    assert "leak" not in maestro.instance(item).variables


def test_message_reaches_the_item_with_its_correlation(project):
    maestro = project(awaiting_payment())
    first, second = perform(maestro), perform(maestro, reference="B")
    assert second.waiting_for == "the message 'Paid' for 'B'"
    delivery = maestro.send("Paid", {"amount": 3}, correlation="B")
    assert (delivery.outcome, delivery.instance_id) == ("delivered", maestro.instance(second).id)
    assert maestro.send("Paid").outcome == maestro.send("Paid", correlation="B").outcome == "kept"
    maestro.drain()
    assert (maestro.item(first).status, maestro.item(second).output) == ("in_progress", {"amount": 3})


def test_early_messages_are_kept_in_order_and_used_once(project):
    maestro = project(awaiting_payment(reference=None))
    assert [maestro.send("Paid", {"n": n}).outcome for n in (1, 2)] == ["kept", "kept"]
    assert [perform(maestro, reference=reference).output for reference in "ABC"] == [{"n": 1}, {"n": 2}, None]


def test_early_message_is_dropped_after_its_time_to_live(project):
    maestro = project(awaiting_payment(), top='message_ttl = "10m"')
    maestro.send("Paid", correlation="A")
    maestro.advance(minutes=11)
    assert perform(maestro).status == "in_progress"


def test_wait_for_any_message_does_not_take_the_one_that_another_asked_for(project):
    diagram = awaiting_payment(d.event_subprocess("audit", d.message("Paid"), "start_audit > set_failed"))
    maestro = project(diagram)
    first, second = perform(maestro), perform(maestro, reference="B")
    maestro.send("Paid", correlation="B")
    maestro.drain()
    assert [maestro.item(each).status for each in (first, second)] == ["in_progress", "successful"]


def test_message_that_lost_to_a_timer_is_offered_again(project):
    race = ["start > race > paid > set_successful", "race > late > set_failed", d.gateway("eventBased", "race")]
    maestro = project(
        d.process(*race, d.catch("paid", receive("Paid", itemOutput="=result")), d.catch("late", d.timer("PT1H")))
    )
    item = perform(maestro)
    maestro.advance(hours=2)
    assert maestro.send("Paid", {"n": 1}).outcome == "delivered"
    maestro.drain()
    assert maestro.item(item).status == "failed"
    assert perform(maestro, reference="B").output == {"n": 1}


def test_no_message_is_lost_while_its_wait_is_beginning(project):
    maestro = project(awaiting_payment(), "concurrency = 4")
    items = [maestro.add("work", reference=f"R{n}") for n in range(40)]
    with ThreadPoolExecutor(4) as senders:
        sent = [senders.submit(maestro.send, "Paid", {"to": i.reference}, correlation=i.reference) for i in items]
        maestro.drain()
    assert {each.result().outcome for each in sent} <= {"kept", "delivered"}
    maestro.drain()
    assert [each.output for each in maestro.items("work")] == [{"to": each.reference} for each in items]


def test_diagram_sends_a_message_to_another_instance(project):
    inputs = {"Reference": "A", "ItemData": {"amount": 3}}
    tell = d.typed("Maestro.SendMessageEvent", context={"name": "Paid"}, inputs=inputs, wrapper="event")
    maestro = project(
        awaiting_payment(), dispatcher=d.process("start > tell", d.node("intermediateThrowEvent", "tell", tell))
    )
    item = perform(maestro)
    maestro.dispatch("load")
    maestro.drain()
    assert maestro.item(item).output == {"amount": 3}


def test_message_starts_a_dispatcher_with_its_payload_as_inputs(project):
    dispatcher = d.process("start > bulk_add > end", d.node("startEvent", "start", d.message("Arrived")))
    maestro = project(d.process("start > set_successful"), dispatcher=dispatcher)
    with pytest.raises(Invalid, match="must be an object"):
        maestro.send("Arrived", [1])
    delivery = maestro.send("Arrived", {"sourceItems": [{"reference": "A"}, {"reference": "B"}]})
    assert (delivery.outcome, [each.dispatcher for each in delivery.started]) == ("started", ["load"])
    assert maestro.drain() == 2


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        (" ", {}, "needs a name"),
        ("Paid", {"correlation": "x" * 300}, "limit is 256"),
        ("Pa\x00id", {}, "NUL"),
        ("Paid", {"payload": "x" * 300_000}, "limit is 256 KB"),
    ],
)
@sqlite_only
def test_bad_message_is_refused(project, name, options, reason):
    with pytest.raises(Invalid, match=reason):
        project().send(name, **options)


def test_wait_with_an_oversized_correlation_fails_its_own_item(project):
    item = perform(project(awaiting_payment(reference="=vars.queueItem.key")), {"key": "x" * 300})
    assert item.status == "failed"
    assert "limit is 256" in item.failure.reason


def test_task_shows_what_the_person_needs_and_takes_one_decision(project):
    maestro = project(review(*OVERDUE))
    item = perform(maestro, {"amount": 900})
    [task] = maestro.tasks()
    assert (task.title, task.reference, task.queue) == ("Check A", "A", "work")
    assert (task.options, task.inputs) == (["Approve", "Reject"], {"amount": 900})
    assert task.fields["Limit"] == "integer"
    maestro.complete(task, "approve", comment="Fine", Limit=5)
    with pytest.raises(NotFound, match="It was decided by"):
        maestro.complete(task, "Reject")
    maestro.advance(hours=2)
    maestro.drain()
    assert maestro.item(item).output == {"choice": "Approve", "note": "Fine", "limit": 5}
    assert maestro.instance(item).waits == []


@pytest.mark.parametrize(
    ("action", "answers", "reason"),
    [(None, {}, "Approve, Reject"), ("Aprove", {}, "Did you mean 'Approve'"), ("Approve", {"limit": "5"}, "integer")],
)
@sqlite_only
def test_bad_answer_is_refused_and_the_task_stays_open(project, action, answers, reason):
    maestro = project(review())
    with pytest.raises(Invalid, match=reason):
        maestro.complete(perform(maestro), action, **answers)
    assert len(maestro.tasks()) == 1


def test_timer_withdraws_the_task(project):
    maestro = project(review(*OVERDUE))
    item = perform(maestro)
    [task] = maestro.tasks()
    maestro.advance(hours=1)
    maestro.drain()
    assert (maestro.item(item).status, maestro.tasks()) == ("failed", [])
    with pytest.raises(UnknownTask):
        maestro.complete(task, "Approve")


def test_decision_that_a_cancellation_overtakes_is_recorded_as_unused(project):
    maestro = project(review(*OVERDUE))
    item = perform(maestro)
    [task] = maestro.tasks()
    maestro.complete(task, "Approve")
    maestro.act(item, "abandon")
    with pytest.raises(UnknownTask, match="It was withdrawn by"):
        maestro.complete(task, "Approve")
    assert "decided_late" in kinds(maestro, item)


def test_only_one_of_several_people_decides(project):
    maestro = project(review())
    perform(maestro)
    [task] = maestro.tasks()
    with ThreadPoolExecutor(4) as people:
        tries = [people.submit(maestro.complete, task, "Approve", Limit=n) for n in range(4)]
    [winner] = [n for n, each in enumerate(tries) if each.exception() is None]
    maestro.drain()
    assert maestro.items("work")[0].output["limit"] == winner


def test_answer_reaches_an_instance_that_is_busy_on_another_branch(project):
    diagram = d.process(
        "start > slow > join > set_successful",
        "start > review > after > join",
        d.node("userTask", "review"),
        d.gateway("parallel", "join"),
    )
    maestro, carried_on = project(diagram), Signal()

    def slow(task):
        maestro.complete(maestro.tasks()[0])
        carried_on.must_come()

    maestro.replace("slow", slow)
    maestro.replace("after", lambda task: carried_on.set())
    assert perform(maestro).status == "successful"


@sqlite_only
def test_endless_script_fails_its_own_step_and_nothing_else(project, monkeypatch):
    monkeypatch.setattr("maestro_queues.expressions.javascript.SECONDS", 2.0)
    work = d.script("work", "while (vars.queueItem.spin) {}; return 7", itemOutput="=result.response")
    maestro = project(d.process("start > work > set_successful", work, net()), "concurrency = 2")
    spinning = maestro.add("work", {"spin": True}, reference="A")
    good = perform(maestro, {"spin": False}, "B")
    spinning = maestro.item(spinning)
    assert (good.output, spinning.status, spinning.failure.type) == (7, "failed", "technical")
    assert "set_failed_9" in maestro.path(spinning)
    assert perform(maestro, {"spin": False}, "C").output == 7


@sqlite_only
def test_digits_typed_into_a_text_answer_are_text(project):
    rows = d.typed("Actions.HITL", outputs={"itemOutput": {"source": "=account", "type": "string"}})
    maestro = project(d.process("start > review > set_successful", d.node("userTask", "review", rows)))
    item = perform(maestro)
    maestro.complete(item, account=1234)
    maestro.drain()
    assert maestro.item(item).output == "1234"
