"""A cancellation loses no message, and a change of letter case strands no instance."""

import pytest

from maestro_queues.runtime.cancel import abandon_item, cancel_instance, fail_instance
from maestro_queues.runtime.tables import instances
from tests.engine import diagrams as d
from tests.runtime.projects import perform, receive

AWAITING = d.process("start > paid > set_successful > end", d.catch("paid", receive("Paid", itemOutput="=result")))
STOPS = {
    "cancelled": lambda tx, row: cancel_instance(tx, row.id),
    "abandoned": lambda tx, row: abandon_item(tx, row.item_id),
    "given up": lambda tx, row: fail_instance(tx, row.id, row.epoch, "It cannot go on."),
}


def stop(maestro, item, how="cancelled"):
    with maestro.workspace.database.write() as tx:
        STOPS[how](tx, tx.execute(instances.select().where(instances.c.item_id == item.id)).one())


@pytest.mark.parametrize("how", STOPS)
def test_a_message_that_a_stopped_instance_had_not_read_is_kept_once(project, how):
    maestro = project(AWAITING)
    item = perform(maestro)
    assert maestro.send("Paid", {"n": 1}).outcome == "delivered"
    stop(maestro, item, how)
    assert [perform(maestro, reference=reference).output for reference in "BC"] == [{"n": 1}, None]


def test_it_goes_at_once_to_another_instance_that_waits(project):
    maestro = project(AWAITING)
    first, second = perform(maestro), perform(maestro, reference="B")
    maestro.send("Paid", {"n": 1})
    stop(maestro, first)
    maestro.drain()
    assert maestro.item(second).output == {"n": 1}


@pytest.mark.parametrize(("hours", "status"), [(2, "successful"), (4, "in_progress")])
def test_it_is_kept_for_the_projects_message_ttl(project, hours, status):
    maestro = project(AWAITING, top='message_ttl = "3h"')
    item = perform(maestro)
    maestro.send("Paid")
    stop(maestro, item)
    maestro.advance(hours=hours)
    assert perform(maestro, reference="B").status == status


def test_a_waiting_instance_finishes_after_its_queues_name_has_changed_case(project):
    item = perform(project(AWAITING))
    settings = '[queues.WORK]\nperformer = "performer.bpmn"\n'
    maestro = project(AWAITING, files={"maestro.toml": settings})
    maestro.send("Paid")
    assert maestro.drain() == 1
    assert (maestro.item(item).status, maestro.item(item).queue) == ("successful", "WORK")
