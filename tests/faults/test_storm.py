"""The short run of the harness, and runs that show it finding what has been broken on purpose."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from tests.faults import audit, effects
from tests.faults.storm import DECLARATIONS, FENCING, FREEZE, KILL, OPERATORS, deadlocks, run_storm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The harness limits and signals as Linux does.")

MUST_HAPPEN = (
    "refusals",
    "postponements",
    "recoveries",
    "steps interrupted",
    "attempts in doubt",
    "attempts stopped at a finished step",
    "abandoned or cancelled",
    "resolved as done",
    "retries with --resume",
    "retries with --repeat",
)


@pytest.mark.parametrize(("kind", "seed"), [("sqlite", 2), ("postgresql", 3)])
def test_marks_are_true_and_no_effect_is_repeated_through_every_kind_of_fault(kind, seed, tmp_path, request):
    if kind == "postgresql":
        request.getfixturevalue("postgres_programs")
    report = run_storm(tmp_path, kind, items=420, faults=7, seed=seed, lease=1.5)

    assert report.broken == {}
    assert (report.faults.total(), len(report.faults)) == (7, 4)
    assert [name for name in MUST_HAPPEN if not report.happened.get(name)] == []


def test_without_fencing_the_harness_finds_marks_or_steps_made_twice(tmp_path_factory, postgres_programs):
    # A worker frozen inside a transaction loses that, and so does no harm. Slow handlers keep it mostly outside.
    settings = {"items": 48, "faults": 2, "lease": 1, "slowness": 0.15, "sabotage": FENCING, "kinds": [FREEZE]}
    reports = (run_storm(tmp_path_factory.mktemp("storm"), "postgresql", seed=seed, **settings) for seed in range(8))
    # Which of these a stale worker gets through depends on where it froze.
    twice = {audit.TWO_MARKS, effects.REPEATED, effects.RERUN}
    assert any(twice & report.broken.keys() for report in reports)


def test_where_declarations_are_ignored_the_harness_finds_repeats_and_steps_after_refusals(tmp_path):
    report = run_storm(tmp_path, "sqlite", items=60, faults=1, seed=1, lease=1, sabotage=DECLARATIONS, kinds=[KILL])
    assert {effects.REPEATED, effects.AFTER_REFUSAL} <= report.broken.keys()


def test_where_operators_guess_the_harness_finds_effects_repeated_or_missing(tmp_path_factory):
    settings = {"items": 60, "faults": 2, "lease": 1, "slowness": 0.05, "sabotage": OPERATORS, "kinds": [KILL]}
    reports = (run_storm(tmp_path_factory.mktemp("storm"), "sqlite", seed=seed, **settings) for seed in range(8))
    assert any({effects.REPEATED, effects.MISSING} & report.broken.keys() for report in reports)


def test_a_deadlock_is_counted(cluster):
    import psycopg

    before, both = len(deadlocks(cluster)), Barrier(2)

    def lock(first, second):
        with suppress(psycopg.errors.DeadlockDetected), psycopg.connect(cluster.url()) as connection:
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [first])
            both.wait(30)
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [second])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lock, (1, 2), (2, 1)))
    assert len(deadlocks(cluster)) == before + 1
