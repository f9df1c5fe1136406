import gzip
import json
import os

import pytest
from sqlalchemy import func, select

from maestro_queues.access.principal import MASKED
from maestro_queues.operations import retention
from maestro_queues.operations.actions import Delete, Retry
from maestro_queues.operations.archive import CannotArchive
from maestro_queues.operations.comments import add_comment
from maestro_queues.operations.retention import count_expired, purge_all_expired, purge_expired
from maestro_queues.operations.sample_first import advance_sample_retries, cancel_sample_retry, start_sample_retry
from maestro_queues.project.folder import Project
from maestro_queues.project.settings import Settings
from maestro_queues.queues.references import DuplicateReference
from tests.engine import diagrams as d
from tests.queues.desk import BUSINESS, PROJECT
from tests.schema import whole_schema


def project_of(root, **settings):
    return Project(root=root, settings=Settings.model_validate({"project": PROJECT, "queues": {"invoices": settings}}))


def purge(queue, root, **settings):
    return purge_all_expired(queue.database, project_of(root, retention="30d", **settings), queue.queue).items


def archived(folder, kind="items"):
    return [
        json.loads(line)
        for path in sorted(folder.rglob(f"{kind}-*.gz"))
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]


def test_only_old_finished_chains_go_and_their_references_stay_held(desk, tmp_path):
    other, queue = desk("other"), desk(retention="30d")
    other.failed("kept")
    queue.add("paid")
    queue.finish()
    queue.act(queue.failed("old chain"), Retry())
    queue.finish(BUSINESS)
    recent, first = queue.failed("recent chain"), queue.failed("open chain")
    queue.add("waiting", postpone_until=queue.later(days=90))
    queue.skip(days=31)
    queue.act(recent, Retry())
    queue.finish()
    queue.act(first, Retry())
    queue.act(first, Delete())

    assert queue.ask(count_expired, queue.queue) == {"failed": 1, "retried": 1, "successful": 1}
    assert purge(queue, tmp_path) == 3
    assert queue.find() == ["recent chain", "open chain", "waiting", "recent chain", "open chain"]
    assert other.find() == ["kept"] and not other.do(purge_expired, project_of(tmp_path), other.queue).items
    with pytest.raises(DuplicateReference):
        queue.add("paid")


def test_a_pass_is_bounded(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "CHAINS_AT_ONCE", 2)
    queue = desk(retention="30d")
    queue.many(5, fail=True)
    queue.skip(days=31)
    purged = queue.do(purge_expired, project_of(tmp_path, retention="30d"), queue.queue)
    assert (purged.items, purged.more, queue.find()) == (2, True, ["R2", "R3", "R4"])
    assert purge(queue, tmp_path) == 3


def test_nothing_goes_unless_the_archive_is_on_disk(desk, tmp_path, monkeypatch):
    queue = desk(retention="30d")
    queue.failed("a")
    queue.skip(days=31)
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(CannotArchive):
        purge(queue, tmp_path, archive="taken")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(CannotArchive, match="No space"):
        patch.setattr(os, "fsync", full)
        purge(queue, tmp_path, archive="archive")
    assert queue.find() == ["a"] and not list((tmp_path / "archive").rglob("*.*"))


def test_a_checkout_with_other_settings_removes_nothing(desk, tmp_path):
    queue = desk(retention="30d")
    queue.failed("a")
    queue.skip(days=31)
    for stale in (project_of(tmp_path), Project(root=tmp_path, settings=Settings())):
        assert not queue.do(purge_expired, stale, queue.queue).items


def test_items_stay_while_a_sample_first_retry_holds_them(desk, tmp_path):
    queue = desk(retention="30d")
    queue.many(3, fail=True)
    run = start_sample_retry(queue.database, queue.queue, queue.filter(), reader=MASKED, sample=1)
    queue.finish()
    queue.skip(days=31)
    assert purge(queue, tmp_path) == 0
    queue.do(cancel_sample_retry, run.id)
    advance_sample_retries(queue.database)
    assert purge(queue, tmp_path) == 4


def test_a_worker_archives_everything_that_it_removes(project, tmp_path):
    maestro = project(
        settings='retention = "30d"\narchive = "old/work"\nsensitive = ["iban"]',
        dispatcher=d.process("start > bulk_add > end"),
    )
    maestro.replace("per_item_action", lambda task: task.log("Posted"))
    maestro.dispatch("load", {"sourceItems": [{"reference": "a", "iban": "PT50"}, {"no": "reference"}]})
    maestro.drain()
    [item], database = maestro.items("work"), maestro.workspace.database
    with database.write() as tx:
        add_comment(tx, item.id, "Fine")
    maestro.advance(days=31)
    maestro.drain()

    [record], [dispatch] = archived(tmp_path / "old"), archived(tmp_path / "old", "dispatches")
    assert (record["specific_data"], record["comments"][0]["text"]) == ({"iban": "PT50"}, "Fine")
    assert (
        "Posted" in [event["message"] for event in record["events"]]
        and "set_successful" in record["instances"][0]["path"]
    )
    assert (dispatch["added"], len(dispatch["rejected"]), len(dispatch["instances"])) == (1, 1, 1) and dispatch[
        "events"
    ]
    with database.read() as tx:
        left = {
            table.name
            for table in whole_schema().sorted_tables
            if tx.execute(select(func.count()).select_from(table)).scalar()
        }
    assert left == {"queues", "held_references", "deployments", "diagrams", "shared_texts", "removed_totals"}


def test_an_item_stays_while_its_instance_goes_on_after_the_mark(project):
    excuse = d.tag("documentation", "lint-ignore missing-mark: nothing fails here")
    performer = d.process(excuse, "start > set_successful > review > end", d.node("userTask", "review"))
    maestro = project(performer, 'retention = "30d"')
    item = maestro.add("work", reference="a")
    maestro.drain()
    maestro.advance(days=31)
    maestro.complete(item)
    maestro.drain()
    assert [each.status for each in maestro.items("work")] == ["successful"]
    maestro.drain()
    assert maestro.items("work") == []


def test_an_item_stays_until_the_instance_that_awaits_it_has_read_it(project):
    add = d.typed("Orchestrator.CreateAndWaitForQueueItem", inputs={"ItemData": {"reference": "a"}})
    maestro = project(
        settings='retention = "30d"', dispatcher=d.process("start > add > end", d.node("serviceTask", "add", add))
    )
    maestro.replace("per_item_action")
    dispatch = maestro.dispatch("load")
    maestro.drain("work")
    maestro.advance(days=31)
    maestro.drain("work")
    assert len(maestro.items("work")) == 1
    maestro.drain()
    assert maestro.instance(dispatch).status == "completed"
    maestro.drain()
    assert maestro.items("work") == []
