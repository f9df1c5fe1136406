import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from maestro_queues.intake.dispatches import list_dispatches
from maestro_queues.project import load_project
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.runtime.deployment import CannotDeploy, load_deployments
from maestro_queues.runtime.start import start_dispatcher
from maestro_queues.worker.schedules import fire_schedules, schedules_of

EXAMPLES = Path(__file__).parents[2] / "bpmn"
YEARLY = "0 0 1 1 *"


def schedules(folder, *, cron=None, cycle=None, holidays=()):
    diagram = (EXAMPLES / ("http-dispatcher" if cycle else "sql-dispatcher") / "dispatcher.bpmn").read_text()
    (folder / "dispatcher.bpmn").write_text(diagram.replace("R/PT15M", cycle or ""))
    (folder / "maestro.toml").write_text(f"""
        bindings = {{ every = "R/PT1H" }}
        [queues.orders]
        [dispatchers.load]
        diagram = "dispatcher.bpmn"
        source = "orders.csv"
        holidays = {list(holidays)}
        {f'schedule = "{cron}"' if cron else ""}
    """)
    return schedules_of(load_deployments(load_project(folder)))


def finish(database):
    """End the latest dispatch, as the worker that ran it would."""
    with database.write() as tx:
        latest = list_dispatches(tx)[0]
        cancel_instance(tx, latest.instance_id, "The test ends it.")
    return latest


def test_a_new_schedule_waits_for_its_time_and_downtime_is_made_up_once(database, tmp_path):
    yearly = schedules(tmp_path, cron=YEARLY)
    assert [fire_schedules(database, yearly) for _ in range(2)] == [0, 0]
    database.clock.advance(timedelta(days=1200))
    assert fire_schedules(database, yearly) == 1
    assert finish(database).trigger == "schedule"
    assert fire_schedules(database, yearly) == 0
    database.clock.advance(timedelta(days=366))
    assert fire_schedules(database, yearly) == 1


def test_of_several_workers_and_two_due_schedules_one_fires(database, tmp_path):
    both = schedules(tmp_path, cron=YEARLY, cycle="R/PT1H")
    together = threading.Barrier(4, timeout=60)

    def worker(number):
        together.wait()
        return fire_schedules(database, both if number % 2 else both[::-1])

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(worker, range(4))) == 0
        for _ in range(5):
            database.clock.advance(timedelta(days=366))
            assert sum(pool.map(worker, range(4))) == 1
            finish(database)


def test_a_firing_waits_for_a_dispatch_started_by_hand(database, tmp_path):
    (hourly,) = schedules(tmp_path, cycle="R/PT1H")
    fire_schedules(database, [hourly])
    with database.write() as tx:
        start_dispatcher(tx, hourly.deployment, trigger="hand")
    database.clock.advance(timedelta(hours=3, minutes=1))
    assert fire_schedules(database, [hourly]) == 0
    finish(database)
    assert fire_schedules(database, [hourly]) == 1
    assert finish(database).trigger == "timer"
    assert fire_schedules(database, [hourly]) == 0


def test_a_counted_cycle_stops(database, tmp_path):
    twice, fired = schedules(tmp_path, cycle="R2/PT1H"), []
    for _ in range(4):
        fired.append(fire_schedules(database, twice))
        if fired[-1]:
            finish(database)
        database.clock.advance(timedelta(hours=1))
    assert fired == [0, 1, 1, 0]


def test_a_changed_schedule_does_not_inherit_the_old_ones_time(database, tmp_path):
    fire_schedules(database, schedules(tmp_path, cron="* * * * *"))
    database.clock.advance(timedelta(minutes=5))
    changed = schedules(tmp_path, cron=YEARLY)
    assert [fire_schedules(database, changed) for _ in range(2)] == [0, 0]


def test_a_timer_may_come_from_a_binding(tmp_path):
    assert schedules(tmp_path, cycle="=bindings.every")[0].times.text == "R/PT1H"
    with pytest.raises(CannotDeploy, match=r"dispatcher\.bpmn:\d+: the start 'Every 15 minutes'"):
        schedules(tmp_path, cycle="=vars.unset")


def test_the_schedule_in_the_manual(tmp_path):
    (settings,) = re.findall(
        r"```toml\n(.*?)```", (EXAMPLES.parent / "docs/reference/schedules.md").read_text(), re.DOTALL
    )
    schedules(tmp_path)
    (tmp_path / "maestro.toml").write_text(settings)
    (weekdays,) = schedules_of(load_deployments(load_project(tmp_path)))
    saturday = datetime(2026, 7, 11, tzinfo=UTC)
    assert weekdays.times.next_due(saturday, None) == datetime(2026, 7, 13, 10, tzinfo=UTC)


def test_two_real_workers_run_a_schedule_without_overlap(database, database_url, tmp_path):
    schedules(tmp_path, cron="* * * * * *")
    (tmp_path / "orders.csv").write_text("reference\nA\nB\n")
    command = [sys.executable, "-m", "maestro_queues", "work", "--database", database_url]
    workers, ended = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)], []
    try:
        while len(ended) < 3:
            for worker in workers:
                with pytest.raises(subprocess.TimeoutExpired):
                    worker.wait(0.05)
            with database.read() as tx:
                ended = [dispatch for dispatch in reversed(list_dispatches(tx)) if dispatch.ended_at]
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert [(dispatch.added, dispatch.duplicates) for dispatch in ended[:3]] == [(2, 0), (0, 2), (0, 2)]
    for earlier, later in pairwise(ended):
        assert earlier.ended_at <= later.started_at + timedelta(milliseconds=50)
        assert earlier.started_at.replace(microsecond=0) < later.started_at.replace(microsecond=0)


def test_a_schedule_skips_holidays_and_makes_up_only_for_working_days(database, tmp_path):
    daily = schedules(tmp_path, cron="0 7 * * *", holidays=["DE", "2060-12-29"])

    def fired_on(day, hour):
        with database.read() as tx:
            database.clock.advance(datetime(2060, 12, day, hour, tzinfo=UTC) - tx.now)
        return fire_schedules(database, daily) and bool(finish(database))

    moments = [(24, 6), (24, 8), (25, 8), (27, 6), (27, 8), (29, 8), (30, 1), (30, 2)]
    assert [moment for moment in moments if fired_on(*moment)] == [(24, 8), (27, 8), (30, 1)]
