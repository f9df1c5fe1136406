"""Runs one diagram on stock SpiffWorkflow and on the plugin, with the same answers."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import NamedTuple

from lxml import etree
from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnEvent, BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment
from SpiffWorkflow.bpmn.specs.event_definitions import MessageEventDefinition
from SpiffWorkflow.exceptions import SpiffWorkflowException
from SpiffWorkflow.spiff.parser import SpiffBpmnParser

from maestro_queues.diagram.model import TASKS
from maestro_queues.engine import (
    AwaitMessage,
    Call,
    HumanTask,
    MaestroWorkflow,
    Timer,
    restore_snapshot,
    take_snapshot,
)

SUPPLIED = {
    "datetime": SimpleNamespace(now=lambda: datetime(2026, 1, 1, tzinfo=UTC)),
    "timedelta": timedelta,
    "custom_function": lambda: 1,
}


@dataclass
class Answers:
    inputs: dict = field(default_factory=dict)
    tasks: dict = field(default_factory=dict)
    """By element: the variables that it sets, or a function of the task's data that gives them."""
    messages: dict = field(default_factory=dict)
    """The payload of each message that arrives, once nothing else can move."""
    start: dict | None = None
    """The payload of the message that starts the process."""
    timers_first: bool = False
    faults: bool = False
    instances: int = 1
    """How many of ours stand for one of Spiff's, which runs every beat of a start timer in the same workflow."""
    lost: dict = field(default_factory=dict)
    """What a branch writes and stock Spiff loses where branches meet."""

    def to(self, element, data):
        answer = self.tasks.get(element, {})
        return answer(data) if callable(answer) else answer


class Ending(NamedTuple):
    status: str
    steps: Counter
    data: dict | None


class Echo(TaskDataEnvironment):
    def call_service(self, context, operation_name, operation_params):
        return json.dumps({name: each["value"] for name, each in operation_params.items()})


def on_stock(program, answers):
    diagram = program.diagram
    parser = SpiffBpmnParser() if b"spiffworkflow:" in diagram.source or b"<s:" in diagram.source else BpmnParser()
    for name, source in {"": diagram.source, **diagram.dependencies.files}.items():
        (parser.add_dmn_xml if name.endswith(".dmn") else parser.add_bpmn_xml)(etree.fromstring(source))
    if answers.start is not None:
        starting = (event.name for start in diagram.starts() for event in start.events)
        answers = replace(answers, messages=dict.fromkeys(starting, answers.start))
    specs = parser.get_spec(diagram.process_id), parser.get_subprocess_specs(diagram.process_id)
    workflow = BpmnWorkflow(*specs, script_engine=PythonScriptEngine(Echo(dict(SUPPLIED))))
    workflow.task_tree.set_data(**json.loads(json.dumps(answers.inputs)))
    sent = set()
    try:
        while not workflow.is_completed() and _move_stock(workflow, answers, sent):
            pass
    except SpiffWorkflowException:
        return Ending("faulted", Counter(), None)
    tasks = {node.id.rpartition("/")[2] for node in diagram.nodes.values() if node.kind in TASKS}
    done = (task.task_spec.bpmn_id for task in workflow.get_tasks() if task.state == TaskState.COMPLETED)
    steps = Counter(each for each in done if each in tasks)
    return Ending("completed", steps, _tidy(workflow.data)) if workflow.is_completed() else Ending("waits", steps, None)


def _move_stock(workflow, answers, sent):
    workflow.do_engine_steps()
    timers = [each for each in workflow.waiting_events() if "Time" in each.event_type]
    ready = workflow.get_next_task(state=TaskState.READY)
    unfired = (
        (task, each)
        for task in workflow.get_tasks(state=TaskState.WAITING)
        if (own := getattr(task.task_spec, "event_definition", None)) is not None
        for each in getattr(own, "event_definitions", [own])
        if isinstance(each, MessageEventDefinition) and each.name in answers.messages
        if (task.id, each.name) not in sent
    )
    task, message = next(unfired, (None, None))
    if timers and (answers.timers_first or not (ready or message)):
        time.sleep(0.01)
        workflow.refresh_timers()
    elif ready is not None:
        answer = answers.to(ready.task_spec.bpmn_id, ready.data)
        if hasattr(ready.task_spec, "add_data_from_form"):
            ready.task_spec.add_data_from_form(ready, answer)
        else:
            ready.set_data(**answer)
        ready.run()
    elif message is not None:
        sent.add((task.id, message.name))
        payload = answers.messages[message.name]
        workflow.send_event(BpmnEvent(message, payload, message.get_correlations(task, payload)))
    else:
        return False
    return True


def on_plugin(program, answers):
    """The workflow goes through JSON before every answer."""
    steps, skipped = Counter(), []

    def clock():
        return datetime.now(UTC) + sum(skipped, timedelta())

    def count(workflow, task):
        steps[task.task_spec.bpmn_id.rpartition("/")[2]] += 1

    for spec in (program.spec, *program.subprocess_specs.values()):
        for each in spec.task_specs.values():
            if each.node.kind in TASKS:
                each.completed_event.connect(count)
    workflow = MaestroWorkflow(program, inputs=answers.start or answers.inputs, clock=clock)
    while True:
        workflow.do_engine_steps()
        workflow = restore_snapshot(program, json.loads(json.dumps(take_snapshot(workflow))), clock=clock)
        if workflow.completed or not _move_plugin(workflow, answers, skipped):
            break
    if workflow.fault is not None:
        return Ending("faulted", Counter(), None)
    return Ending("completed", steps, _tidy(workflow.data)) if workflow.completed else Ending("waits", steps, None)


def _move_plugin(workflow, answers, skipped):
    def first(wanted):
        return next((workflow.askers[key] for key, request in workflow.requests.items() if wanted(request)), None)

    timer = first(lambda request: isinstance(request, Timer))
    ready = first(lambda request: not isinstance(request, (Timer, AwaitMessage)))
    waiting = first(lambda request: isinstance(request, AwaitMessage) and request.name in answers.messages)
    if timer and (answers.timers_first or not (ready or waiting)):
        skipped.append(timer.request.due - workflow.clock())
    elif ready and isinstance(ready.request, (Call, HumanTask)):
        element = ready.request.element.rpartition("/")[2]
        is_operator = not ready.task_spec.node.is_bare
        ready.complete(ready.request.inputs if is_operator else answers.to(element, ready.variables()))
    elif ready:
        ready.complete()
    elif waiting:
        waiting.complete(answers.messages[waiting.request.name])
    else:
        return False
    return True


def _tidy(data):
    return {name: value for name, value in data.items() if name != "data_objects" or value}
