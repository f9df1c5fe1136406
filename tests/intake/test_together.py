"""Rows that share a reference, or belong to one item."""

import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import delete, update

from maestro_queues.intake.batch import store, to_entries, to_item, typed_correction
from maestro_queues.intake.files import open_file
from maestro_queues.intake.importing import import_file
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.reading import ImportContext
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.fingerprints import differences, fingerprint
from maestro_queues.queues.intervene import change_item
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.tables import held_references
from maestro_queues.queues.tables import items as item_rows
from tests.intake.samples import SAO_PAULO, items, opened, read, write
from tests.intake.test_importing import declare, stored
from tests.intake.workbooks import EVERY_FORMAT, as_xlsx

LINES = "Reference,Line,Amount\nINV-1,1,100\nINV-2,1,40\nINV-1,2,250\n"
LINE = {"type": "object", "required": ["amount"], "properties": {"amount": {"type": "number"}}}
WITH_LINES = {
    "properties": {"customer": {"type": "string"}, "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
    "$defs": {"line": LINE},
}


def add(database, queue, path, dry_run=False, **settings):
    return import_file(database, queue, path, settings=IntakeSettings(**settings), dry_run=dry_run).report


def reasons(report):
    return {rejection.row: rejection.reason for rejection in report.rejected}


def test_all_the_rows_that_share_a_reference_and_differ_are_rejected(database, tmp_path):
    report = add(database, declare(database), write(tmp_path, LINES + "INV-2,1,40\nINV-3,1,5\nINV-3,2,x\n"))
    assert (stored(database), report.duplicates, sorted(reasons(report))) == (["INV-2"], 1, [2, 4, 6, 7])
    assert all(part in reasons(report)[2] for part in ("rows 2 and 4", "'amount', 'line'", "group_by"))
    assert "row 7 cannot be read" in reasons(report)[6]


def test_a_list_is_checked_as_a_file_is_and_each_of_a_dispatchers_files_alone(database):
    queue = declare(database)
    rows = [{"reference": "A", "amount": amount} for amount in (1, 2)]
    rows += [
        {"reference": "B", "specific_data": {"amount": n}, "source_row": {"row": 9, "file": f"{n}"}} for n in (1, 2)
    ]
    with database.write() as tx:
        report = store(tx, queue, to_entries(rows, queue, UTC), all_or_nothing=False)
    assert (stored(database), sorted(reasons(report))) == (["B"], [1, 2, 9])
    assert "first added in 'amount'" in reasons(report)[9]


@pytest.mark.parametrize("since", ["nothing", "a correction", "a correction in format 1", "retention"])
def test_a_row_is_compared_with_what_was_first_added(database, tmp_path, since):
    queue = declare(database)
    add(database, queue, write(tmp_path, "reference,amount,note\nA,9,x\nB,1,x\n"))
    with database.write() as tx:
        if "correction" in since:
            change_item(tx, 1, payload={"amount": 95, "note": "x"})
        if "format 1" in since:
            tx.execute(update(held_references).values(fingerprint=None))
        if since == "retention":
            tx.execute(delete(item_rows))
    same = add(database, queue, write(tmp_path, "note,reference,amount\nx,A,9.00\nx,B,1\n"))
    assert (same.duplicates, same.rejected) == (2, ())
    assert ("queues release" in same.skipped[0].reason) == (since == "retention")
    changed = write(tmp_path, "reference,amount,note\nA,95,x\n")
    for dry_run in (True, False):
        assert "first added in 'amount'." in reasons(add(database, queue, changed, dry_run))[2]
    skipped = add(database, queue, changed, changed_duplicates="skip")
    assert (skipped.duplicates, skipped.rejected) == (1, ())


def test_a_changed_deadline_counts_and_a_change_of_format_does_not(database, tmp_path):
    queue = declare(database)
    add(database, queue, as_xlsx(tmp_path, [["reference", "amount", "tax", "paid"], ["A", 1, 10.5, True]]))
    assert add(database, queue, write(tmp_path, "reference,amount,tax,paid,note\nA,1,10.50,TRUE,\n")).duplicates == 1
    later = write(tmp_path, "reference,amount,tax,paid,deadline\nA,1,10.5,true,2030-01-01\n")
    assert "first added in 'deadline'." in reasons(add(database, queue, later))[2]


@pytest.mark.parametrize("writer", EVERY_FORMAT)
def test_rows_that_share_a_value_become_one_item(tmp_path, writer):
    rows = [
        ["Invoice", "Customer", "Amount", "Priority"],
        ["I1", "Ana", 100],
        ["I2", "Rui", 4],
        ["I1", "", 2.5, "high"],
    ]
    first, second = opened(writer(tmp_path, rows), WITH_LINES, group_by="invoice").entries()
    assert (first.rows, first.item.reference, first.item.priority, second.rows) == ((2, 4), "I1", "high", (3,))
    assert first.item.specific_data == {"invoice": "I1", "customer": "Ana", "lines": [{"amount": 100}, {"amount": 2.5}]}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ("I1,Ana,x", "because of row 4"),
        ("x,I1,Ana,2", "because of row 4"),
        (",Ana,2", "because of row 4"),
        ("I1,Eva,2", "differ in 'customer'"),
    ],
)
def test_one_bad_row_keeps_its_whole_group_out(tmp_path, bad, reason):
    rows = read(
        write(tmp_path, f"invoice,customer,amount\nI2,Rui,4\nI1,Ana,1\n{bad}\n"), WITH_LINES, group_by="invoice"
    )
    assert rows[2].reference == "I2"
    assert reason in rows[3]
    assert isinstance(rows[4], str)


