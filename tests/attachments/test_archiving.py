"""The store may be slow, so retention copies files to the archive outside any transaction."""

import io
import threading

import pytest

from maestro_queues.operations.archive import CannotArchive
from maestro_queues.operations.retention import purge_all_expired
from maestro_queues.queues.attachments import attachments_of
from maestro_queues.runtime.attachment_store import StoredItemFiles
from maestro_queues.store.files import FolderFiles
from maestro_queues.store.transaction import Actor
from maestro_queues.worker.duties import Duties, housekeeping
from tests.runtime.projects import PATIENCE, kept_databases, kind, own_imports, project  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def maestro(project):
    made = project(settings='retention = "1d"\narchive = "archive"')
    made.replace("per_item_action", lambda task: None)
    for name in "ab":
        made.add("work", reference=name, attachments={"invoice.pdf": name.encode()})
    made.drain()
    made.clock.advance(made.workspace.queue("work").policy.retention * 2)
    return made


def archived(tmp_path):
    return sorted(path.read_bytes() for path in (tmp_path / "archive" / "attachments").iterdir())


def during_first_download(monkeypatch, action):
    real, pending = FolderFiles.open, [action]

    def opening(files, key):
        if pending:
            pending.pop()()
        return real(files, key)

    monkeypatch.setattr(FolderFiles, "open", opening)


def test_a_worker_starts_and_others_write_while_a_file_is_on_its_way(maestro, tmp_path, monkeypatch):
    began, go_on, waited = threading.Event(), threading.Event(), []
    during_first_download(monkeypatch, lambda: (began.set(), waited.append(go_on.wait(PATIENCE))))
    with Duties(housekeeping(maestro.workspace, Actor.local("worker"))):
        assert began.wait(PATIENCE)
        maestro.add("work", reference="c")
        assert len(maestro.items("work")) == 3
        go_on.set()
    assert (waited, archived(tmp_path)) == ([True], [b"a", b"b"])
    assert [item.reference for item in maestro.items("work")] == ["c"]


def test_an_item_that_gets_a_file_meanwhile_goes_only_with_that_file(maestro, tmp_path, monkeypatch):
    workspace, [item, _] = maestro.workspace, maestro.items("work")
    files = StoredItemFiles(workspace.attachments, item)
    during_first_download(monkeypatch, lambda: files.attach("late.txt", io.BytesIO(b"late")))

    def purge():
        queue = workspace.queue("work")
        return purge_all_expired(workspace.database, workspace.project, queue, store=workspace.attachments).items

    assert (purge(), maestro.items("work")) == (1, [item])
    assert (purge(), archived(tmp_path)) == (1, [b"a", b"b", b"late"])


def test_a_lost_file_keeps_only_its_own_item_until_that_is_erased(maestro, tmp_path, caplog):
    workspace, [item, _] = maestro.workspace, maestro.items("work")
    with workspace.database.read() as tx:
        [lost] = attachments_of(tx, [item.id])
    workspace.attachments.files.delete(lost.place)
    with pytest.raises(CannotArchive, match=f"cannot be archived: {item.id}. .* `items erase`"):
        purge_all_expired(workspace.database, workspace.project, workspace.queue("work"), store=workspace.attachments)

    def tidy():
        with Duties(housekeeping(workspace, Actor.local("worker"))):
            pass

    tidy()
    assert (maestro.items("work"), archived(tmp_path)) == ([item], [b"b"])
    assert f"cannot be archived: {item.id}." in caplog.text
    maestro.act(item, "erase")
    tidy()
    assert maestro.items("work") == []
