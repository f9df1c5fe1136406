"""What each mark reads, and the rules that leave no item in flight and let none succeed by accident."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from maestro_queues import BusinessError, TechnicalError, defer, failure, success
from maestro_queues.errors import Conflict
from maestro_queues.queues.intervene import change_item, delete_item
from maestro_queues.runtime.cancel import abandon_item, cancel_instance
from maestro_queues.runtime.tables import instances
from maestro_queues.runtime.versions import stored_diagram
from tests.engine import diagrams as d
from tests.runtime.projects import kinds, net, perform, sqlite_only

RETRIES = 'max_retries = 2\nretry_delay = "0s"'
REVIEWED = d.process("start > review > set_successful > end", d.node("userTask", "review"))


def about(moment, expected):
    return abs(moment - expected) < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("result", "stored"), [(success({"id": 1}, analytics={"ms": 2}), ({"id": 1}, {"ms": 2})), (None, (None, None))]
)
def test_success_stores_what_is_set(project, result, stored):
    maestro = project()
    maestro.replace("per_item_action", returns=result)
    item = perform(maestro)
    assert (item.status, (item.output, item.analytics)) == ("successful", stored)


@pytest.mark.parametrize(
    ("result", "stored"),
    [
        (failure("Blocked", detail="Since May"), ("business", "Blocked", "Since May")),
        (failure(OSError("No answer"), technical=True), ("technical", "No answer", "")),
        ({"itemOutcome": "failure"}, ("business", "set_failed", "")),
    ],
)
def test_failure_reads_its_variables_or_takes_the_elements_name(project, result, stored):
    maestro = project()
    maestro.replace("per_item_action", returns=result)
    item = perform(maestro)
    assert (item.status, (item.failure.type, item.failure.reason, item.failure.detail)) == ("failed", stored)


@pytest.mark.parametrize("drawn", [[], [net()]], ids=["uncaught", "caught"])
@pytest.mark.parametrize(
    ("error", "type", "reason", "attempts"),
    [(BusinessError("Blocked"), "business", "Blocked", 1), (KeyError("iban"), "technical", "KeyError: 'iban'", 3)],
)
def test_raised_error_fails_the_item_and_only_a_technical_one_is_retried(project, drawn, error, type, reason, attempts):
    maestro = project(d.performer(*drawn), RETRIES)
    calls = maestro.replace("per_item_action", raises=error)
    item = perform(maestro)
    assert (item.status, item.failure.type, item.failure.reason) == ("failed", type, reason)
    assert (item.attempt, len(calls)) == (attempts, attempts)
    assert maestro.instance(item).status == ("completed" if drawn else "faulted")
    assert ("Traceback" in item.failure.detail) == (type == "technical")


def test_misspelt_outcome_is_a_technical_error_that_names_it(project):
    maestro = project()
    maestro.replace("per_item_action", returns={"itemOutcome": "failed"})
    item = perform(maestro)
    assert (item.status, item.failure.type) == ("failed", "technical")
    assert '"failed"' in item.failure.reason


def branching_on(condition):
    gate = [d.gateway("exclusive", "gate", default="set_successful"), d.flow("gate", "other", condition)]
    return d.process(
        "start > work > gate > set_successful", *gate, "other > set_successful", d.node("manualTask", "other")
    )


@pytest.mark.parametrize(
    ("diagram", "result", "status"),
    [
        (branching_on('=vars.itemOutcome == "failure"'), defer(), "failed"),
        (d.process("start > work > set_successful"), failure("Blocked"), "failed"),
        (branching_on('=vars.itemOutcome == "failure"'), failure("Blocked"), "successful"),
        (branching_on('=vars.itemOutcome != "success"'), defer(), "successful"),
    ],
    ids=["no branch to defer", "no gateway", "failure is dealt with", "all but success is dealt with"],
)
@sqlite_only
def test_outcome_that_the_diagram_never_tests_is_not_a_success(project, diagram, result, status):
    maestro = project(diagram, RETRIES)
    maestro.replace("work", returns=result)
    item = perform(maestro)
    assert (item.status, item.attempt) == (status, 1)
    assert status == "successful" or f'"{result["itemOutcome"]}", and the diagram has no branch' in item.failure.reason


ENDS_BADLY = {
    "unmarked": (d.process("start > end_early"), "end_early"),
    "deadlock": (
        d.process(
            "start > split > a > join > set_successful",
            d.flow("split", "b", "=false"),
            "b > join",
            d.gateway("exclusive", "split", default="a"),
            d.gateway("parallel", "join"),
            d.node("manualTask", "a"),
            d.node("manualTask", "b"),
        ),
        "join",
    ),
    "step limit": (d.process("start > spin > spin", d.gateway("exclusive", "spin")), "spin"),
    "timer that never waits": (d.process("start > spin > spin", d.catch("spin", d.timer("PT0S"))), "spin"),
    "no way on": (
        d.process("start > gate", d.gateway("exclusive", "gate"), d.flow("gate", "set_successful", "=false")),
        "gate",
    ),
}


@pytest.mark.parametrize("case", ENDS_BADLY)
def test_instance_that_cannot_mark_fails_its_item_at_once_and_for_good(project, monkeypatch, case):
    monkeypatch.setattr("maestro_queues.engine.workflow.STEP_LIMIT", 20)
    diagram, element = ENDS_BADLY[case]
    item = perform(project(diagram, RETRIES))
    assert (item.status, item.attempt) == ("failed", 1)
    assert element in item.failure.reason


def test_second_mark_is_recorded_and_the_first_stands(project):
    maestro = project(d.process("start > set_successful > set_failed > postpone > end"))
    item = perform(maestro)
    assert (item.status, item.failure, kinds(maestro, item).count("second_mark")) == ("successful", None, 2)


def test_fault_after_the_mark_is_recorded_and_the_mark_stands(project):
    maestro = project(d.process("start > set_successful > notify > end"), RETRIES)
    maestro.replace("notify", raises=OSError("No mail"))
    item = perform(maestro)
    assert (item.status, item.attempt, maestro.instance(item).status) == ("successful", 1, "faulted")
    assert "No mail" in next(each.message for each in maestro.history(item) if each.kind == "fault_after_mark")


def test_instance_that_outlives_its_postponement_cannot_touch_the_next_one(project):
    diagram = d.process(
        "start > gate > postpone > nap > set_failed",
        d.gateway("exclusive", "gate", default="postpone"),
        d.flow("gate", "review", "=metadata.QueueItem.DeferDate != null"),
        "review > set_successful",
        d.node("userTask", "review"),
        d.catch("nap", d.timer("PT2H")),
    )
    maestro = project(diagram)
    item = perform(maestro)
    for _ in range(2):
        maestro.advance(hours=1)
        maestro.drain()
    assert [each.status for each in maestro.instances_of(item)] == ["completed", "waiting"]
    assert (maestro.item(item).status, maestro.item(item).waiting_for) == ("in_progress", "a person: review")


def test_retry_is_a_linked_attempt_that_keeps_the_work_and_backs_off(project):
    maestro = project(settings='max_retries = 2\nretry_delay = "10m"')
    calls = maestro.replace("per_item_action", raises=TechnicalError("Down"))
    item = perform(maestro, {"amount": 5}, priority="high", deadline="2999-01-01")
    for minutes, tries in ((9, 1), (1, 2), (19, 2), (1, 3), (600, 3)):
        maestro.advance(minutes=minutes)
        maestro.drain()
        assert len(calls) == tries
    first, second, third = chain = maestro.attempts_of(item)
    assert [(each.status, each.retry_of) for each in chain] == [
        ("retried", None),
        ("retried", first.id),
        ("failed", second.id),
    ]
    for name in ("reference", "specific_data", "priority", "deadline"):
        assert getattr(third, name) == getattr(first, name) is not None


def test_postponed_item_uses_no_retry_and_gets_a_new_instance_when_due(project):
    maestro = project(settings='postpone_for = "2h"')
    maestro.replace("per_item_action", lambda task: success() if task.item.postponements else defer())
    item = perform(maestro, deadline="2999-01-01T00:00Z")
    assert (item.status, item.deadline) == ("new", datetime(2999, 1, 1, tzinfo=UTC))
    assert about(item.postpone_until, maestro.now + timedelta(hours=2))
    assert maestro.drain() == 0
    maestro.advance(hours=2)
    assert maestro.drain() == 1
    assert [(each.id, each.status) for each in maestro.attempts_of(item)] == [(item.id, "successful")]
    assert [each.mark for each in maestro.instances_of(item)] == ["postponed", "successful"]


@sqlite_only
def test_postponement_reads_its_times_in_the_projects_zone_and_delays_on_the_databases_clock(project):
    maestro = project(top='timezone = "America/Sao_Paulo"')
    maestro.replace("per_item_action", returns=defer("2998-05-01T09:00", deadline="2998-05-02"))
    item = perform(maestro)
    assert item.postpone_until == datetime(2998, 5, 1, 12, tzinfo=UTC)
    assert item.deadline == datetime(2998, 5, 3, 2, 59, 59, tzinfo=UTC)
    maestro.advance(days=30)
    maestro.replace("per_item_action", returns=defer(timedelta(hours=3)))
    assert about(perform(maestro, reference="B").postpone_until, maestro.now + timedelta(hours=3))


@pytest.mark.parametrize(
    ("until", "reason"),
    [("2999-06-01", "after its deadline"), ("2001-01-01", "more than 3 times"), ("soon", "'soon' is not a date")],
)
def test_postponement_that_cannot_be_kept_fails_and_says_why(project, until, reason):
    maestro = project(settings=f"max_postponements = 3\n{RETRIES}")
    maestro.replace("per_item_action", returns=defer(until))
    item = perform(maestro, deadline="2999-01-01")
    assert (item.status, item.attempt) == ("failed", 1)
    assert reason in item.failure.reason


def test_typed_marks_and_progress_reach_the_item(project):
    def step(id, type, **inputs):
        return d.node("serviceTask", id, d.typed(f"Orchestrator.{type}", inputs=inputs))

    diagram = d.process(
        "start > tell > later > end",
        step("tell", "SetTransactionProgress", Progress="Half way"),
        step("later", "SetTransactionStatus", Status="Failed", ErrorType="Application", Reason="=vars.queueItem.why"),
    )
    item = perform(project(diagram), {"why": "Down"})
    assert (item.progress, item.failure.type, item.failure.reason) == ("Half way", "technical", "Down")


@pytest.mark.parametrize(("setting", "amount"), [("payload", "amount"), ("record", "SpecificContent.amount")])
@sqlite_only
def test_diagram_sees_its_item_and_bindings(project, setting, amount):
    seen = f"=js:[vars.queueItem.{amount}, metadata.QueueItem.Reference, bindings.a, bindings.b]"
    diagram = d.process("start > look > set_successful", d.assign("look", itemOutput=seen))
    maestro = project(diagram, f'queue_item = "{setting}"\nbindings.b = 3', top="bindings = {a = 1, b = 2}")
    assert perform(maestro, {"amount": 5}).output == [5, "A", 1, 3]


def test_an_instance_copies_its_payload_only_once_others_may_change_it(project):
    reviews = d.node("userTask", "review"), d.node("userTask", "again")
    maestro = project(d.process("start > review > before > postpone > again > after > end", *reviews))
    before, after = maestro.replace("before"), maestro.replace("after")
    item = maestro.add("work", {"note": "as added"}, reference="A")
    maestro.drain()
    with maestro.workspace.database.read() as tx:
        assert "as added" not in tx.execute(select(instances.c.state)).scalar()
    assert maestro.instance(item).variables["queueItem"] == {"note": "as added"}
    maestro.complete(item)
    maestro.drain()
    with maestro.workspace.database.write() as tx:
        change_item(tx, item.id, payload={"note": "corrected"})
    maestro.complete(item)
    maestro.drain()
    assert [task.vars["queueItem"] for task in (*before, *after)] == [{"note": "as added"}] * 2


def test_waiting_item_holds_no_slot_and_is_never_abandoned(project):
    maestro = project(REVIEWED, 'max_running = 1\nabandon_after = "1h"')
    items = [perform(maestro, reference=reference) for reference in "AB"]
    maestro.advance(days=30)
    maestro.drain()
    for item in items:
        assert (maestro.item(item).status, maestro.item(item).waiting_for) == ("in_progress", "a person: review")
        assert maestro.instance(item).worker_id is None
        maestro.complete(item)
    assert maestro.drain() == 2
    assert maestro.item(items[0]).waiting_for is None


@pytest.mark.parametrize("target", ["item", "instance"])
def test_item_and_instance_are_stopped_together(project, target):
    maestro = project(REVIEWED)
    item = perform(maestro)
    instance_id = maestro.instance(item).id
    with pytest.raises(Conflict), maestro.workspace.database.write() as tx:
        delete_item(tx, item.id)
    with maestro.workspace.database.write() as tx:
        abandon_item(tx, item.id) if target == "item" else cancel_instance(tx, instance_id)
    item, instance = maestro.item(item), maestro.instance(item)
    assert (item.status, item.waiting_for, instance.status) == ("abandoned", None, "cancelled")
    assert (instance.path, maestro.tasks(), maestro.drain()) == (["start", "review"], [], 0)
    with pytest.raises(Conflict, match="cancelled already"), maestro.workspace.database.write() as tx:
        cancel_instance(tx, instance_id)


def test_result_of_an_item_abandoned_while_its_handler_ran_is_refused(project):
    maestro = project()

    def abandoned_meanwhile(task):
        with maestro.workspace.database.write() as tx:
            abandon_item(tx, task.item.id, "Paid by hand")
        return success()

    maestro.replace("per_item_action", abandoned_meanwhile)
    item = perform(maestro)
    assert (item.status, maestro.instance(item).status) == ("abandoned", "cancelled")
    assert "set_successful" not in maestro.path(item)


def test_cancelling_an_instance_leaves_its_mark(project):
    maestro = project(d.process("start > set_successful > review", d.node("userTask", "review")))
    item = perform(maestro)
    instance_id = maestro.instance(item).id
    with maestro.workspace.database.write() as tx:
        cancel_instance(tx, instance_id)
    assert (maestro.item(item).status, maestro.instance(item).status) == ("successful", "cancelled")


def test_running_instances_finish_on_the_version_they_began_with(project):
    old = perform(project(REVIEWED))
    maestro = project(REVIEWED.replace(b"set_successful", b"set_failed"))
    new = perform(maestro, reference="B")
    for task in maestro.tasks():
        maestro.complete(task)
    maestro.drain()
    assert [maestro.item(each).status for each in (old, new)] == ["successful", "failed"]
    with maestro.workspace.database.read() as tx:
        assert stored_diagram(tx, maestro.instance(old).digest).source == REVIEWED


def test_version_whose_handler_is_gone_is_left_for_a_worker_that_has_it(project):
    diagram = d.process("start > review > old_step > set_successful", d.node("userTask", "review"))
    code = '@handler("old_step")\ndef old_step(task): pass'
    item = perform(project(diagram, handlers=code))
    maestro = project(REVIEWED)
    maestro.complete(item)
    assert maestro.drain() == 0
    assert project(REVIEWED, handlers=code).drain() == 1
