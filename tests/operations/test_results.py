"""Every row of a dispatch is accounted for, and what was rejected can be mended and sent again."""

import csv
import io
import json
import os
import shutil
import subprocess
import threading
from datetime import date

import openpyxl
import pytest

from maestro_queues.access.roles import Role
from maestro_queues.errors import NotFound
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.adding import UploadFile
from maestro_queues.operations.commands.dispatching import ExportDispatch, ExportRejects, GetDispatch
from maestro_queues.operations.commands.items import ExportItems, ListItems
from maestro_queues.operations.commands.logs import ExportLogs
from maestro_queues.operations.retention import purge_all_expired
from maestro_queues.queues.mark import succeed
from maestro_queues.runtime import dispatch_endings
from maestro_queues.runtime.admission import claim_next
from tests.engine import diagrams as d
from tests.intake.samples import write_xlsx
from tests.runtime.projects import sqlite_only

PLAIN = d.process("start > fetch_source > bulk_add > end")
PERFORMER = d.performer()
HANDLERS = """
    @handler("per_item_action", idempotent=True)
    def pay(task):
        if task.item.reference == "NO":
            return failure(f"No account {task.item.specific_data.get('iban')}")
        return success({"receipt": f"={task.item.reference}", "source": task.item.source})
"""
SCHEMA = {"s.json": json.dumps({"type": "object", "properties": {"amount": {"type": "number"}}})}
DAY = "reference,amount,note\nA,1,+55 81 90\nNO,2,\nB,lots,=1+1\nA,1,+55 81 90\nTotal,4,\n"


def run(maestro, command, role=Role.ADMIN, **values):
    return command.parse(values).run(Caller.local(maestro.workspace, role))


def upload(maestro, content, **options):
    content = content if isinstance(content, bytes) else content.encode()
    return run(maestro, UploadFile, queue="work", file=io.BytesIO(content), name="day", **options)


def download(maestro, command, role=Role.ADMIN, **values):
    return b"".join(run(maestro, command, role, **values).pieces)


def sheet(content):
    return [[cell.value for cell in row] for row in openpyxl.load_workbook(io.BytesIO(content)).active]


def statuses(maestro, dispatch):
    return [(row["reference"], row["status"]) for row in maestro.results(dispatch)]


@pytest.fixture
def finishes(monkeypatch):
    heard, finish = [], dispatch_endings.finish_dispatches

    def finishing(*arguments):
        heard.extend(finished := finish(*arguments))
        return finished

    monkeypatch.setattr(dispatch_endings, "finish_dispatches", finishing)
    return heard


def test_every_row_comes_back_with_what_became_of_it(project, finishes):
    files = SCHEMA | {"day.csv": DAY}
    maestro = project(
        PERFORMER, 'schema = "s.json"', handlers=HANDLERS, dispatcher=PLAIN, feeding='source = "day.csv"', files=files
    )
    first = maestro.dispatch("load")
    assert (first.unfinished, first.finished_at, finishes) == (2, None, [])
    maestro.drain()
    assert finishes == [first.id]
    source = json.dumps({"dispatch": first.id, "file": "day.csv", "row": 2}, separators=(",", ":"))
    assert sheet(download(maestro, ExportDispatch, dispatch_id=first.id)) == [
        ["reference", "amount", "note", "status", "reason", "attempts", "receipt", "source"],
        ["A", "1", "+55 81 90", "successful", None, 1, "=A", source],
        ["NO", "2", None, "failed", "No account None", 1, None, None],
        ["B", "lots", "=1+1", "rejected", "amount: 'lots' is not a number.", None, None, None],
        ["A", "1", "+55 81 90", "duplicate", "the reference 'A' is already in the queue.", None, None, None],
        ["Total", "4", None, "ignored", "left out as a total.", None, None, None],
    ]
    second = maestro.dispatch("load")
    assert second.finished_at is not None
    assert [status for _, status in statuses(maestro, second)][:3] == ["duplicate", "duplicate", "rejected"]
    assert run(maestro, ListItems, queue="work", dispatch=second.id).items == []

    maestro.act(maestro.items("work", "failed", dispatch=first.id)[0], "retry")
    shown = run(maestro, GetDispatch, dispatch_id=first.id)
    assert (shown.finished, shown.items["new"], shown.items["failed"]) == (False, 1, 0)
    maestro.drain()
    assert (finishes, maestro.results(first)[1]["attempts"]) == ([first.id, second.id, first.id], 2)


