"""The plugin inside somebody else's SpiffWorkflow program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.specs.event_definitions import MessageEventDefinition
from SpiffWorkflow.exceptions import WorkflowException

from maestro_queues.engine import MaestroWorkflow
from tests.engine import diagrams as d
from tests.engine.driver import program_of
from tests.engine.test_spiff_defects import started

ROOT = Path(__file__).parents[2]


def test_documented_example_prints_what_the_page_says_and_loads_no_database():
    page = (ROOT / "docs/how-to/plugin.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    code += "\nimport sys; assert 'sqlalchemy' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.stderr == ""
    assert done.stdout == "".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL))


def test_spiffs_own_queries_see_the_tasks_of_every_scope():
    inner = d.subprocess(
        "inner", "start_inner > work", "start_inner > review", d.node("userTask", "review", name="Look")
    )
    workflow = started(d.process("start > inner", inner, d.boundary("late", "inner", d.timer("P1D"))))
    assert isinstance(workflow, BpmnWorkflow)
    live = workflow.get_tasks(state=TaskState.NOT_FINISHED_MASK)
    assert {task.task_spec.bpmn_id: TaskState.get_name(task.state) for task in live} == {
        "inner": "STARTED",
        "work": "STARTED",
        "review": "READY",
        "late": "WAITING",
    }
    review = workflow.get_next_task(state=TaskState.READY, manual=True)
    assert (review.task_spec.bpmn_name, review.workflow.depth) == ("Look", 1)
    assert workflow.get_task_from_id(review.id) is review
    assert workflow.get_active_subprocesses() == [review.workflow]
    assert "Task of inner" in workflow.get_dump()


def test_person_task_is_run_as_in_any_spiff_program():
    workflow = started(d.process("start > review > end", d.node("userTask", "review")))
    ended = []
    workflow.completed_event.connect(ended.append)
    task = workflow.get_next_task(state=TaskState.READY, manual=True)
    task.data["approved"] = True
    task.run()
    workflow.do_engine_steps()
    assert (ended, workflow.success, workflow.data) == ([workflow], True, {"approved": True})


def test_outcome_put_straight_into_task_data_is_checked_too():
    workflow = started(d.performer())
    task = workflow.get_next_task(state=TaskState.STARTED)
    task.set_data(itemOutcome="failed")
    task.complete()
    workflow.do_engine_steps()
    assert workflow.fault.error.code == "InvalidOutcome"


def test_program_may_run_the_tasks_one_at_a_time():
    gates = [d.gateway("inclusive", id) for id in ("fork", "join")]
    parts = ["start > fork > work > join > end", d.flow("fork", "join", "=false"), *gates]
    workflow = MaestroWorkflow(program_of(d.process(*parts)))
    for _ in range(20):
        if task := workflow.get_next_task(state=TaskState.READY) or workflow.get_next_task(state=TaskState.STARTED):
            task.run()
    assert (workflow.is_completed(), workflow.path) == (True, ["start", "fork", "work", "join", "end"])


def test_message_needs_a_step_that_waits_for_its_reference():
    wait = d.typed(
        "Maestro.ReceiveMessageEvent", context={"name": "Paid"}, inputs={"Reference": "7"}, outputs={"n": "=n"}
    )
    workflow = started(d.process("start > paid > end", d.catch("paid", wait)))
    with pytest.raises(WorkflowException, match="No step is waiting"):
        workflow.send_event(BpmnEvent(MessageEventDefinition("Paid"), correlations={"Reference": "8"}))
    workflow.send_event(BpmnEvent(MessageEventDefinition("Paid"), {"n": 1}, {"Reference": 7}))
    workflow.run_all()
    assert (workflow.is_completed(), workflow.data) == (True, {"n": 1})


def test_cancelling_withdraws_everything():
    workflow = started(d.process("start > inner", d.subprocess("inner", "start_inner > work")))
    cancelled = workflow.cancel()
    assert [task.state for task in cancelled] == [TaskState.CANCELLED] * 2
    assert (workflow.is_completed(), workflow.success, workflow.requests, workflow.subprocesses) == (
        True,
        False,
        {},
        {},
    )


def test_cancelling_one_iteration_lets_the_loop_end():
    workflow = started(d.process("start > work > end", d.node("serviceTask", "work", d.each(count=2))))
    first, second = (task for task in workflow.get_tasks() if task.request)
    first.cancel()
    second.complete()
    workflow.do_engine_steps()
    assert (workflow.success, workflow.path[-1]) == (True, "end")


def test_script_engine_speaks_the_diagrams_languages():
    workflow = started(d.process("start > work"), inputs={"n": 2})
    task = workflow.get_next_task(spec_name="work")
    assert workflow.script_engine.evaluate(task, "=vars.n + extra", {"extra": 1}) == 3
    assert workflow.script_engine.execute(task, "return vars.n * 2") == 4
