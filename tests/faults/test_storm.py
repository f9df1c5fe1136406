"""The short run of the harness, and runs that show it finding what has been broken on purpose."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Barrier

import pytest
from sqlalchemy import text

from maestro_queues.runtime.workspace import Workspace
from tests.faults import audit, effects, limits
from tests.faults.alerts import Receiver
from tests.faults.crew import LASTING, Crew
from tests.faults.failover import Pair
from tests.faults.launcher import until
from tests.faults.ledger import Ledger
from tests.faults.performers import ONLY, one_step_performer
from tests.faults.storm import (
    DECLARATIONS,
    FAILOVER,
    FULL_DISK,
    KILL,
    LIMITS,
    OPERATORS,
    RESTART,
    SIGNALS,
    add_planned,
    deadlocks,
    run_storm,
)
from tests.faults.workload import Plan, write_project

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
    "items that ran under exclusive_by",
    "starts that used up rate_limit",
    "items that used up max_running",
    "attachments",
    "alerts",
)


@pytest.mark.parametrize(
    ("kind", "seed", "kinds"),
    [("sqlite", 2, [*SIGNALS * 2, FULL_DISK]), ("postgresql", 3, [*SIGNALS, KILL, RESTART, FAILOVER, FAILOVER])],
    ids=["sqlite", "postgresql"],
)
def test_marks_are_true_and_no_effect_is_repeated_through_every_kind_of_fault(kind, seed, kinds, tmp_path, request):
    if kind == "postgresql":
        request.getfixturevalue("postgres_programs")
    report = run_storm(tmp_path, kind, items=420, faults=7, seed=seed, generated=0.8, lease=1.5, kinds=kinds)

    assert report.broken == {}
    assert sorted(report.faults.elements()) == sorted(kinds)
    assert report.memory[LASTING]
    assert [name for name in MUST_HAPPEN if not report.happened.get(name)] == []


@pytest.mark.parametrize("fencing", [False, True])
def test_a_worker_that_wakes_too_late_makes_a_second_mark_only_without_fencing(tmp_path, fencing):
    performer, url = one_step_performer(), f"sqlite:///{tmp_path / 'queues.db'}"
    stall = {"step": ONLY, "line": None, "does": "stall", "times": 1}
    payload = {"seconds": 0, "lines": [], "troubles": [stall], "abandoned_at": None, "has_invoice": False}
    plans = {"R0": Plan(performer.name, performer.steps, payload)}
    with ExitStack() as stack:
        write_project(tmp_path, 1, [performer], stack.enter_context(closing(Receiver())).url)
        workspace = stack.enter_context(Workspace.open(tmp_path, url, keep_stored_settings=False))
        add_planned(workspace, {performer.name: workspace.queue(performer.name)}, plans.items())
        ledger = stack.enter_context(closing(Ledger(tmp_path)))
        crew = stack.enter_context(closing(Crew(tmp_path, url, ledger, 1, size=2, fencing=fencing)))

        def history():
            with workspace.database.read() as tx:
                return set(tx.execute(text("SELECT kind FROM events")).scalars())

        [stalled] = until(lambda: ledger.effects)
        [victim] = [worker for worker in crew.workers if worker.pid == stalled.pid]
        # While this holds SQLite's lock, the victim is in no transaction. Frozen in one, it would block the other.
        with workspace.database.write():
            victim.send(signal.SIGSTOP)
            threads = list(Path(f"/proc/{victim.pid}/task").glob("*/status"))
            until(lambda: all("T (stopped)" in status.read_text() for status in threads))
        until(lambda: "failed" in history())
        (tmp_path / "go").touch()
        victim.send(signal.SIGCONT)
        until(lambda: history() & {"succeeded", "late_result"})
        with workspace.database.read() as tx:
            found, _ = audit.audit(tx, plans, ledger.effects, (), (), tmp_path / "attachments")

    assert found[audit.TWO_MARKS] == ([] if fencing else [stalled.item])


def test_where_declarations_and_limits_are_ignored_the_harness_finds_what_follows(tmp_path):
    sabotage = [DECLARATIONS, LIMITS]
    report = run_storm(tmp_path, "sqlite", items=60, faults=1, seed=1, lease=1, sabotage=sabotage, kinds=[KILL])
    assert {effects.REPEATED, effects.AFTER_REFUSAL, *limits.CHECKS} <= report.broken.keys()


def test_where_operators_guess_the_harness_finds_effects_repeated_or_missing(tmp_path_factory):
    settings = {"items": 60, "faults": 2, "lease": 1, "slowness": 0.05, "sabotage": [OPERATORS], "kinds": [KILL]}
    reports = (run_storm(tmp_path_factory.mktemp("storm"), "sqlite", seed=seed, **settings) for seed in range(8))
    assert any({effects.REPEATED, effects.MISSING} & report.broken.keys() for report in reports)


def test_the_old_primary_becomes_the_standby_however_much_it_has_logged(postgres_programs):
    with Pair() as pair:
        for number in range(4):
            pair.primary.administer(f"CREATE TABLE t{number} AS SELECT pg_switch_wal()")
        pair.fail_over("immediate", lambda: None)
        assert pair.standby.administer("SELECT FROM t3 WHERE pg_is_in_recovery()").rowcount == 1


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
