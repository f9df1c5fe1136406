"""Instances that release 0.1.0 saved. It wrote `first_format.json` from these diagrams, with `check` refusing."""

import json
from pathlib import Path

import pytest

from maestro_queues import success
from maestro_queues.engine import Call, Instance
from maestro_queues.engine.saved import SavedState
from tests.engine import diagrams as d
from tests.engine.driver import MemoryRun, program_of, returning

GATE = (
    d.gateway("exclusive", "gate", default="set_successful"),
    "gate > set_successful",
    d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
)
WAIT = d.catch("wait", d.timer("PT1H"))
BRANCH = (
    d.gateway("exclusive", "first", default="gate"),
    "first > gate",
    d.flow("first", "wait", '=vars.itemOutcome == "failure"'),
)
ROUNDS = d.each("=vars.lines", sequential=True)
DIAGRAMS = {
    "unread": d.process("start > check > wait > pay > gate", WAIT, *GATE),
    "on its branch": d.process("start > check > first", *BRANCH, "wait > pay > gate", WAIT, *GATE),
    "in a round": d.process(
        "start > lines > gate", d.subprocess("lines", "start_1 > check > wait > pay", WAIT, ROUNDS), *GATE
    ),
    "no refusal": d.process("start > wait > pay > gate", WAIT, d.node("serviceTask", "pay", ROUNDS), *GATE),
}
SAVED = json.loads(Path(__file__).with_name("first_format.json").read_text("utf-8"))


def continued(name):
    run = MemoryRun(DIAGRAMS[name], dict.fromkeys(("check", "pay"), returning(success())), {"lines": []}, reload=True)
    program = program_of(DIAGRAMS[name])
    run.instance, run.served = Instance.restore(program, SAVED[name] | {"diagram": program.diagram.digest}), []
    run.skip(3600)
    run.skip(3600)
    (mark,) = run.marks
    return [(call.element, call.occurrence) for call in run.requested(Call)], mark.outcome, mark.reason


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("unread", ([], "failed", "Blocked")),
        ("on its branch", ([("pay", "0")], "successful", "")),
        ("in a round", ([("check", "0.1/0"), ("pay", "0.1/0")], "failed", "Blocked")),
        ("no refusal", ([("pay", "0.0"), ("pay", "0.1")], "successful", "")),
    ],
)
def test_stored_refusal_stands_and_loops_keep_their_keys(name, ending):
    assert continued(name) == ending


def test_state_can_be_read_without_its_diagram():
    state = SavedState.parse(json.dumps(SAVED["unread"]))
    assert (state.trail.path, state.active, state.running_steps) == (["start", "check", "wait"], ["wait"], set())
    assert state.variables["failureReason"] == "Blocked"
