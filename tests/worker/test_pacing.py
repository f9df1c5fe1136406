import threading
import time

import pytest

from maestro_queues.testing.maestro import Maestro
from maestro_queues.worker.pacing import Pacing
from tests.engine import diagrams as d

SETTINGS = '[queues.work]\nperformer = "work.bpmn"\nhandlers = "handlers.py"\n'
HANDLERS = 'from maestro_queues import handler\n\nperform = handler("per_item_action")(lambda task: None)\n'


@pytest.mark.parametrize(
    ("step", "commit", "expected"),
    [(0.00005, 0.001, 64), (0.05, 0.003, 5), (0.05, 0.02, 22), (60, 0.001, 1), (0.05, 0, 1)],
    ids=["quick handlers", "slow handlers", "a slow disk", "very slow handlers", "a coarse clock"],
)
def test_results_are_spread_over_commits_as_far_as_handlers_are_slow_beside_them(step, commit, expected):
    pacing = Pacing()
    assert pacing.results_per_commit(64) == 64
    for _ in range(100):
        pacing.step_took(step)
        pacing.commit_took(commit)
    assert pacing.results_per_commit(64) == expected


def test_the_slow_first_commits_are_soon_forgotten():
    pacing = Pacing()
    for _ in range(100):
        pacing.step_took(0.05)
    for seconds in (0.08, 0.04, 0.003):
        pacing.commit_took(seconds)
    assert pacing.results_per_commit(64) == 5


def test_a_commit_waits_less_the_more_slots_it_keeps_idle_and_never_long():
    pacing = Pacing()
    assert pacing.seconds_for_one_more(1) == 0.01
    pacing.commit_took(0.012)
    assert [pacing.seconds_for_one_more(results) for results in (1, 11)] == pytest.approx([0.006, 0.001])


@pytest.fixture
def maestro(tmp_path, database_url, monkeypatch):
    """Each of its commits would take every result."""
    monkeypatch.setattr(Pacing, "results_per_commit", lambda _, running: max(1, running))
    (tmp_path / "maestro.toml").write_text(SETTINGS)
    (tmp_path / "handlers.py").write_text(HANDLERS)
    (tmp_path / "work.bpmn").write_bytes(d.performer())
    with Maestro(tmp_path, database_url) as maestro:
        yield maestro


def test_steps_that_started_together_share_a_commit(maestro, monkeypatch):
    def perform(task):
        time.sleep(task.item.specific_data["pause"])
        task.log("Nearly done.")
        time.sleep(0.01)

    monkeypatch.setattr(Pacing, "seconds_for_one_more", lambda *_: 60)
    items = [maestro.add("work", {"pause": pause}, reference=str(pause)) for pause in (0.05, 0.1, 0.15)]
    maestro.replace("per_item_action", perform)
    maestro.drain(concurrency=3)
    assert len({maestro.item(item).ended_at for item in items}) == 1


def test_a_long_step_holds_up_no_commit_of_those_that_started_after_it(maestro, monkeypatch):
    over = threading.Event()

    def perform(task):
        if task.item.reference == "long":
            assert over.wait(30)
        elif task.item.reference == "last":
            over.set()
        elif task.item.reference == "second":
            monkeypatch.setattr(Pacing, "seconds_for_one_more", lambda *_: 60)

    items = [maestro.add("work", {}, reference=name) for name in ("long", "first", "second", "third", "last")]
    maestro.replace("per_item_action", perform)
    maestro.drain(concurrency=2)
    assert [(maestro.item(item).status, maestro.item(item).attempt) for item in items] == [("successful", 1)] * 5