def test_json_rows_are_grouped_too_and_a_broken_line_spoils_its_group(tmp_path):
    lines = [json.dumps({"n": n, "amount": "1,5"}) for n in ("A", "B", "A", "C")] + ['{"n": "B", "amount":']
    rows = read(write(tmp_path, "\n".join(lines[:3] + lines[4:]), "a.jsonl"), WITH_LINES, group_by="n")
    assert isinstance(rows[2], str)
    (item, *_) = items(write(tmp_path, "\n".join(lines[:4]), "a.jsonl"), WITH_LINES, group_by="n")
    assert item.specific_data == {"n": "A", "lines": [{"amount": 1.5}] * 2}


def test_a_report_counts_every_row_of_a_group(database, tmp_path):
    queue, path = declare(database, schema=WITH_LINES), write(tmp_path, LINES)
    first, again = (add(database, queue, path, group_by="Reference") for _ in range(2))
    assert (first.read, first.added, first.withheld, again.read, again.duplicates) == (3, 2, 0, 3, 3)
    longer = add(database, queue, write(tmp_path, LINES + "INV-1,3,1\n"), group_by="Reference")
    assert sorted(reasons(longer)) == [2, 4, 5]
    with pytest.raises(BadFile, match=r"no column 'Lines' to group by\. Did you mean 'Line'"):
        add(database, queue, path, group_by="Lines")


@pytest.mark.parametrize(
    ("text", "reference"), [("n\n7\n", "7/2026-07-09"), ('[{"n": 7}]', "7/2026-07-09"), ("n,today\n7,x\n", "7/x")]
)
def test_a_reference_may_hold_the_projects_day(tmp_path, text, reference):
    settings = IntakeSettings(columns={"reference": "{n}/{today}"})
    context = ImportContext(settings=settings, zone=SAO_PAULO, now=datetime(2026, 7, 10, 1, tzinfo=UTC))
    (entry,) = open_file(write(tmp_path, text), "source", context).entries()
    assert entry.item.reference == reference


def test_one_item_and_a_correction_read_text_as_a_list_does(database):
    queue = declare(database)
    assert to_item({"specific_data": {"amount": "12.50"}}, queue, UTC).specific_data == {"amount": 12.5}
    assert typed_correction(queue, {"amount": "12,50"}) == {"amount": 12.5}
    assert typed_correction(queue, {"amount": "12345678901234567.89"}) == {"amount": "12345678901234567.89"}


def test_a_difference_among_lines_names_their_column():
    def of(*amounts):
        return fingerprint(NewItem(specific_data={"lines": [{"what": "Desk", "amount": each} for each in amounts]}))

    assert differences(of(1, 2), of("1", 2.0)) == []
    assert differences(of(1, 2), of(1, 3)) == differences(of(1, 2), of(2, 1)) == ["lines.amount"]
    assert differences(of(1, 2), of(1)) == ["lines.amount", "lines.what"]


def test_a_stored_fingerprint_keeps_its_meaning():
    item = NewItem(deadline=datetime(2030, 1, 1, tzinfo=UTC), specific_data={"é": "ü", "lines": [{"n": 1.5}]})
    assert fingerprint(item) == 'f75f323bf6dca0f0db76{"é":27093,"\\tdeadline":8924,"lines.n":49959}'
