"""Handlers and dispatchers attach files."""

import hashlib
import io
import os
import sys
import threading
import unicodedata
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest

from maestro_queues import success
from maestro_queues.attachable import LARGEST_FILE
from maestro_queues.errors import Invalid
from maestro_queues.intake.moving import move_files
from maestro_queues.runtime import attachment_store
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.testing import Maestro
from maestro_queues.worker.worker import Worker
from tests.attachments.project import write_project
from tests.engine import diagrams as d


@pytest.fixture
def maestro(tmp_path):
    with Maestro(write_project(tmp_path), f"sqlite:///{tmp_path / 'q.db'}") as opened:
        yield opened


def test_a_failed_step_keeps_its_file_and_the_retry_reads_it(tmp_path, database_url):
    with Maestro(write_project(tmp_path), database_url) as maestro:
        item = maestro.add("work", {"case": "flaky"}, reference="a")
        maestro.drain()
        assert [each.output for each in maestro.items("work", "successful")] == [{"seen": "attempt 1"}]
        assert maestro.attachments(item)["screen.png"].read_bytes() == b"attempt 2"
    assert not (tmp_path / ".maestro" / "attachments").exists()


@pytest.mark.parametrize("commits", [False, True], ids=["refused", "unconfirmed"])
def test_a_step_that_attaches_during_an_outage_does_not_fail_and_run_again(maestro, monkeypatch, commits):
    database, paid, troubled = maestro.workspace.database, [], []
    monkeypatch.setattr(attachment_store, "_OUTAGE_PAUSE_SECONDS", 0)

    @contextmanager
    def every_second_fails(transaction, *arguments, **options):
        if fails := threading.current_thread() in paid:
            troubled.append(fails := len(troubled) % 2 == 0)
        if commits or not fails:
            with transaction(*arguments, **options) as tx:
                yield tx
        if fails:
            raise DatabaseUnavailable("The server has gone.")

    def pay(task):
        paid.append(threading.current_thread())
        task.attach("receipt.txt", b"paid")
        return success({"read": task.attachments["receipt.txt"].read_text()})

    item = maestro.add("work", reference="a")
    for name in ("read", "write"):
        monkeypatch.setattr(database, name, partial(every_second_fails, getattr(database, name)))
    maestro.replace("post", pay)
    maestro.drain()
    assert (len(paid), maestro.item(item).output, troubled) == (1, {"read": "paid"}, [True, False] * 4)


def test_what_a_crash_leaves_of_an_upload_is_swept(maestro, monkeypatch):
    store, queue = maestro.workspace.attachments, maestro.workspace.queue("work")
    with monkeypatch.context() as crash, pytest.raises(SystemExit):
        crash.setattr(os, "fsync", sys.exit)
        crash.setattr(Path, "unlink", lambda *_, **__: None)
        store.upload(queue, "passport.png", io.BytesIO(b"private"))
    # The same content arrives whole, and stays.
    maestro.add("work", reference="a", attachments={"passport.png": b"private"})
    folder = store.files._root / queue.key
    assert len(list(folder.iterdir())) == 2
    maestro.clock.advance(timedelta(days=2))
    store.sweep_all()
    assert [path.name for path in folder.iterdir()] == [hashlib.sha256(b"private").hexdigest()]


def test_an_isolated_handler_reads_attaches_and_is_told_of_a_refusal(tmp_path):
    with Maestro(write_project(tmp_path, isolated=True), f"sqlite:///{tmp_path / 'q.db'}") as maestro:
        maestro.add("work", {"case": "flaky"}, reference="a")
        maestro.add("work", {"case": "bad name"}, reference="b")
        maestro.drain()
        assert [each.output for each in maestro.items("work", "successful")] == [{"seen": "attempt 1"}]
        assert "has no folder" in maestro.items("work", "failed")[0].failure.reason


def test_a_string_and_a_file_over_the_limit_are_refused_and_add_nothing(maestro, tmp_path):
    with pytest.raises(Invalid, match=r"text\.encode"):
        maestro.add("work", reference="a", attachments={"a.txt": "a.txt"})
    with pytest.raises(Invalid, match="'rb'"):
        maestro.add("work", reference="a", attachments={"a.txt": io.StringIO("a")})
    with (large := tmp_path / "large").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(Invalid, match="larger than 100 MB"):
        maestro.add("work", reference="a", attachments={"large": large})
    assert maestro.items("work") == []


