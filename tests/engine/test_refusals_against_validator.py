"""The validator and the engine agree on what a refusal does, on generated performers whose handlers refuse."""

import random
from collections import Counter

import pytest

from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import workflow
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.program import load_program
from maestro_queues.engine.requests import Call, HumanTask, Mark, StepError
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.prover import prove
from maestro_queues.lint.proof.repeats import find_repeats
from tests.engine.driver import NOW
from tests.engine.performers import refusing_performer
from tests.engine.test_against_validator import SEEDS, verdict_of

RESULTS = [{}, {"itemOutcome": "success"}, {"itemOutcome": "failure"}, {"itemOutcome": "defer"}]


class Run:
    """A host that answers in any order, and notes which handlers finished."""

    def __init__(self, program, dice):
        self.marks, self.finished, self.verdict = [], set(), None
        instance = Instance.start(program)
        for _ in range(60):
            instance.advance(NOW)
            if instance.status != "running" or len(self.marks) > 1:
                self.verdict = verdict_of(instance.fault, len(self.marks))
                return
            requests = list(instance.requests.values())
            request = dice.choice([each for each in requests if isinstance(each, Mark)] or requests)
            code = dice.choice(("Bad", "Other"))
            may_fail = isinstance(request, (Call, HumanTask)) and program.diagram.error_handler(request.element, code)
            if may_fail and dice.random() < 0.2:
                instance.fail(request.id, StepError(code=code, message="It broke"))
                continue
            result = dice.choices(RESULTS, (3, 3, 1, 1))[0] if isinstance(request, Call) else {}
            if isinstance(request, Mark):
                self.marks.append(request.outcome)
            elif isinstance(request, Call) and not program.is_refusal(request.element, result):
                self.finished.add(request.element)
            instance.complete(request.id, result)


@pytest.fixture(scope="module")
def cases():
    found = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "STEP_LIMIT", 200)
        for seed in SEEDS:
            diagram = parse_diagram(refusing_performer(seed), f"seed {seed}")
            proof = prove(diagram, max_states=300)
            if proof.complete and not proof.having("endless"):
                program, dice = load_program(diagram), random.Random(seed)
                found.append((diagram, proof, [Run(program, dice) for _ in range(2 if proof.flaws else 15)]))
    return found


def test_a_proved_performer_marks_once_whatever_its_handlers_refuse(cases):
    seen = Counter()
    for diagram, proof, runs in cases:
        foreseen = {"once", None, *(flaw.verdict for flaw in proof.flaws)}
        for run in runs:
            # The proof shows that a loop has a way out, and not that a run takes it.
            assert run.verdict in foreseen or run.verdict == "endless", diagram.name
            seen[run.verdict, bool(proof.flaws)] += 1
    assert seen["once", False] > len(SEEDS)
    assert seen["unmarked", True] and seen["double", True]


def test_a_step_that_finishes_in_a_postponed_run_was_foreseen(cases):
    seen = 0
    for diagram, proof, runs in cases:
        if not proof.flaws:
            steps = [node.id for node in diagram.handler_steps]
            foreseen = {each.step for each in find_repeats(Net(diagram), steps, always=(), retries=False)}
            repeated = {step for run in runs if run.marks == ["postponed"] for step in run.finished}
            assert repeated <= foreseen, diagram.name
            seen += len(repeated)
    assert seen > len(SEEDS) / 25
