"""The pattern's performer on stock SpiffWorkflow, in memory and with no storage. Prints instances per second."""

import re
import sys
import time
from pathlib import Path

from SpiffWorkflow import TaskState
from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser import BpmnParser

# Stock Spiff reads conditions as Python.
source, count = re.sub(r">=vars\.", ">", Path(sys.argv[1]).read_text("utf-8")), int(sys.argv[2])
parser = BpmnParser()
parser.add_bpmn_str(source.encode())
spec = parser.get_spec(parser.get_process_ids()[0])

began = time.perf_counter()
for number in range(count):
    workflow = BpmnWorkflow(spec)
    workflow.task_tree.data["queueItem"] = {"number": number, "text": "x" * 1000}
    workflow.do_engine_steps()
    while task := workflow.get_next_task(state=TaskState.STARTED):
        if task.task_spec.name == "per_item_action":
            task.data.update(itemOutcome="success", itemOutput={"voucher": number})
        task.complete()
        workflow.do_engine_steps()
    assert workflow.completed
print(count / (time.perf_counter() - began))
