"""Public Maestro files under `try --stub`."""

import json

import pytest

from maestro_queues.errors import MaestroError
from tests.engine.test_corpus import CORPUS, INPUTS, pytestmark, sources  # noqa: F401

GIVEN = INPUTS | {"RiskScoring": {"Amount": 900}}
VALUES = {
    "RiskScoring": {"Var_Tier": "high", "Var_Message": "risk tier is high"},
    "agent-loop-multiply": {"Var_Product": 42},
    "agent-timer-start": {"Var_Report": "Hourly report assembled"},
    "agent-message-send-receive-pair": {"Var_OrderPacket": "ORDER-PACKET-001", "Var_ReceivedMessage": {}},
    "ScriptWritesVariableThenGatewayBranches": {"x": 42},
    "ScriptWritesVariableThenGatewayBranches-2": {"x": 42},
    "BpmnNestedSubProcessTests": {"sp1Op": ["999777 Input"] * 3},
}


@pytest.mark.parametrize(("name", "valid"), sources().items())
def test_valid_file_completes_or_waits_and_any_other_runs_or_says_why_not(try_, monkeypatch, name, valid):
    sent = []
    monkeypatch.setattr("maestro_queues.worker.http.send", lambda *arguments: sent.append(arguments))
    inputs = [f"--input={key}={json.dumps(value)}" for key, value in GIVEN.get(name, {}).items()]
    try:
        shown = try_(CORPUS / f"{name}.bpmn", "--stub", "--json", *inputs).json
    except MaestroError as refusal:
        assert not valid
        assert f"{name}.bpmn:" in str(refusal)
        return
    assert sent == []
    assert shown["status"] in ("completed", "waiting") or (not valid and shown["fault"]["kind"] != "stopped")
    assert (shown["status"] == "waiting") == bool(shown["waits"])
    assert VALUES.get(name, {}).items() <= shown["variables"].items()