@pytest.mark.parametrize("kind", ["postgresql"])
def test_two_transactions_that_end_the_last_items_finish_it_once(project, finishes):
    maestro = project()
    dispatch_id, queue = upload(maestro, "reference\nA\nB\n").dispatch_id, maestro.workspace.queue("work")
    database, together = maestro.workspace.database, threading.Barrier(2)
    with database.write() as tx:
        claims = [claim_next(tx, queue), claim_next(tx, queue)]

    def mark(claim):
        with database.write() as tx:
            succeed(tx, queue, claim)
            tx.flush()
            together.wait(30)

    threads = [threading.Thread(target=mark, args=[claim]) for claim in claims]
    [each.start() for each in threads], [each.join() for each in threads]
    assert finishes == [dispatch_id]


@sqlite_only
def test_a_drain_asks_whether_its_dispatch_is_finished_only_at_the_end(project, monkeypatch):
    maestro, asked, finish = project(PERFORMER, handlers=HANDLERS), [], dispatch_endings.finish_dispatches
    upload(maestro, "reference\n" + "".join(f"R{number}\n" for number in range(20)))
    monkeypatch.setattr(
        dispatch_endings, "finish_dispatches", lambda tx, ids, more: asked.extend(ids) or finish(tx, ids, more)
    )
    maestro.drain()
    assert len(asked) == 1 and maestro.dispatches()[0].finished


def test_retention_keeps_a_dispatch_until_it_is_finished_and_its_rows_keep_their_status(project):
    files = {"day.csv": "reference,postpone\nA,\nB,2999-01-01\n"}
    maestro = project(
        PERFORMER, 'retention = "1d"', handlers=HANDLERS, dispatcher=PLAIN, feeding='source = "day.csv"', files=files
    )
    first, second = maestro.dispatch("load"), maestro.dispatch("load")
    maestro.drain()
    workspace = maestro.workspace

    def purge():
        maestro.advance(days=2)
        purge_all_expired(workspace.database, workspace.project, workspace.queue("work"))
        with workspace.database.read() as tx:
            return tx.connection.exec_driver_sql("SELECT count(*) FROM source_rows").scalar()

    assert purge() == 2
    assert statuses(maestro, first) == [("A", "successful"), ("B", "new")]
    with pytest.raises(NotFound):
        maestro.results(second)
    maestro.act(maestro.items("work")[0], "delete")
    assert (purge(), maestro.dispatches()) == (0, [])


@sqlite_only
def test_the_rows_of_a_group_share_its_status(project):
    maestro = project(PERFORMER, 'group_by = "reference"', handlers=HANDLERS)
    upload(maestro, "reference,n\nA,1\nNO,2\nA,3\n")
    maestro.drain()
    assert statuses(maestro, maestro.dispatches()[0]) == [("A", "successful"), ("NO", "failed"), ("A", "successful")]


@sqlite_only
@pytest.mark.parametrize(("column", "shown"), [("invoice", "I1"), ("iban", "•••")])
def test_a_masked_rejected_row_still_names_its_group_unless_that_is_sensitive(project, column, shown):
    maestro = project(PERFORMER, f'group_by = "{column}"\nsensitive = ["iban"]', handlers=HANDLERS)
    dispatch_id = upload(maestro, f"{column},priority\nI1,soon\nI1,low\n").dispatch_id
    rows = sheet(download(maestro, ExportDispatch, dispatch_id=dispatch_id, format="xlsx"))
    assert [row[:3] for row in rows[1:]] == [[shown, "•••", "rejected"]] * 2


@sqlite_only
def test_a_handlers_rows_are_accounted_for_and_can_be_mended(project):
    handlers = """
        @handler("fetch_source")
        def fetch(task):
            return [{"reference": "A", "amount": 1}, {"reference": "B", "amount": "lots"}]
    """
    maestro = project(None, 'schema = "s.json"', handlers=handlers, dispatcher=PLAIN, files=SCHEMA)
    dispatch = maestro.dispatch("load")
    assert statuses(maestro, dispatch) == [("A", "new"), ("B", "rejected")]
    assert (
        upload(maestro, download(maestro, ExportRejects, dispatch_id=dispatch.id).replace(b'"lots"', b"2")).added == 1
    )


