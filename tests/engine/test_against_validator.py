"""The validator and the engine, each checked against the other on generated performers."""

import os
import random
from collections import Counter

import pytest
from SpiffWorkflow import TaskState

from maestro_queues.diagram.model import Behaviour
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import (
    Call,
    HumanTask,
    Instance,
    MaestroWorkflow,
    Mark,
    StepError,
    load_program,
    restore_snapshot,
    take_snapshot,
    workflow,
)
from maestro_queues.engine.specs.watches import Arm
from maestro_queues.lint.proof.prover import prove
from tests.engine.driver import NOW
from tests.engine.performers import varied_performer

SEEDS = range(int(os.environ.get("MAESTRO_SEEDS", "250")))
VALUES = {"a": (True, False), "b": (True, False), "n": (0, 1, 2)}


@pytest.fixture(scope="module")
def proofs():
    diagrams = (parse_diagram(varied_performer(seed), f"seed {seed}") for seed in SEEDS)
    found = [(load_program(diagram), prove(diagram, max_states=1_500)) for diagram in diagrams]
    return [(program, proof) for program, proof in found if proof.complete]


@pytest.fixture(autouse=True)
def short_step_limit(monkeypatch):
    monkeypatch.setattr(workflow, "STEP_LIMIT", 500)


def verdict_of(fault, marks):
    if marks > 1:
        return "double"
    if fault and fault.kind != "error":
        return {"deadlock": "deadlock", "incident": "stalled", "step_limit": "endless"}[fault.kind]
    return "once" if marks else "unmarked"


def random_run(program, dice):
    """A host that answers in any order, and fails a task wherever a handler is drawn for it."""

    def values():
        return {name: dice.choice(choices) for name, choices in VALUES.items()}

    instance, marks = Instance.start(program, inputs=values()), 0
    for _ in range(60):
        instance.advance(NOW)
        if instance.status != "running" or marks > 1:
            return verdict_of(instance.fault, marks)
        if dice.random() < 0.2:
            instance = Instance.restore(program, instance.snapshot())
        requests = list(instance.requests.values())
        # A mark takes no time, so nothing else is answered while one is open.
        request = dice.choice([each for each in requests if isinstance(each, Mark)] or requests)
        marks += isinstance(request, Mark)
        code = dice.choice(("Bad", "Other"))
        may_fail = isinstance(request, (Call, HumanTask)) and program.diagram.error_handler(request.element, code)
        if may_fail and dice.random() < 0.25:
            instance.fail(request.id, StepError(code=code, message="It broke"))
        else:
            instance.complete(request.id, values())
    return None


def test_every_run_of_a_proved_performer_marks_once_and_any_other_ending_was_foreseen(proofs):
    seen = Counter()
    for program, proof in proofs:
        dice = random.Random(program.diagram.name)
        foreseen = {"once", None, *(flaw.verdict for flaw in proof.flaws)}
        for _ in range(12):
            verdict = random_run(program, dice)
            assert verdict in foreseen or (proof.flaws and verdict == "endless"), program.diagram.name
            seen[verdict, bool(proof.flaws)] += 1
    assert seen["once", False] > len(SEEDS)
    assert all(seen[verdict, True] for verdict in ("unmarked", "double", "deadlock"))


