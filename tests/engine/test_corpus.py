"""Public Maestro files, with every request answered in memory."""

import csv
import os
from pathlib import Path

import pytest

from maestro_queues.engine import AddItems, Call, HttpCall, HumanTask, SendMessage
from maestro_queues.errors import MaestroError
from tests.engine.driver import MemoryRun, failing, returning

pytestmark = pytest.mark.skipif("MAESTRO_CORPUS" not in os.environ, reason="MAESTRO_CORPUS is not set")

CORPUS = Path(os.environ.get("MAESTRO_CORPUS", ""))
INPUTS = {
    "InclusiveGatewayForkJoin": {"x": 20},
    "agent-loop-multiply": {"numbers": [2, 3, 7], "product": 1},
}


def sources():
    if "MAESTRO_CORPUS" not in os.environ:
        return {}
    with (CORPUS / "SOURCES.tsv").open(encoding="utf-8", newline="") as file:
        return {
            Path(row["file"]).stem: row["intent"].startswith("valid") for row in csv.DictReader(file, delimiter="\t")
        }


def run_of(name, handlers=None, **inputs):
    return MemoryRun((CORPUS / f"{name}.bpmn").read_bytes(), handlers, inputs or INPUTS.get(name), reload=True)


@pytest.mark.parametrize(("name", "valid"), sources().items())
def test_valid_file_completes_or_waits_and_any_other_runs_or_says_why_not(name, valid):
    try:
        run = run_of(name)
    except MaestroError as refusal:
        assert not valid
        assert str(refusal).startswith("test.bpmn:")
    else:
        assert run.error is None or not valid
        assert run.path


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("RiskScoring", {"Amount": 900}, {"Var_Tier": "high", "Var_Message": "risk tier is high"}),
        ("RiskScoring", {"Amount": 5}, {"Var_Message": "risk tier is low"}),
        ("agent-loop-multiply", {}, {"Var_Product": 42}),
        ("agent-timer-start", {}, {"Var_Report": "Hourly report assembled"}),
        ("ScriptWritesVariableThenGatewayBranches", {}, {"x": 42}),
        ("ScriptWritesVariableThenGatewayBranches-2", {}, {"x": 42}),
        ("StartEventWithOutputs", {"seed": "s"}, {"filesIn": "s"}),
        ("BpmnNestedSubProcessTests", {}, {"splitChar": 999777, "sp1Op": ["999777 Input"] * 3}),
        ("agent-message-send-receive-pair", {}, {"Var_OrderPacket": "ORDER-PACKET-001"}),
    ],
)
def test_file_computes_its_values(name, inputs, expected):
    variables = run_of(name, **inputs).variables
    assert {key: variables[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "inputs", "taken", "not_taken"),
    [
        ("ExclusiveGatewayConditional", {"x": 20}, "Activity_A", "Activity_B"),
        ("ExclusiveGatewayConditional", {"x": 2}, "Activity_B", "Activity_A"),
        ("InclusiveGatewayForkJoin", {"x": 7}, "Activity_B", "Activity_A"),
        ("ScriptWritesVariableThenGatewayBranches", {}, "Activity_Taken", "Activity_NotTaken"),
        ("EventBasedGatewayFirstCatcherWins", {}, "Activity_ScriptA", "Activity_ScriptB"),
        ("project-edgion-atlas-uipath-agenthack-2026", {}, "End_Main", "End_Retry"),
    ],
)
def test_file_takes_its_branch(name, inputs, taken, not_taken):
    run = run_of(name, **inputs)
    assert (run.status, run.path.count(taken), run.path.count(not_taken)) == ("completed", 1, 0)


def test_errors_reach_the_handlers_that_the_files_draw():
    assert (
        run_of("BpmnXmlWithCatchAllErrorEventSubProcess", {"Activity_Failing": failing("X")}).path[-1]
        == "Event_CatchAllErrorEnd"
    )
    assert "Task2ErrorHandler" in run_of("ErrorPropagationInEventSubprocess", {"Task2": failing("X")}).path
    run = run_of("BpmnTimerBoundaryEvents", {"Activity_PYC2fm": failing("X")})
    assert (run.variables["error"]["code"], run.variables["scriptResponse"]) == ("X", {"val": "errored"})


def test_mapped_error_is_retried_and_then_caught():
    service = failing("SERVICE_UNAVAILABLE")
    run = run_of("agent-expr-error-mapping", {"Task_InvokeDownstreamService": service})
    run.skip(30)
    run.skip(60)
    assert (service.calls, run.path[-1]) == (3, "End_ServiceUnavailable")


def test_people_are_asked_and_their_answers_steer():
    run = run_of("project-uipath-typescript", applicantName="Ana")
    (task,) = run.open(HumanTask)
    assert (task.options, task.inputs) == (("Approve", "Reject"), {"applicantName": "Ana"})
    assert (task.fields, task.assignee) == ({"riskFactor": "number", "reviewerComments": "string"}, None)
    run = run_of("agent-hitl-multi-outcome-routing")
    assert run.open(HumanTask)[0].options == ("approve", "reject", "escalate")
    run.decide("Task_ManagerReview", Action="reject")
    assert run.path[-1] == "End_Rejected"


def test_requests_hold_what_the_files_say():
    (job,) = run_of("agent-expr-computed-js", Offset=2, RowsPerShard=10).requested(Call)
    assert job.inputs == {"startRow": 20, "endRow": 29}
    (add,) = run_of("agent-queue-create-and-wait", QueueItemPayload={"n": 1}).requested(AddItems)
    assert (add.items, add.wait) == ([{"SpecificContent": {"n": 1}}], True)
    weather = run_of("agent-http-weather", {"Task_HttpWeather": returning({"statusCode": 200, "body": 1})})
    assert weather.requested(HttpCall)[0].query["current_weather"] == "true"
    assert weather.variables["Var_WeatherResponse"] == {"statusCode": 200, "body": 1}
    pair = run_of("agent-message-send-receive-pair")
    (sent,) = pair.requested(SendMessage)
    pair.send(sent.name, sent.payload, sent.correlation)
    assert pair.status == "completed"
