"""What stock SpiffWorkflow 3.2.0 gets wrong, checked through Spiff's own interface. The manual lists each."""

import json
from datetime import date, timedelta
from decimal import Decimal

import pytest
from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnEvent
from SpiffWorkflow.bpmn.specs.event_definitions import MessageEventDefinition

from maestro_queues.engine import CannotRun, MaestroWorkflow, StepError, restore_snapshot, take_snapshot
from tests.engine import diagrams as d
from tests.engine.driver import NOW, program_of
from tests.engine.scenario_sets.loops import counting_loop


def started(diagram, **options):
    workflow = MaestroWorkflow(program_of(diagram), **options)
    workflow.do_engine_steps()
    return workflow


def finish(workflow, **results):
    while tasks := [task for task in workflow.get_tasks(state=TaskState.STARTED) if task.request]:
        for task in tasks:
            task.complete(results.get(task.task_spec.bpmn_id))
        workflow.do_engine_steps()
    return workflow


def test_error_event_subprocess_runs_only_on_an_error():
    workflow = finish(started(d.performer(d.event_subprocess("net", d.error(), "start_net > set_failed_2"))))
    assert workflow.path == ["start", "per_item_action", "outcome_gate", "set_successful", "end_succeeded"]


@pytest.mark.parametrize("nested", [False, True])
def test_uncaught_error_end_is_no_success(nested):
    body = ["start_body > raise", d.node("endEvent", "raise", d.error("Refused"))]
    workflow = started(d.process("start > inner > end", d.subprocess("inner", *body)) if nested else d.process(*body))
    assert (workflow.is_completed(), workflow.success, workflow.path[-1]) == (True, False, "raise")


@pytest.mark.parametrize(("code", "last", "success"), [("Known", "caught", True), ("Other", "work", False)])
def test_failing_task_reaches_its_boundary_and_never_hangs(code, last, success):
    workflow = started(d.process("start > work > end", d.boundary("caught", "work", d.error("Known"))))
    workflow.get_next_task(spec_name="work").fail(StepError(code=code, message="It broke"))
    workflow.do_engine_steps()
    assert (workflow.is_completed(), workflow.path[-1], workflow.success) == (True, last, success)


def test_long_loop_runs_to_its_end_in_a_tree_that_stays_small():
    workflow = MaestroWorkflow(program_of(counting_loop(10_000)))
    sizes = set()
    workflow.do_engine_steps(did_complete_task=lambda task: sizes.add(len(workflow.tasks)))
    assert (workflow.data["n"], workflow.success, max(sizes)) == (10_000, True, 2)


def test_join_keeps_each_branchs_writes_and_merges_no_list():
    gates = [d.gateway("parallel", id) for id in ("fork", "join")]
    diagram = d.process("start > fork > a > join", "fork > b > join", *gates)
    workflow = finish(started(diagram, inputs={"rows": [1, 2], "n": 0}), a={"rows": [3, 4]}, b={"n": 1})
    assert workflow.data == {"rows": [3, 4], "n": 1}


def test_link_does_not_end_the_run():
    links = [d.node("intermediateThrowEvent", "jump", d.link("L")), d.catch("land", d.link("L"))]
    workflow = started(d.process("start > jump", "land > work", *links))
    assert (workflow.is_completed(), workflow.path[-1]) == (False, "work")


@pytest.mark.parametrize("interrupting", [True, False])
def test_event_subprocess_honours_its_flag_and_leaves_the_spec_as_it_was(interrupting):
    note = d.event_subprocess("note", d.message("Note"), "start_note > end_note", interrupting=interrupting)
    program = program_of(d.process("start > work > end", note, d.event_subprocess("late", d.timer("P1D"))))
    for _ in range(2):
        workflow = MaestroWorkflow(program)
        workflow.do_engine_steps()
        workflow.send_event(BpmnEvent(MessageEventDefinition("Note")))
        workflow.do_engine_steps()
        assert finish(workflow).is_completed()
        assert ("end_note" in workflow.path, "end" in workflow.path) == (True, not interrupting)


def test_snapshot_holds_any_payload_and_no_spec():
    workflow = started(d.performer(), inputs={"queueItem": {"typename": "Task", "due": date(2026, 7, 10)}})
    workflow.get_next_task(spec_name="per_item_action").complete({"amount": Decimal("1.10")})
    saved = json.dumps(take_snapshot(workflow))
    restored = finish(restore_snapshot(workflow.program, json.loads(saved)))
    restored.do_engine_steps()
    assert restored.data == {"queueItem": {"typename": "Task", "due": "2026-07-10"}, "amount": "1.10"}
    assert "set_successful" not in saved


def test_multi_instance_finishes_after_a_restore_onto_a_fresh_spec():
    diagram = d.process("start > work > end", d.node("serviceTask", "work", d.each(count=3)))
    restored = restore_snapshot(program_of(diagram), take_snapshot(started(diagram)))
    assert (len(restored.requests), finish(restored).path[-1]) == (3, "end")


def test_timers_follow_the_clock_that_they_are_given():
    times = [NOW]
    workflow = started(d.process("start > nap > end", d.catch("nap", d.timer("PT1H"))), clock=lambda: times[-1])
    assert [(event.name, event.value) for event in workflow.waiting_events()] == [("nap", NOW + timedelta(hours=1))]
    times.append(NOW + timedelta(hours=1))
    workflow.do_engine_steps()
    assert workflow.is_completed()


def test_diagram_text_is_never_python():
    with pytest.raises(CannotRun):
        program_of(d.process(d.flow("start", "end", "=len([n for n in range(2)]) == 2")))
    assert "len is not defined" in started(d.process("start > s", d.script("s", "len([1])"))).fault.error.message


def test_endless_loop_meets_the_step_limit():
    workflow = started(d.process("start > a > b > a", *(d.gateway("exclusive", id) for id in "ab")))
    assert (workflow.fault.kind, workflow.success) == ("step_limit", False)


def test_bare_send_task_and_plain_task_ask_for_work_and_a_message_start_does_not_wait():
    nodes = [d.node("startEvent", "start", d.message("Go")), d.node("sendTask", "send"), d.node("task", "plain")]
    workflow = started(d.process("start > send", "start > plain", *nodes))
    assert [task.request.element for task in workflow.get_tasks(state=TaskState.STARTED)] == ["send", "plain"]


def test_deadlock_is_reported():
    diagram = d.process(
        "start > gate > join", "gate > other > join", d.gateway("exclusive", "gate"), d.gateway("parallel", "join")
    )
    workflow = started(diagram)
    assert (workflow.fault.kind, workflow.fault.element, workflow.success) == ("deadlock", "join", False)