class Replay:
    """Takes a finding's steps on the engine, token by token.

    Values get in only as a real run's would: as inputs, or in the result of the last step that could write them.
    With `forced`, they are set just before the step that tests them.
    Where several tokens could take a step, each is tried.
    """

    def __init__(self, program, flaw, *, forced=False):
        self.program, self.flaw, self.forced = program, flaw, forced
        self.results = {-1: {}}
        writers = dict.fromkeys(VALUES, -1)
        for at, step in enumerate(flaw.run):
            node = program.diagram.nodes[step.element]
            if step.action in ("passes", "fires"):
                answers = node.is_bare and node.behaviour in (
                    Behaviour.HANDLER,
                    Behaviour.HUMAN,
                    Behaviour.AWAIT_MESSAGE,
                )
                writers |= dict.fromkeys(VALUES if answers else [row.var for row in node.outputs], at)
            for path, value in step.values.items():
                name = path.removeprefix("vars.")
                self.results.setdefault(writers[name], {})[name] = value

    def succeeds(self):
        inputs = {"a": False, "b": False, "n": 0} | self.results[-1]
        return self._from(MaestroWorkflow(self.program, inputs=inputs), 0, 0)

    def _from(self, run, at, marks):
        self._open_requests(run)
        saved, steps = take_snapshot(run), self.flaw.run
        for token_id in [token.id for token in run.live.values() if at < len(steps) and self._takes(token, steps[at])]:
            trial = restore_snapshot(self.program, saved)
            is_mark = isinstance(trial.live[token_id].request, Mark)
            self._take(trial.live[token_id], at)
            if set(steps[at].flows) <= trial.flows and self._from(trial, at + 1, marks + is_mark):
                return True
        # A run does not list the ends of subprocesses and rounds, and tells of an event that fired only once.
        for token_id in [token.id for token in run.live.values() if token.answer or "payload" in token.internal_data]:
            trial = restore_snapshot(self.program, saved)
            trial.live[token_id].run()
            if self._from(trial, at, marks):
                return True
        if at < len(steps):
            node = self.program.diagram.nodes[steps[at].element]
            is_told_only = steps[at].action in ("enters", "repeats", "completes") and not steps[at].flows
            return is_told_only and node.id in run.path and self._from(run, at + 1, marks)
        return self._ended_as_told(run, marks)

    def _open_requests(self, run):
        def only_asks(token):
            spec = token.task_spec
            if token.state != TaskState.READY or token.request or token.answer or "payload" in token.internal_data:
                return False
            if spec.watching or spec.repeated or spec.node.behaviour is Behaviour.EVENT_GATEWAY:
                return True
            return spec.asks and not (spec.skip or spec.node.loop or spec.node.behaviour is Behaviour.ASSIGN)

        while token := next(filter(only_asks, run.live.values()), None):
            token.run()

    def _takes(self, token, step):
        spec = token.task_spec
        if isinstance(spec, Arm):
            return spec.flow in step.flows
        if spec.bpmn_id != step.element or spec.watching != (step.action == "fires"):
            return False
        if step.action in ("enters", "prepares") and token.request:
            return False
        return bool(token.request) or token.state == TaskState.READY

    def _take(self, token, at):
        step = self.flaw.run[at]
        if self.forced:
            token.data.update({path.removeprefix("vars."): value for path, value in step.values.items()})
        result = {name: token.data[name] for name in VALUES} | self.results.get(at, {})
        if "payload" in token.internal_data:
            token.internal_data["payload"] = result
        if token.task_spec.skip and not token.request and step.action not in ("skips", "prepares"):
            token.run()
            if not token.request:
                return
        if step.action == "throws" and token.request:
            token.fail(StepError(code=step.code or "Other", message="It broke"))
        elif token.request:
            token.complete(None if isinstance(token.task_spec, Arm) else result)
        else:
            token.run()

    def _ended_as_told(self, run, marks):
        if self.flaw.verdict == "endless":
            return not run.completed
        if self.flaw.verdict != "double":
            run.advance(NOW)
        return (run.completed or marks > 1) and verdict_of(run.fault, marks) == self.flaw.verdict


def test_every_findings_run_can_be_taken_on_the_engine(proofs):
    flaws = [(program, flaw) for program, proof in proofs for flaw in proof.flaws]
    assert {flaw.verdict for _, flaw in flaws} >= {"unmarked", "double", "deadlock", "endless"}
    # The validator forgets whatever a step that was cut short, or a parallel iteration, might have written.
    # So a few of its runs need a value that nothing in them writes.
    loose = [(program, flaw) for program, flaw in flaws if not Replay(program, flaw).succeeds()]
    assert len(loose) < 0.03 * len(flaws)
    for program, flaw in loose:
        assert Replay(program, flaw, forced=True).succeeds(), (program.diagram.name, [step.text for step in flaw.run])
