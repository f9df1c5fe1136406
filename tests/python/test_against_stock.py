"""The same steps and the same final data as stock SpiffWorkflow, on generated diagrams and on Spiff's own."""

import os
from collections import Counter
from pathlib import Path

import pytest
from lxml import etree
from SpiffWorkflow.bpmn.script_engine import PythonScriptEngine, TaskDataEnvironment

from maestro_queues.diagram.document import children
from maestro_queues.engine import load_program
from tests.engine.diagrams import flow, gateway, node, subprocess
from tests.python.both import SUPPLIED, Answers, on_plugin, on_stock
from tests.python.diagrams import each, process, program_of, script
from tests.python.generated import INPUTS, Generator

CORPUS = Path(os.environ.get("SPIFF_CORPUS", "/nowhere"))
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="SPIFF_CORPUS is not set")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SPIFF_SEEDS", "60"))))
def test_a_generated_diagram(seed):
    generator = Generator(seed)
    program = program_of(generator.diagram())
    answers = Answers(inputs=INPUTS, tasks=generator.answers)
    stock = on_stock(program, answers)
    assert stock.status == "completed"
    assert on_plugin(program, answers) == stock


def doubled(data):
    return {"output_item": data["input_item"] * 2}


OBJECT = {"generate_data": {"obj_1": "kept"}, "placeholder": {"obj_1": "changed", "obj_2": "other"}}
BOTH = {"message_1": {}, "message_2": {}}
ANSWERS = {
    "bpmn-boundary": [Answers(timers_first=True)],
    "bpmn-boundary_timer_on_task": [Answers(timers_first=True, lost={"timer_called": True})],
    "bpmn-call_activity_call_activity": [Answers({"remove_this_var": 1}), Answers(faults=True)],
    "bpmn-call_activity_with_error": [Answers(faults=True)],
    "bpmn-timer-cycle-start#timer": [Answers(instances=2)],
    "bpmn-collaboration": [
        Answers({"lover_name": "Peggy"}, messages={"Love Letter Response": {"from_name": "Peggy", "says": "yes"}})
    ],
    "bpmn-correlation#proc_1": [Answers(tasks={"configure": {"task_num": 1}})],
    "bpmn-correlation#proc_2": [Answers(tasks={"rename_id": {"init_id": 1}}, start={"task_num": 1})],
    "bpmn-correlation_two_conversations#proc_1": [Answers(tasks={"configure": {"task_num": 1}})],
    "bpmn-correlation_two_conversations#proc_2": [Answers(tasks={"rename_id": {"init_id": 1}}, start={"task_num": 1})],
    "bpmn-correlation_two_conversations#proc_3": [
        Answers(tasks={"rename_id_2": {"subprocess": 1}}, start={"task_num": 1})
    ],
    "bpmn-multiple-start-parallel": [Answers(messages=BOTH)],
    "bpmn-multiple-throw-start#respond": [Answers(messages=BOTH)],
    "bpmn-multiple-throw#respond": [Answers(messages=BOTH), Answers()],
    "bpmn-conditional_event": [Answers(tasks={"task_a": {"task_a_done": True}, "task_c": {"task_c_done": True}})],
    "spiff-correlation#proc_1": [Answers(tasks={"configure": {"task_num": 1, "task_name": "one"}})],
    "spiff-correlation#proc_2": [Answers(tasks={"prepare_response": {"response": "ok"}}, start={"num": 1})],
    "spiff-user_task_variable": [Answers(tasks={name: {"size": 2} for name in ("user_task_one", "user_task_two")})],
    "bpmn-data_object": [Answers(tasks=OBJECT), Answers(faults=True)],
    "bpmn-event-gateway": [Answers(messages={"message_1": {"n": 1}}), Answers(messages={"message_2": {"n": 2}})],
    "bpmn-exclusive_gateway_no_default": [Answers({"x": x}, faults=x == 1) for x in (0, 1, 2)] + [Answers(faults=True)],
    "bpmn-inclusive_gateway": [
        Answers(tasks={"set_data": {"u": u, "v": v, "w": w}}, faults=v == 3)
        for u, v, w in ((1, 0, 0), (0, -1, 0), (0, 0, 1), (0, 3, 0))
    ],
    "bpmn-io_spec_on_task": [Answers(tasks={"any_task": {"out_1": 1, "out_2": 2, "other": 3}}), Answers(faults=True)],
    "bpmn-parallel_multiinstance_loop_input": [
        Answers(inputs, {"any_task": doubled}, faults=inputs.get("output_data") == [9])
        for inputs in (
            *({"input_data": rows} for rows in ([1, 2, 3], {"a": 1, "b": 2}, [])),
            *({"input_data": [1], "output_data": gathered} for gathered in ([], [9])),
        )
    ],
    "bpmn-return_to_event": [
        Answers(tasks={"manual": lambda data: {"repeat": "repeat" not in data}}, messages={"basic_message": {}})
    ],
    "bpmn-sequential_multiinstance_cardinality": [Answers(tasks={"any_task": doubled}), Answers(faults=True)],
    "bpmn-standard_loop": [
        Answers({"done": False}),
        Answers({"done": True}),
        Answers({"done": False}, {"any_task": {"done": True}}),
    ],
    "spiff-data_object": [Answers(tasks=OBJECT)],
    "spiff-error_event_payload": [
        Answers(tasks={"set_data": {"error": error, "payload": "why"}}) for error in (True, False)
    ],
    "spiff-prescript_postscript_call_activity": [Answers({"in_data": "text"})],
    "spiff-prescript_postscript_parent": [Answers({"old": "text"}), Answers(faults=True)],
    "spiff-receive_correlations": [Answers({"value_1": 1, "value_2": 2}, messages={"message": {"n": 1}})],
    "spiff-signal_event_payload": [Answers(tasks={"set_data": {"v1": 1, "v2": 2}})],
}


