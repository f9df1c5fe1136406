"""Format 1 kept no record of steps. What it did store must keep an effect from being repeated."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from tests.store import test_formats
from tests.store.test_formats import upgraded

UNKNOWN = "The step ''first'' was interrupted when its worker stopped: outcome unknown. Check the target system."


@pytest.fixture
def opened(database_url, tmp_path, monkeypatch):
    """`opened(*statements)` changes the stored database before this release first sees it."""
    load, made = test_formats.load, []

    def open_after(*statements):
        def load_and_change(folder, url):
            load(folder, url)
            with closing(connect(url)) as connection:
                for statement in statements:
                    connection.execute(statement)
                connection.commit()

        monkeypatch.setattr(test_formats, "load", load_and_change)
        made.append(maestro := upgraded("0001", database_url, tmp_path, "once=True"))
        stored = {item.reference: item for item in maestro.items("work")}
        maestro.clock.advance(stored["new"].created_at + timedelta(days=2) - maestro.now)
        return maestro, stored

    yield open_after
    for maestro in made:
        maestro.workspace.close()


def connect(url):
    if url.startswith("sqlite"):
        return sqlite3.connect(url.removeprefix("sqlite:///"))
    import psycopg

    connection = psycopg.connect(url)
    connection.execute("SET search_path = public")
    return connection


def test_a_step_that_may_have_finished_before_the_upgrade_is_put_in_doubt(opened):
    maestro, stored = opened()
    calls = maestro.replace("first", returns={"carried": "afresh"})
    maestro.drain("work")
    assert {item.reference: item.in_doubt for item in maestro.items("work", state="in_doubt")} == {
        "postponed": "first",
        "retried": "first",
    }
    maestro.act(stored["postponed"], "resolve", done=True, result={"carried": "by hand"})
    maestro.act(stored["retried"], "resolve", done=False)
    maestro.drain("work")
    assert sorted(task.item.reference for task in calls) == ["new", "retried"]
    assert maestro.item(stored["retried"]).output["carried"] == "afresh"


def test_unknown_outcomes_and_abandoned_robots_become_doubts(opened):
    maestro, stored = opened(
        f"UPDATE items SET failure_reason = '{UNKNOWN}' WHERE reference = 'failed'",
        "UPDATE items SET status = 'abandoned', claim = NULL, abandon_at = NULL, ended_at = created_at "
        "WHERE reference = 'claimed'",
    )
    assert {name: item.in_doubt for name, item in stored.items() if item.in_doubt} == {"failed": "first"}
    [claimed] = maestro.items("outside", state="in_doubt")
    assert maestro.act(claimed, "resolve", done=True).status == "successful"


def test_an_automatic_retry_that_was_to_follow_an_unknown_outcome_repeats_nothing(opened):
    maestro, stored = opened(f"UPDATE items SET failure_reason = '{UNKNOWN}' WHERE status = 'retried'")
    calls = maestro.replace("first", returns={"carried": "afresh"})
    maestro.drain("work")
    assert "may have taken effect" in maestro.item(stored["retried"]).failure.reason
    assert [task.item.reference for task in calls] == ["new"]


def test_a_step_that_was_running_at_the_upgrade_is_in_doubt_when_its_item_is_abandoned(opened):
    maestro, stored = opened()
    assert maestro.act(stored["running"], "abandon").in_doubt == "per_item_action"