@sqlite_only
def test_the_result_of_bulk_add_agrees_with_the_report(project):
    diagram = d.process(
        "start > fetch_source > bulk_add > end",
        d.node("serviceTask", "bulk_add", d.typed("Orchestrator.CreateQueueItem", outputs={"seen": "=result"})),
    )
    maestro = project(
        None, 'schema = "s.json"', dispatcher=diagram, feeding='source = "day.csv"', files=SCHEMA | {"day.csv": DAY}
    )
    dispatch = maestro.dispatch("load")
    assert len(dispatch.report.rejected) == 1
    assert maestro.instance(dispatch).variables["seen"] == dispatch.report.as_json()


@sqlite_only
def test_sensitive_values_are_masked_and_a_masked_reject_cannot_go_back_in(project):
    maestro = project(PERFORMER, 'sensitive = ["iban"]', handlers=HANDLERS)
    text = "reference,IBAN,priority,note\nNO,DE89370400,,pay DE89370400\nB,FR76300060,soon,\nC,1,GB29601613,,\n"
    text += "D,1,GB29601613,\n"
    dispatch_id = upload(maestro, text).dispatch_id
    maestro.drain()
    rejects = download(maestro, ExportRejects, Role.OPERATOR, dispatch_id=dispatch_id)
    for content in (
        rejects,
        download(maestro, ExportDispatch, dispatch_id=dispatch_id, format="csv"),
        download(maestro, ExportDispatch, Role.OPERATOR, dispatch_id=dispatch_id, format="csv", masked=False),
    ):
        assert "•••".encode() in content and not any(each in content for each in (b"DE89", b"FR76", b"GB29"))
    assert b"DE89370400" in download(maestro, ExportDispatch, dispatch_id=dispatch_id, format="csv", masked=False)
    assert upload(maestro, rejects.replace(b",soon", b",low")).added == 0
    assert (
        upload(maestro, download(maestro, ExportRejects, dispatch_id=dispatch_id).replace(b",soon", b",low")).added == 1
    )


@sqlite_only
@pytest.mark.parametrize(
    ("settings", "source", "commit"),
    [
        (
            'encoding = "iso-8859-1"',
            "reference;name;priority\nA;Zoë;\nB;José Müller;soon\n".encode("latin-1"),
            "per-item",
        ),
        (
            'encoding = "iso-8859-1"',
            '{"reference":"A","name":"Zoë"}\n{"reference":"B","name":"José Müller","priority":"soon"}'.encode(
                "latin-1"
            ),
            "all-or-nothing",
        ),
        (
            'header_row = 3\ndelimiter = "~"',
            "Title\nx~y\nreference~name~priority\nA~Zoë~\nB~José Müller~soon\n",
            "all-or-nothing",
        ),
        (
            'sheet = "Sheet"\nheader_row = 2',
            [["Title"], ["reference", "name", "priority"], ["A", "Zoë"], ["B", "José Müller", "soon"]],
            "per-item",
        ),
    ],
    ids=["encoding", "json", "header row", "sheet"],
)
def test_rejects_go_back_in_whatever_the_settings(project, tmp_path, settings, source, commit):
    maestro = project(None, settings)
    if isinstance(source, list):
        book = openpyxl.Workbook()
        [book.active.append(row) for row in source]
        book.save(saved := io.BytesIO())
        source = saved.getvalue()
    rejects = download(maestro, ExportRejects, dispatch_id=upload(maestro, source, commit=commit).dispatch_id)
    assert upload(maestro, rejects.replace(b"soon", b"low"), commit=commit).rejected == []
    assert [item.specific_data for item in maestro.items("work")] == [{"name": "Zoë"}, {"name": "José Müller"}]


@sqlite_only
def test_an_upload_that_is_sent_again_adds_nothing(project):
    maestro = project(None, 'unique_reference = "off"')
    first, again, other = (upload(maestro, "reference\nA\n", request_key=key) for key in ("k", "k", "l"))
    assert (again.model_dump(), len(maestro.items("work"))) == (first.model_dump(), 2)
    assert other.dispatch_id != first.dispatch_id


