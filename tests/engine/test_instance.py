"""The contract between an instance and its host."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.engine import BadSnapshot, Call, HumanTask, Instance, SendMessage, StepError, Timer
from maestro_queues.errors import NotFound
from tests.engine import diagrams as d
from tests.engine.driver import NOW, MemoryRun, failing, program_of, returning

RACE = d.process("start > work > end", d.boundary("late", "work", d.timer("PT1H")), "late > end_late")


def advanced(diagram, **options):
    instance = Instance.start(program_of(diagram), **options)
    instance.advance(NOW)
    return instance


def reloaded(instance):
    return Instance.restore(instance.program, json.loads(json.dumps(instance.snapshot())))


def test_start_runs_nothing():
    instance = Instance.start(program_of(RACE))
    assert (instance.status, instance.path, instance.requests) == ("running", [], {})


def test_changes_name_what_was_opened_and_withdrawn_since_the_last_call():
    instance = advanced(RACE)
    (call, timer), withdrawn = instance.take_changes()
    assert (type(call), type(timer), withdrawn) == (Call, Timer, [])
    assert instance.take_changes() == reloaded(instance).take_changes() == ([], [])
    instance.complete(call.id)
    instance.advance(NOW)
    assert instance.take_changes() == ([], [timer.id])


def test_request_opened_and_withdrawn_between_two_looks_is_never_seen():
    instance = advanced(d.process("start > work", "start > stop", d.node("endEvent", "stop", d.terminate())))
    assert (instance.status, instance.take_changes()) == ("completed", ([], []))


def test_late_result_is_dropped():
    instance = advanced(RACE)
    call, timer = instance.requests
    instance.complete(timer)
    instance.advance(NOW)
    assert not instance.complete(call, {"paid": True})
    assert not instance.fail(call, StepError(code="Late", message="late"))
    assert "paid" not in instance.variables


@pytest.mark.parametrize(("order", "end"), [(1, "end"), (-1, "end_late")])
def test_of_two_recorded_answers_the_first_wins_even_after_a_restore(order, end):
    instance = advanced(RACE)
    for request in list(instance.requests)[::order]:
        assert instance.complete(request)
        assert not instance.complete(request)
    instance = reloaded(instance)
    instance.advance(NOW)
    assert [element for element in instance.path if element.startswith("end")] == [end]


def test_snapshot_is_not_changed_by_later_steps_and_can_be_restored_twice():
    work = d.job("work", d.each("[1, 2]"), outputs={"results": "=iterator.item"})
    instance = advanced(d.process(d.variables(d.variable("results", "array")), "start > work > end", work))
    snapshot = instance.snapshot()
    written = json.dumps(snapshot)
    for each in (instance, Instance.restore(instance.program, snapshot), Instance.restore(instance.program, snapshot)):
        for request in list(each.requests):
            each.complete(request)
        each.advance(NOW)
        assert each.variables["results"] == [1, 2]
    assert json.dumps(snapshot) == written


def test_snapshot_of_another_diagram_or_format_is_refused():
    snapshot = advanced(RACE).snapshot()
    with pytest.raises(BadSnapshot, match="another version of test"):
        Instance.restore(program_of(d.process("start > end")), snapshot)
    with pytest.raises(BadSnapshot, match="format 0"):
        Instance.restore(program_of(RACE), snapshot | {"format": 0})


def test_occurrence_tells_rounds_and_elements_apart_but_not_tries():
    work = d.job("work", d.each(count=2), d.retry(1, "PT0S", retryAllErrors=True))
    diagram = d.process("start > body", d.subprocess("body", "start_body > work", work, d.repeat(maximum=2)))
    plain = [call.occurrence for call in MemoryRun(diagram).requested(Call)]
    retried = MemoryRun(diagram, {"work": failing("Busy", times=1)}, reload=True).requested(Call)
    assert len(set(plain)) == len(plain) == 4
    assert sorted(call.occurrence for call in retried) == sorted([plain[0], *plain])
    assert len({call.id for call in retried}) == 5


@pytest.mark.parametrize("through_error_end", [False, True])
def test_step_that_may_have_taken_effect_is_never_retried(through_error_end):
    policy = d.retry(3, retryAllErrors=True)
    passed_on = [
        d.boundary("caught", "work", d.error()),
        "caught > raise",
        d.node("endEvent", "raise", d.error("Again")),
    ]
    inner = d.subprocess("inner", "start_inner > work", d.job("work", policy), policy, *passed_on * through_error_end)
    instance = advanced(d.process("start > inner", inner))
    instance.fail("1", StepError(code="Unknown", message="outcome unknown", repeatable=False))
    instance.advance(NOW)
    assert (instance.status, instance.fault.kind, instance.fault.error.business) == ("faulted", "error", False)


def test_step_limit_counts_across_handlers_and_starts_again_after_a_wait():
    def after_one_round(step):
        instance = advanced(d.process("start > step > gate > step", step, d.gateway("exclusive", "gate")))
        snapshot = instance.snapshot()
        snapshot["counters"][2] = 99_999
        instance = Instance.restore(instance.program, snapshot)
        instance.complete("1")
        instance.advance(NOW)
        return instance

    assert after_one_round(d.node("serviceTask", "step")).fault.kind == "step_limit"
    assert after_one_round(d.catch("step", d.timer("PT1M"))).status == "running"


def test_value_nested_ever_deeper_fails_its_step():
    run = MemoryRun(d.process("start > wrap > wrap", d.assign("wrap", x="=[vars.x]")), reload=True)
    assert "nested more than 64 levels" in run.error


def test_multi_instance_beyond_the_step_limit_is_refused_before_it_begins():
    assert "more than 100,000 times" in MemoryRun(d.process("start > a", d.job("a", d.each(count=10**12)))).error


@pytest.mark.parametrize("sequential", [False, True])
def test_multi_instance_work_grows_in_step_with_its_elements(sequential):
    def calls_made(count):
        gates = [d.gateway("inclusive", id) for id in ("fork", "join")]
        parts = ["start_body > fork > work > join", "fork > join", *gates, d.each("=vars.rows", sequential=sequential)]
        program = program_of(d.process("start > body", d.subprocess("body", *parts)))
        instance = Instance.start(program, inputs={"rows": [0] * count})
        events, before = [], sys.getprofile()
        sys.setprofile(lambda frame, event, argument: events.append(None))
        try:
            instance.advance(NOW)
            while instance.status == "running":
                for request in instance.take_changes()[0]:
                    instance.complete(request.id)
                    instance.advance(NOW)
        finally:
            sys.setprofile(before)
        assert instance.status == "completed"
        return len(events)

    assert calls_made(1_000) < 10.5 * calls_made(100)


def test_long_parallel_loop_keeps_few_iterations_alive_unless_they_wait():
    def open_requests(step, count):
        return len(
            advanced(d.process("start > a", d.subprocess("a", "start_a > b", step, d.each(count=count)))).requests
        )

    assert open_requests(d.job("b"), 100) == open_requests(d.job("b"), 3_000) == 64
    assert open_requests(d.catch("b", d.message("Paid")), 100) == 100


def test_late_iterations_of_a_parallel_loop_begin_with_clean_variables():
    body = [d.variables(d.variable("mine", "integer", "0")), d.assign("add", mine="=vars.mine + iterator.item")]
    loop = d.subprocess("a", "start_a > add > work", *body, d.mapping(results="=vars.mine"), d.each(count=200))
    run = MemoryRun(d.process(d.variables(d.variable("results", "array")), "start > a", loop))
    assert run.variables["results"] == list(range(200))


def test_threads_share_one_program():
    work = d.assign("add", d.each(count="=vars.n"), total="=vars.total + iterator.item")
    program = program_of(d.process("start > add > end", work))

    def total(n):
        instance = Instance.start(program, inputs={"n": n, "total": 0})
        instance.advance(NOW)
        return instance.variables["total"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(total, range(150))) == [sum(range(n)) for n in range(150)]


def test_start_is_chosen_by_message_or_timer():
    starts = [d.node("startEvent", "hourly", d.timer("R/PT1H")), d.node("startEvent", "asked", d.message("Go"))]
    diagram = d.process(*starts, "hourly > end", "asked > end", "start > end")
    program = program_of(diagram)
    assert (program.start_messages, program.start_timers) == (("Go",), ("R/PT1H",))
    assert [advanced(diagram, **how).path[0] for how in ({}, {"message": "Go"}, {"start": "timer"})] == [
        "start",
        "asked",
        "hourly",
    ]
    assert advanced(diagram, start="asked").path[0] == "asked"
    with pytest.raises(NotFound, match="Did you mean 'hourly'"):
        Instance.start(program, start="hourli")
    with pytest.raises(NotFound, match="Did you mean 'Go'"):
        Instance.start(program, message="Goo")


def test_queue_item_also_fills_an_input_called_queue_item():
    declared = d.variables(d.variable("v1", "json", name="QueueItem", direction="input"))
    assert advanced(d.process(declared, "start > end"), inputs={"queueItem": {"n": 1}}).variables == {
        "v1": {"n": 1},
        "queueItem": {"n": 1},
    }


def test_outputs_are_by_name_and_metadata_is_read_but_not_saved():
    declared = d.variables(d.variable("o1", name="who", direction="output"), d.variable("other"))
    end = d.node("endEvent", "end", d.mapping(o1="=metadata.InstanceId"))
    instance = advanced(d.process(declared, "start > end", end), metadata={"InstanceId": 7, "Large": "unsaved"})
    assert (instance.outputs, instance.flows) == ({"who": 7}, {"start-end"})
    assert "unsaved" not in json.dumps(instance.snapshot())


def test_bindings_are_overridden_by_id_before_name():
    declared = d.tag(
        "u:bindings", *(d.tag("u:binding", id=id, name=name, default="as drawn") for id, name in ("ax", "bx", "cy"))
    )
    work = d.job("work", context={"name": "=bindings.a", "folderPath": "=bindings.b", "key": "=bindings.c"})
    (call,) = advanced(
        d.process(declared, "start > work", work), bindings={"a": "by id", "x": "by name"}
    ).requests.values()
    assert call.settings == {"name": "by id", "folderPath": "by name", "key": "as drawn"}


def test_timer_date_without_a_zone_is_in_the_instances_zone():
    diagram = d.process("start > nap", d.catch("nap", d.timer("2027-01-05T09:00", "Date")))
    (timer,) = advanced(diagram, zone=ZoneInfo("America/Sao_Paulo")).requests.values()
    assert timer.due == datetime(2027, 1, 5, 12, tzinfo=UTC)


def test_bare_handler_that_returns_no_dict_fails_its_step():
    assert "returned text" in MemoryRun(d.process("start > work"), {"work": returning("done")}).error


def test_human_task_says_what_to_show_and_what_to_ask():
    task = d.typed(
        "Actions.HITL",
        context={"taskTitle": '="Invoice " + vars.n', "priority": "High", "recipient": {"Type": 2, "Value": "ana"}},
        inputs={"HitlTaskArguments": {"number": "=vars.n"}},
        outputs={
            "choice": {"source": "=Action", "options": '[{"value": "Approve"}, {"value": "Reject"}]'},
            "risk": {"source": "=riskFactor", "type": "number"},
            "problem": "=Error",
            "copy": "=vars.n",
        },
    )
    instance = reloaded(advanced(d.process("start > review", d.node("userTask", "review", task)), inputs={"n": 7}))
    assert instance.requests["1"] == HumanTask(
        id="1",
        element="review",
        occurrence="0",
        title="Invoice 7",
        options=("Approve", "Reject"),
        inputs={"number": 7},
        fields={"riskFactor": "number"},
        assignee="ana",
        priority="High",
    )


@pytest.mark.parametrize(
    "body", [{"Reference": "=vars.e.Reference", "SpecificContent": {"n": 1}}, {"Reference": "7", "n": 1}, "=vars.e"]
)
def test_message_is_sent_with_its_reference_and_payload(body):
    send = d.typed("Maestro.SendMessageEvent", context={"name": "Paid"}, inputs={"ItemData": body}, wrapper="event")
    inputs = {"e": {"Reference": 7, "SpecificContent": {"n": 1}}}
    run = MemoryRun(d.process("start > end", d.node("endEvent", "end", send)), inputs=inputs, reload=True)
    assert [(each.name, each.correlation, each.payload) for each in run.requested(SendMessage)] == [
        ("Paid", "7", {"n": 1})
    ]
    assert run.status == "completed"
