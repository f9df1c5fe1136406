"""Limits, in the fixture and in a trial."""

import json
from datetime import timedelta

from maestro_queues import defer


def test_the_fixture_moves_the_clock_instead_of_waiting(project):
    maestro = project(settings='rate_limit = "2/1h"\nhours = "Tue 08:00-18:00"')
    maestro.replace("per_item_action", lambda task: defer("next working day") if task.item.reference == "C" else None)
    maestro.advance_to_working_day("work")
    items = [maestro.add("work", reference=each) for each in "ABC"]
    assert maestro.drain() == 2 and maestro.next("work") == items[2:]
    maestro.advance(minutes=61)
    assert maestro.drain() == 1
    week_later = items[0].created_at.replace(second=0, microsecond=0) + timedelta(days=7)
    assert maestro.item(items[2]).postpone_until == week_later


def test_a_trial_runs_whatever_the_hour_and_the_deadline(cli, project):
    root = project(settings='hours = "Sun 03:00-03:01"\nafter_deadline = "fail"').workspace.project.root
    item = json.dumps({"reference": "A", "deadline": "2020-01-01", "specific_data": {}})
    done = cli("try", root / "performer.bpmn", "--item", item, "--stub", "--json")
    assert json.loads(done.stdout)["item"]["status"] == "successful"