@sqlite_only
def test_items_and_logs_as_xlsx_keep_text_as_text(project):
    maestro = project()
    maestro.add("work", {"phone": "+55 81 90", "sum": "=1+1", "n": 1.5, "long": 12345678901234567891}, reference="007")
    content = download(maestro, ExportItems, queue="work", format="xlsx")
    row = dict(zip(*sheet(content), strict=True))
    assert [row[name] for name in ("reference", "data.phone", "data.sum", "data.n", "data.long")] == [
        "007",
        "+55 81 90",
        "=1+1",
        1.5,
        "12345678901234567891",
    ]
    assert not any(cell.data_type == "f" for row in openpyxl.load_workbook(io.BytesIO(content)).active for cell in row)
    assert sheet(download(maestro, ExportLogs, format="xlsx"))[-1][-1] == "Added."


@sqlite_only
def test_text_that_xml_cannot_hold_goes_back_in_from_a_workbook(project):
    maestro = project()
    first = upload(maestro, "reference,text,priority\nA,a_x000D_b\x07c,soon\n").dispatch_id
    upload(maestro, download(maestro, ExportRejects, dispatch_id=first, format="xlsx"), column=["priority="])
    assert maestro.items("work")[0].specific_data["text"] == "a_x000D_b\x07c"


@sqlite_only
def test_the_round_trip_through_libreoffice(project, tmp_path):
    if shutil.which("soffice") is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("LibreOffice is not installed")
    maestro = project(None, 'encoding = "iso-8859-1"\nheader_row = 2')
    texts = [
        "00123",
        "34191790010104351004",
        "=1+1",
        "+55 81 90",
        "José",
        "two\nlines",
        "'quoted",
        "1E5",
        "1.50",
        "10/07/2026",
    ]
    source = io.StringIO()
    rows = [[f"R{number}", text, "soon"] for number, text in enumerate(texts)]
    csv.writer(source).writerows(
        [["Title"], ["reference", "text", "priority"], *rows, ["SHORT", "x"], ["LONG", "1", "", ""]]
    )
    first = upload(maestro, source.getvalue().encode("latin-1")).dispatch_id
    typed = upload(
        maestro,
        write_xlsx(
            tmp_path, [["Title"], ["reference", "n", "day", "priority"], ["T", 1.25, date(2026, 7, 10), "soon"]]
        ).read_bytes(),
    ).dispatch_id
    for name, command, dispatch_id in (
        ("rejects", ExportRejects, first),
        ("typed", ExportRejects, typed),
        ("results", ExportDispatch, first),
    ):
        (tmp_path / f"{name}.xlsx").write_bytes(download(maestro, command, dispatch_id=dispatch_id, format="xlsx"))
    (tmp_path / "plain.csv").write_bytes(download(maestro, ExportRejects, dispatch_id=first))

    def save_as(form, *names, reading=()):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *reading, "--convert-to", form, "--outdir", "saved", *names]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)

    save_as("xlsx", "rejects.xlsx", "typed.xlsx", "results.xlsx")
    save_as("xlsx", "plain.csv", reading=["--infilter=CSV:44,34,76"])
    assert [row[1] for row in sheet((tmp_path / "saved/results.xlsx").read_bytes())][1:8] == texts[:7]

    def mended(name):
        book = openpyxl.load_workbook(tmp_path / "saved" / name)
        for cell in (cell for row in book.active for cell in row if cell.value == "soon"):
            cell.value = "low"
        book.save(saved := io.BytesIO())
        return saved.getvalue()

    report = upload(maestro, mended("plain.xlsx"), dry_run=True)
    assert [item.specific_data["text"] for _, item in report.sample][:7] == texts[:7]
    assert (report.added, len(report.rejected)) == (len(texts), 2)
    assert len(upload(maestro, mended("rejects.xlsx")).rejected) == 2
    upload(maestro, mended("typed.xlsx"))
    assert [item.specific_data for item in maestro.items("work")] == [
        *({"text": text} for text in texts),
        {"n": 1.25, "day": "2026-07-10"},
    ]
