"""Each template, pasted into a performer of its own. One project holds them all, and is linted and run once."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from maestro_queues.project import load_project
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.queue import get_queue
from maestro_queues.registry import fill_template, list_templates
from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.task_endings import complete_task
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker

PERFORMER = """\
<bpmn:definitions xmlns:bpmn="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:uipath="http://uipath.org/schema/bpmn"
                  id="definitions" targetNamespace="urn:test">
  <bpmn:process id="performer">
    <bpmn:documentation>lint-ignore unhandled-failure: an error must fail the item as it is</bpmn:documentation>
    <bpmn:extensionElements><uipath:variables>{variables}</uipath:variables></bpmn:extensionElements>
    <bpmn:startEvent id="start" />
    <bpmn:serviceTask id="prepare" />
    {node}
    <bpmn:serviceTask id="per_item_action" />
    <bpmn:exclusiveGateway id="outcome_gate" default="success" />
    <bpmn:serviceTask id="set_successful" />
    <bpmn:serviceTask id="set_failed" />
    <bpmn:endEvent id="end" />
    <bpmn:sequenceFlow id="first" sourceRef="start" targetRef="prepare" />
    <bpmn:sequenceFlow id="before" sourceRef="prepare" targetRef="pasted" />
    <bpmn:sequenceFlow id="after" sourceRef="pasted" targetRef="per_item_action" />
    <bpmn:sequenceFlow id="judge" sourceRef="per_item_action" targetRef="outcome_gate" />
    <bpmn:sequenceFlow id="success" sourceRef="outcome_gate" targetRef="set_successful" />
    <bpmn:sequenceFlow id="failure" sourceRef="outcome_gate" targetRef="set_failed">
      <bpmn:conditionExpression>=vars.itemOutcome == "failure"</bpmn:conditionExpression>
    </bpmn:sequenceFlow>
    <bpmn:sequenceFlow id="succeeded" sourceRef="set_successful" targetRef="end" />
    <bpmn:sequenceFlow id="failed" sourceRef="set_failed" targetRef="end" />
  </bpmn:process>
</bpmn:definitions>
"""
VARIABLES = {"itemOutcome": "string", "reference": "string", "payload": "json", "sourceItems": "json", "answer": "any"}

HANDLERS = """\
from maestro_queues import handler, success

@handler("prepare")
def prepare(task):
    child = {"reference": "child of " + task.item.reference, "specific_data": {}}
    return {"reference": "R-1", "payload": {"n": 1}, "sourceItems": [child]}

@handler("per_item_action")
def report(task):
    return success({"answer": task.vars.get("answer"), "seen": dict(task.item.specific_data)})
"""
CLOUD = [template.type for template in list_templates() if template.binding == "process"]

# What each node leaves in its variable. Of an object, only the fields shown are compared.
ANSWERS = {
    "Actions.HITL": "Approve",
    "BPMN.ScriptTask": {"checked": True},
    "BPMN.Variables": "R-1",
    "Intsvc.HttpExecution": {"statusCode": 200, "body": {"path": "/rates?a=1&b=2"}},
    "Maestro.ReceiveMessageEvent": {},
    "Maestro.SendMessageEvent": None,
    "Orchestrator.BulkAddQueueItems": {"added": 1},
    "Orchestrator.CreateAndWaitForQueueItem": {"Status": "Successful", "Output": {"answer": "R-1", "seen": {"n": 1}}},
    "Orchestrator.CreateQueueItem": {"added": 1},
    "Orchestrator.SetTransactionProgress": None,
    **{type: {"ran": type} for type in CLOUD},
}


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path}).encode())


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Echo) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("pasted")
    performers = {template.type: template.type for template in list_templates()} | {"children": "BPMN.Variables"}
    (folder / "maestro.toml").write_text(
        "".join(
            f'[queues."{queue}"]\nperformer = "{type}.bpmn"\nhandlers = "handlers.py"\n'
            for queue, type in performers.items()
        )
    )
    typed = (f"@handler(type={type!r})\ndef job{n}(task): return {ANSWERS[type]}\n" for n, type in enumerate(CLOUD))
    (folder / "handlers.py").write_text(HANDLERS + "".join(typed))
    values = {
        "id": "pasted",
        "varId": "answer",
        "incomingEdge": "before",
        "outgoingEdge": "after",
        "queueName": "children",
        "url": f"{server}/rates?a=1&b=2",
        "messageName": "Paid",
        "processName": "Checks",
        "value": "=vars.reference",
    }
    variables = "".join(f'<uipath:inputOutput id="{id}" name="{id}" type="{type}" />' for id, type in VARIABLES.items())
    for template in list_templates():
        slots = {slot: value for slot, value in values.items() if slot in template.slots}
        node = fill_template(template, slots, load_project(folder))
        (folder / f"{template.type}.bpmn").write_text(PERFORMER.format(variables=variables, node=node))
    return folder


def test_every_pasted_template_lints_clean(cli, folder):
    findings = json.loads(cli("lint", folder, "--format", "json").stdout)
    assert findings == []


@pytest.fixture(scope="module")
def finished(folder):
    """Each template's item, after a person has approved and the sent message has met its wait."""
    with Workspace.open(folder, keep_stored_settings=False) as workspace:
        deployments = load_deployments(workspace.project)
        with workspace.database.write() as tx:
            ids = {}
            for type in ANSWERS:
                (ids[type],) = add_items(tx, get_queue(tx, type), [NewItem(reference=type, specific_data={})]).ids
        Worker(workspace, deployments).run(drain=True)
        with workspace.database.write() as tx:
            (task,) = list_tasks(tx)
            complete_task(tx, task.id, action="Approve")
        Worker(workspace, deployments).run(drain=True)
        with workspace.database.read() as tx:
            return {type: get_item(tx, id) for type, id in ids.items()}


@pytest.mark.parametrize("type", [template.type for template in list_templates()])
def test_every_pasted_template_runs(finished, type):
    assert finished[type].status == "successful"
    answer, expected = finished[type].output["answer"], ANSWERS[type]
    assert ({key: answer[key] for key in expected} if expected and isinstance(expected, dict) else answer) == expected