def test_a_dispatcher_attaches_what_a_column_names_and_only_from_beneath_its_folder(tmp_path, database_url):
    inbox = write_project(tmp_path) / "inbox"
    (inbox / "pdf").mkdir()
    (inbox / "pdf" / "a.pdf").write_text("A")
    (inbox / unicodedata.normalize("NFD", "ação.pdf")).write_text("B")
    (inbox / ".env").write_text("hidden")
    (inbox / "link.pdf").symlink_to(tmp_path / "handlers.py")
    good = {"plain": "pdf/a.pdf", "windows": " pdf\\a.pdf ", "accent": "ação.pdf", "none": ""}
    bad = ["../handlers.py", str(tmp_path / "handlers.py"), "link.pdf", ".env", "gone.pdf", "pdf"]
    rows = [*good.items(), *enumerate(bad)]
    (inbox / "rows.csv").write_text("reference,pdf\n" + "".join(f"{a},{b}\n" for a, b in rows), encoding="utf-8")
    with Maestro(tmp_path, database_url) as maestro:
        report = maestro.dispatch("load").report
        reasons = [each.reason for each in report.rejected]
        assert reasons == [
            *["PDF: the file is not beneath the source's own folder."] * 3,
            "PDF: a hidden file or maestro.toml is never attached.",
            *["PDF: there is no such file beneath the source's own folder."] * 2,
        ]
        (inbox / "pdf" / "a.pdf").unlink()
        maestro.workspace.attachments.sweep_all()
        maestro.drain()
        assert {each.reference: each.output for each in maestro.items("work", "successful")} == {
            "plain": {"a.pdf": "A"},
            "windows": {"a.pdf": "A"},
            "accent": {"ação.pdf": "B"},
            "none": {},
        }


def test_a_source_without_the_column_adds_nothing(maestro, tmp_path):
    (tmp_path / "inbox" / "rows.csv").write_text("reference,file\n1,a.pdf\n")
    assert "`attach` names 'PDF'" in maestro.dispatch("load").error
    assert maestro.items("work") == []


def test_a_row_that_names_a_file_and_is_not_from_the_source_is_rejected(tmp_path):
    (write_project(tmp_path) / "load.bpmn").write_bytes(d.process("start > bulk_add > end"))
    settings = tmp_path / "maestro.toml"
    settings.write_text(settings.read_text().replace('source = "inbox/rows.csv"', ""))
    with Maestro(tmp_path, f"sqlite:///{tmp_path / 'q.db'}") as maestro:
        rows = [{"reference": "a", "pdf": "a.pdf"}, {"reference": "b"}]
        [rejected] = maestro.dispatch("load", {"sourceItems": rows}).report.rejected
        assert "none was read for it" in rejected.reason
        assert [each.reference for each in maestro.items("work")] == ["b"]


def test_move_to_takes_attached_files_along_unless_changed_or_of_a_rejected_row(tmp_path, database_url, monkeypatch):
    inbox, done, settings = write_project(tmp_path) / "inbox", tmp_path / "done", tmp_path / "maestro.toml"
    settings.write_text(settings.read_text() + 'move_to = "done"\n')
    names = ["pdf/a.pdf", "taken.pdf", "changed.pdf", "rejected.pdf"]
    for path in (*(inbox / name for name in [*names, "unnamed.pdf"]), done / "taken.pdf"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(path))
    (inbox / "rows.csv").write_text("reference,pdf\n" + "".join(f"{name[0]},{name}\n" for name in names))
    with Maestro(tmp_path, database_url) as maestro:
        maestro.add("work", {"pdf": "other.pdf"}, reference="r")
        monkeypatch.setattr("maestro_queues.worker.worker.move_files", lambda *_: 0)
        Worker(maestro.workspace, maestro.deployments).run(drain=True, dispatch={"load": {}})
        (inbox / "changed.pdf").write_text("The next scan")
        assert move_files(maestro.workspace.database, tmp_path, ["load"]) == 1
    assert sorted(path.name for path in inbox.rglob("*.*")) == ["changed.pdf", "rejected.pdf", "unnamed.pdf"]
    moved = sorted(path.relative_to(done).as_posix() for path in done.rglob("*.*"))
    assert moved == ["pdf/a.pdf", "rows.csv", "taken.1.pdf", "taken.pdf"]