def cases():
    for path in sorted(CORPUS.glob("*.bpmn")):
        processes = children(etree.parse(path).getroot(), "process")
        for id in (one.get("id") for one in processes if children(one, "startEvent")):
            answers = ANSWERS.get(f"{path.stem}#{id}") or ANSWERS.get(path.stem, [Answers()])
            for index, given in enumerate(answers):
                yield pytest.param(f"{path}#{id}", given, id=f"{path.stem}#{id}-{index}")


@needs_corpus
@pytest.mark.parametrize(("reference", "answers"), list(cases()))
def test_a_process_of_the_corpus(reference, answers):
    engine = PythonScriptEngine(TaskDataEnvironment(dict(SUPPLIED)))
    program = load_program(reference, language="python", script_engine=engine)
    stock = on_stock(program, answers)
    assert (stock.status == "faulted") == answers.faults
    ours = on_plugin(program, answers)
    assert ours._replace(steps=sum([ours.steps] * answers.instances, Counter())) == stock._replace(
        data=stock.data and stock.data | answers.lost
    )


def test_a_parallel_loop_s_output_is_in_the_order_of_its_input():
    body = subprocess(
        "rounds",
        each("rows", "row", "results", "result"),
        "start_round > gate > copy > end_round",
        gateway("exclusive", "gate", default="copy"),
        flow("gate", "slow", "row == 1"),
        "slow > copy",
        node("userTask", "slow"),
        script("copy", "result = row"),
    )
    program, answers = program_of(process("start > rounds > end", body)), Answers({"rows": [1, 2]})
    assert on_stock(program, answers).data["results"] == [2, 1]
    assert on_plugin(program, answers).data["results"] == [1, 2]


def test_a_sequential_loop_goes_past_a_none():
    work = script("work", "result = row", each("rows", "row", "results", "result", sequential=True))
    program, answers = program_of(process("start > work > end", work)), Answers({"rows": [1, None, 3]})
    assert on_stock(program, answers).status == "waits"
    assert on_plugin(program, answers).data["results"] == [1, None, 3]


def test_a_gateway_tries_its_flows_from_the_top_of_the_drawing():
    shapes = (
        f'<di:BPMNShape bpmnElement="{id}"><dc:Bounds x="0" y="{y}" width="9" height="9"/></di:BPMNShape>'
        for id, y in (("low", 200), ("high", 100))
    )
    spaces = 'xmlns:di="http://www.omg.org/spec/BPMN/20100524/DI" xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"'
    source = process(
        "start > gate",
        gateway("exclusive", "gate"),
        *(part for id in ("low", "high") for part in (flow("gate", id, "True"), script(id, "pass"), f"{id} > end")),
        beside=f"<di:BPMNDiagram {spaces}><di:BPMNPlane>{''.join(shapes)}</di:BPMNPlane></di:BPMNDiagram>",
    )
    program = program_of(source)
    assert on_plugin(program, Answers()).steps == on_stock(program, Answers()).steps == {"high": 1}
