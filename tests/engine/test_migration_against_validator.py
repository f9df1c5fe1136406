"""The proof from an instance's present state, checked against the engine on generated performers and random edits."""

import json
import os
import random
import re
from collections import Counter

import pytest

from maestro_queues.diagram.changes import Renaming
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine import Call, HumanTask, Instance, Mark, StepError, load_program, workflow
from maestro_queues.engine.counterparts import CannotMove, Counterparts
from maestro_queues.engine.migration import move_instance
from maestro_queues.engine.program import CannotRun
from maestro_queues.lint.proof.prover import prove
from maestro_queues.lint.proof.resuming import Resumptions
from tests.engine import diagrams as d
from tests.engine.driver import NOW
from tests.engine.elements import linked
from tests.engine.eventful import eventful_performer
from tests.engine.performers import refusing_performer, varied_performer
from tests.engine.test_against_validator import VALUES, verdict_of

SEEDS = range(int(os.environ.get("MAESTRO_SEEDS", "30")))
KINDS = (varied_performer, refusing_performer, lambda seed: eventful_performer(seed).source)
OWN_IDS = r"\b(?:step|sub|call|event|undo|on|net|fork|join|gate)_\d+"


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(workflow, "STEP_LIMIT", 500)
    monkeypatch.setattr("maestro_queues.lint.proof.prover.MAX_STATES", 300)


def edited(source, dice):
    """With one change of the kinds that can strand a token, or lose or double a mark."""
    diagram, text = parse_diagram(source, "old"), source.decode()
    nodes, flow = list(diagram.nodes.values()), dice.choice(list(diagram.flows.values()))
    node = dice.choice([each for each in nodes if each.is_activity])

    def beside(element, *parts):
        at = re.search(rf'\n<\w+ id="{element}"', text).start()
        return text[:at] + "".join(parts) + text[at:]

    def leading_to(target):
        return f'sourceRef="{flow.source}" targetRef="{target}"'

    name = dice.choice(("set_failed_99", "step_99"))
    step, ending = d.node("serviceTask", name), (d.node("endEvent", "end_99"), d.flow(name, "end_99"))
    match dice.randrange(6):
        case 0:
            timer = d.boundary("on_99", node.id, d.timer("PT1H"), interrupting=dice.random() < 0.5)
            return beside(node.id, timer, d.flow("on_99", name), step, *ending)
        case 1:
            return beside(flow.id, step, d.flow(name, flow.target)).replace(leading_to(flow.target), leading_to(name))
        case 2:
            return re.sub(r"set_(successful|failed)_(?=\d*[02468]\b)", "step_0", text)
        case 3:
            return text.replace("== true", "!= true", 1).replace('== "failure"', '== "defer"', 1)
        case 4:
            return text.replace('cancelActivity="true"', 'cancelActivity="false"', 1)
    return beside(node.id, d.flow(node.id, name), step, *ending)


def drive(instance, dice, marks, answers):
    """Answer in any order, and stop where no mark is open. Returns the marks so far."""
    instance.advance(NOW)
    while instance.status == "running" and marks < 2:
        requests = list(instance.requests.values())
        marking = [each for each in requests if isinstance(each, Mark)]
        if not marking and (answers := answers - 1) < 0:
            break
        request, code = dice.choice(marking or requests), dice.choice(("Bad", "Other"))
        marks += bool(marking)
        diagram = instance.program.diagram
        may_fail = isinstance(request, (Call, HumanTask)) and diagram.error_handler(request.element, code)
        if may_fail and dice.random() < 0.2:
            instance.fail(request.id, StepError(code=code, message="It broke"))
        else:
            refuses = "itemOutcome" in diagram.variables and isinstance(request, Call) and dice.random() < 0.4
            instance.complete(request.id, values(dice) | ({"itemOutcome": "failure"} if refuses else {}))
        instance.advance(NOW)
    return marks


def values(dice):
    return {name: dice.choice(choices) for name, choices in VALUES.items()}


def begun(program, dice):
    """Instances that have come some way, with how often each has marked."""
    for answers in (0, 1, 2, 4):
        instance = Instance.start(program, inputs=values(dice))
        if (marks := drive(instance, dice, 0, answers)) < 2 and instance.status == "running":
            yield json.loads(json.dumps(instance.snapshot())), marks


def program_of(source):
    return load_program(linked(source if isinstance(source, bytes) else source.encode(), "performer"))


def test_a_moved_instance_ends_only_in_ways_that_its_proof_foresaw():
    seen = Counter()
    for seed in SEEDS:
        dice, source = random.Random(seed), KINDS[seed % len(KINDS)](seed)
        try:
            old, new = program_of(source), program_of(edited(source, dice))
        except CannotRun:
            continue
        counterparts, resumptions = Counterparts(old, new, Renaming()), Resumptions(new.diagram)
        for snapshot, marks in begun(old, dice):
            try:
                moved = move_instance(counterparts, snapshot, NOW)
            except CannotMove:
                seen["refused"] += 1
                continue
            if not (proof := resumptions.prove(moved.situation, marked=bool(marks))).complete:
                continue
            foreseen = {flaw.verdict for flaw in proof.flaws}
            foreseen |= {"stalled", "deadlock"} if "undecided" in foreseen else set()
            # A refusal that nothing reads can go round a loop until the engine ends that, and fails the item.
            foreseen |= {"endless"} if foreseen or "itemOutcome" in new.diagram.variables else set()
            for _ in range(4):
                instance = Instance.restore(new, json.loads(json.dumps(moved.instance.snapshot())))
                total = drive(instance, dice, marks, 40)
                if instance.status != "running" or total > 1:
                    verdict = verdict_of(instance.fault, total)
                    assert verdict in {"once", *foreseen}, seed
                    seen[verdict, bool(proof.flaws)] += 1
    assert seen["once", False] > len(SEEDS) and seen["refused"] and seen["double", True] and seen["unmarked", True]


def test_every_instance_of_a_proved_performer_moves_when_all_is_renamed_and_goes_on_as_it_would_have():
    count = 0
    for seed in SEEDS:
        dice, source = random.Random(seed), KINDS[seed % len(KINDS)](seed)
        try:
            old, new = program_of(source), program_of(re.sub(OWN_IDS, r"\g<0>x", source.decode()))
        except CannotRun:
            continue
        if not (whole := prove(old.diagram, max_states=100)).complete or whole.flaws:
            continue
        rename = Renaming({each: re.sub(OWN_IDS, r"\g<0>x", each) for each in old.diagram.nodes})
        counterparts, resumptions = Counterparts(old, new, rename), Resumptions(new.diagram)
        for snapshot, marks in begun(old, dice):
            try:
                moved = move_instance(counterparts, snapshot, NOW)
            except CannotMove as why:
                assert "Move it once" in str(why), seed
                continue
            proof = resumptions.prove(moved.situation, marked=bool(marks))
            assert (proof.complete, proof.flaws, moved.armed, moved.dropped) == (True, (), [], []), seed
            stayed = Instance.restore(old, snapshot)
            for _ in range(8):
                ways = [(drive(each, random.Random(seed), marks, 1), asked(each)) for each in (stayed, moved.instance)]
                assert re.sub(OWN_IDS, r"\g<0>x", str(ways[0])) == str(ways[1]), seed
            count += 1
    assert count > len(SEEDS) / 3


def asked(instance):
    return instance.path, [(each.id, each.element, each.occurrence) for each in instance.requests.values()]
