"""The validator and the engine, held to each other on performers with calls, inner events and compensation."""

import os
import random
from collections import Counter

import pytest

from maestro_queues.diagram.model import Behaviour
from maestro_queues.diagram.obstacles import problems
from maestro_queues.engine import load_program, workflow
from maestro_queues.lint.proof.prover import prove
from tests.engine.eventful import eventful_performer
from tests.engine.test_against_validator import random_run

SEEDS = range(int(os.environ.get("MAESTRO_SEEDS", "150")))


@pytest.fixture(scope="module")
def proofs():
    diagrams = (each for each in map(eventful_performer, SEEDS) if not problems(each))
    found = [(diagram, prove(diagram, max_states=1_000)) for diagram in diagrams]
    return [(diagram, proof) for diagram, proof in found if proof.complete]


def verdicts(diagram, proof):
    """A condition that may stay false is a warning to the validator, and a deadlock to the engine."""
    waits = (flaw for flaw in proof.flaws if diagram.nodes[flaw.element].behaviour is Behaviour.CATCH_EVENT)
    return {flaw.verdict for flaw in proof.flaws} | {"deadlock" for flaw in waits if flaw.verdict == "undecided"}


def test_every_run_ends_as_foreseen_and_most_flawed_performers_go_wrong(proofs, monkeypatch):
    monkeypatch.setattr(workflow, "STEP_LIMIT", 500)
    proved, flawed, confirmed = Counter(), 0, 0
    for diagram, proof in proofs:
        program, dice, foreseen = load_program(diagram), random.Random(diagram.name), verdicts(diagram, proof)
        seen = {random_run(program, dice) for _ in range(15)}
        # A value that comes back from a call is computed, so a loop on it is given the benefit of the doubt.
        assert seen <= {"once", None, *foreseen, *["endless"] * bool(foreseen or diagram.called)}, diagram.name
        if foreseen:
            flawed, confirmed = flawed + 1, confirmed + (seen != {"once"})
        else:
            proved.update({node.behaviour for node in diagram.nodes.values()} | {"call" for _ in diagram.called})
    kinds = (Behaviour.CATCH_EVENT, Behaviour.THROW_EVENT, Behaviour.CANCEL, Behaviour.COMPENSATE, "call")
    assert all(proved[kind] for kind in kinds)
    assert confirmed > 0.7 * flawed


def test_the_reduced_search_finds_what_the_full_one_does(proofs):
    for diagram, proof in proofs:
        if not proof.flaws and (full := prove(diagram, max_states=1_000, reduce=False)).complete:
            assert not full.flaws, diagram.name
