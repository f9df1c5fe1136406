import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select

from maestro_queues.errors import Invalid, NotFound
from maestro_queues.intake import files, importing
from maestro_queues.intake.batch import store, to_entries, to_item
from maestro_queues.intake.dispatches import get_dispatch, list_dispatches
from maestro_queues.intake.importing import import_file
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.removal import expired_dispatches, remove_dispatches
from maestro_queues.jsondata import plain
from maestro_queues.project.settings import IntakeSettings, QueuePolicy
from maestro_queues.queues.add import BatchTooLarge
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.tables import items as items_table
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor
from tests.intake.samples import INVOICE, SAO_PAULO, items, write, write_xlsx

MIXED = "reference,amount\nA,1\nB,x\nA,1\nC,\n,5\nD,4\nD,4\nA,1\n"


def declare(database, schema=INVOICE, **policy):
    with database.write() as tx:
        return declare_queue(tx, Declaration(name="invoices", schema=schema, policy=QueuePolicy(**policy)))


def stored(database):
    with database.read() as tx:
        return list(tx.execute(select(items_table.c.reference).order_by(items_table.c.id)).scalars())


@pytest.fixture
def sqlite(tmp_path):
    opened = Database(f"sqlite:///{tmp_path / 'queues.db'}")
    yield opened
    opened.close()


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(importing, "BATCH_ROWS", 3)


def stop_after(rows):
    def progress(done, total):
        if done >= rows:
            raise KeyboardInterrupt

    return progress


def test_every_row_is_accounted_for_and_the_report_is_stored(database, tmp_path):
    queue = declare(database)
    imported = import_file(database, queue, write(tmp_path, MIXED), actor=Actor(agent="ana", machine="desk"))
    report = imported.report
    assert stored(database) == ["A", "D"]
    assert (report.read, report.added, report.duplicates) == (8, 2, 3)
    assert [rejection.row for rejection in report.rejected] == [3, 5, 6]
    assert [(skip.row, skip.last_row) for skip in report.skipped] == [(4, 4), (8, 9)]
    assert [row for row, _ in imported.sample] == [2, 4, 7, 8, 9]
    with database.read() as tx:
        assert get_dispatch(tx, imported.dispatch_id).report == report
        (listed,) = list_dispatches(tx, queue_id=queue.id)
    assert (listed.queue, listed.agent, listed.rejected, listed.error) == ("invoices", "ana", 3, None)
    with database.write() as tx:
        assert expired_dispatches(tx, queue.id, tx.now - timedelta(days=1), 9) == {}
        # Its items are still waiting.
        assert expired_dispatches(tx, queue.id, tx.now + timedelta(days=1), 9) == {}
        remove_dispatches(tx, [listed.id])
        assert list_dispatches(tx) == []


@pytest.mark.parametrize("all_or_nothing", [False, True])
@pytest.mark.parametrize("unique", ["always", "off"])
def test_a_dry_run_reports_what_the_real_run_then_does(database, tmp_path, small_batches, unique, all_or_nothing):
    queue = declare(database, unique_reference=unique)
    import_file(database, queue, io.BytesIO(b"reference,amount\nD,1\n"))
    path = write(tmp_path, MIXED)
    # Holding the write lock shows that a dry run never asks for it.
    with database.write():
        dry = import_file(database, queue, path, dry_run=True, all_or_nothing=all_or_nothing)
    with database.read() as tx:
        assert (stored(database), len(list_dispatches(tx))) == (["D"], 1)
    assert dry.report == import_file(database, queue, path, all_or_nothing=all_or_nothing).report
    assert len(stored(database)) == 1 + dry.report.added


@pytest.mark.parametrize("bad", ["C,x", "C,", "A,1"])
def test_all_or_nothing_stores_nothing_if_any_row_fails(database, tmp_path, small_batches, bad):
    queue, good = declare(database), "reference,amount\nA,1\nB,1\nD,1\nE,1\n"
    report = import_file(database, queue, write(tmp_path, good + bad), all_or_nothing=True).report
    assert (report.added, report.withheld, [rejection.row for rejection in report.rejected]) == (0, 4, [6])
    assert stored(database) == []
    assert import_file(database, queue, write(tmp_path, good), all_or_nothing=True).report.added == 4


def test_all_or_nothing_refuses_a_longer_source(sqlite, tmp_path):
    with pytest.raises(BatchTooLarge, match="15,001"):
        import_file(sqlite, declare(sqlite, None), write(tmp_path, "reference\n" + "A\n" * 15_001), all_or_nothing=True)


@pytest.mark.parametrize("unique", ["always", "active", "off"])
def test_an_interrupted_import_resumes(database, tmp_path, small_batches, unique):
    queue = declare(database, unique_reference=unique)
    path = write(tmp_path, "reference,amount\n" + "".join(f"R{n},{'x' if n == 1 else 1}\n" for n in range(10)))
    for rows in (3, 6):
        with pytest.raises(KeyboardInterrupt):
            import_file(database, queue, path, progress=stop_after(rows))
    dry = import_file(database, queue, path, dry_run=True).report
    report = import_file(database, queue, io.BytesIO(path.read_bytes())).report
    assert stored(database) == [f"R{n}" for n in range(10) if n != 1]
    assert (report.read, report.added, report.duplicates, [r.row for r in report.rejected]) == (10, 4, 5, [3])
    assert dry == report
    assert import_file(database, queue, path).report.added == (9 if unique == "off" else 0)


@pytest.mark.parametrize("all_or_nothing", [False, True])
def test_an_import_that_died_before_its_report_is_not_repeated(database, tmp_path, all_or_nothing):
    def die(imported):
        raise KeyboardInterrupt

    queue, path = declare(database, None, unique_reference="off"), write(tmp_path, "reference\nA\nB\n")
    with pytest.raises(KeyboardInterrupt):
        import_file(database, queue, path, all_or_nothing=all_or_nothing, announce=die)
    report = import_file(database, queue, path, all_or_nothing=all_or_nothing).report
    assert (report.added, report.duplicates, stored(database)) == (0, 2, ["A", "B"])


def test_two_imports_of_one_file_at_once_share_its_rows(database, tmp_path, small_batches):
    queue = declare(database, None, unique_reference="off")
    path = write(tmp_path, "reference\n" + "".join(f"R{n}\n" for n in range(60)))
    together = threading.Barrier(2, timeout=60)

    def run(_):
        return import_file(database, queue, path, progress=lambda done, total: together.wait()).report.added

    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(run, range(2))) == 60
    assert stored(database) == [f"R{n}" for n in range(60)]


def test_a_file_that_changes_under_the_import_stops_it(sqlite, tmp_path):
    path = write(tmp_path, "reference\nA\n")
    with pytest.raises(BadFile, match="changed while"):
        import_file(sqlite, declare(sqlite, None), path, progress=lambda *_: path.write_text("reference\nA\nB\n"))
    assert stored(sqlite) == []


def test_a_refusal_found_in_the_last_row_stores_nothing(sqlite, tmp_path, small_batches):
    with pytest.raises(BadFile, match="--decimal-mark"):
        import_file(sqlite, declare(sqlite), write(tmp_path, "reference,amount\n" + "A,1\n" * 9 + "B,1.520\n"))
    assert stored(sqlite) == []


def test_unstorable_rows_are_rejected_alone(database, tmp_path):
    text = f"reference,note\nA,a\x00b\nB\x00,x\nC,{'x' * 300_000}\n{'D' * 129},x\nE,fine\n"
    report = import_file(database, declare(database, None), write(tmp_path, text)).report
    for rejection, cause in zip(report.rejected, ["NUL", "NUL", "256 KB", "128"], strict=True):
        assert cause in rejection.reason
    assert stored(database) == ["E"]


def test_missing_files_and_columns_are_named(sqlite, tmp_path, monkeypatch):
    queue = declare(sqlite)
    with pytest.raises(NotFound, match=r"no file .*gone"):
        import_file(sqlite, queue, tmp_path / "gone.csv")
    with pytest.raises(BadFile, match="cannot be read"):
        import_file(sqlite, queue, tmp_path)
    with pytest.raises(BadFile, match="--column reference=NAME"):
        import_file(sqlite, queue, write(tmp_path, "id,amount\nA,1\n"))
    with pytest.raises(BadFile, match="requires a column for 'amount'"):
        import_file(sqlite, queue, write(tmp_path, "reference,valor\nA,1\n"))
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(BadFile, match=r"standard input: .*larger than"):
        import_file(sqlite, queue, io.BytesIO(MIXED.encode()))


def test_a_secret_gets_a_warning_that_does_not_show_it(sqlite):
    text = b'[{"reference": "A", "login": {"apiKey": "hunter2"}, "Senha": "hunter2", "secretary": "Ana"}]'
    first, second = import_file(sqlite, declare(sqlite, None), io.BytesIO(text)).report.warnings
    assert ("'Senha'" in first, "'apiKey'" in second, "hunter2" in first + second) == (True, True, False)


def test_feed_numbers_rows_by_origin_or_position(database):
    queue = declare(database)
    values = [{"reference": "A", "amount": 1}, "text", {"reference": "B", "specific_data": {}, "source_row": 7}]
    with database.write() as tx:
        report = store(tx, queue, to_entries(values, queue, SAO_PAULO, first_row=101), all_or_nothing=False)
    assert (report.added, [rejection.row for rejection in report.rejected]) == (1, [102, 7])


def test_a_databases_values_take_the_schemas_types(sqlite):
    noon = datetime.fromisoformat("2026-07-10T12:00")
    rows = [{"amount": Decimal("12.500"), "paid": 1, "seen": noon}, {"amount": Decimal("1520.750")}]
    first, second = (entry.item.specific_data for entry in to_entries(plain(rows), declare(sqlite), SAO_PAULO))
    assert (repr(first), second) == (
        repr({"amount": 12.5, "paid": True, "seen": "2026-07-10T12:00:00-03:00"}),
        {"amount": 1520.75},
    )


@pytest.mark.parametrize("mark", [None, ","])
def test_a_programs_decimal_is_never_taken_for_thousands(sqlite, mark):
    queue, row = declare(sqlite), {"amount": Decimal("12.500")}
    with pytest.raises(Invalid, match="decimal point or a thousands mark"):
        to_item(row, queue, SAO_PAULO, IntakeSettings(decimal_mark=mark))
    assert to_item(row, queue, SAO_PAULO, IntakeSettings(decimal_mark=".")).specific_data == {"amount": 12.5}


def rejects_of(database, path, schema):
    """Every row is rejected, for a reason outside the row: its reference is taken, and the commit is all-or-nothing."""
    queue, rejects = declare(database, schema), path.with_name("rejects.csv")
    import_file(database, queue, path, zone=SAO_PAULO)
    import_file(database, queue, path, zone=SAO_PAULO, all_or_nothing=True, rejects=rejects)
    return rejects


def test_rejects_keep_formulas_as_text_and_feed_back_the_same(sqlite, tmp_path):
    cells = ["=1+1", "+55 11", "@cmd", "-2+3", "'=x", "'plain", "-10,5", "two\nlines"]
    path = write(tmp_path, "reference;=note\n" + "".join(f'={n};"{cell}"\n' for n, cell in enumerate(cells)))
    rejects = rejects_of(sqlite, path, None)
    with rejects.open(encoding="utf-8-sig", newline="") as file:
        written = [cell for row in csv.reader(file, delimiter=";") for cell in row]
    assert [cell for cell in written if cell.startswith(("=", "+", "-", "@"))] == ["-10,5"]
    assert items(rejects) == items(path)


def test_rejects_do_not_need_the_rows_that_settled_their_columns(sqlite, tmp_path):
    text = "reference;amount;issued;paid\nA;2,5;25/07/2026;sim\nB;1.520;10/07/2026;?\nC;1,125;11/07/2026;?\n"
    rejects = tmp_path / "rejects.csv"
    import_file(sqlite, declare(sqlite), write(tmp_path, text), rejects=rejects)
    mended = write(tmp_path, rejects.read_bytes().replace(b";?", b";no"), "mended.csv")
    assert items(mended, INVOICE) == items(write(tmp_path, text.replace("?", "no")), INVOICE)[1:]


@pytest.mark.parametrize("schema", [None, INVOICE])
def test_a_workbooks_rejects_feed_back_the_same(sqlite, tmp_path, schema):
    rows = [
        ["reference", "amount", "paid", "code", "deadline"],
        [1, 1.125, True, "007", date(2026, 7, 10)],
        [2, -3, False, 7],
    ]
    path = write_xlsx(tmp_path, rows)
    assert repr(items(rejects_of(sqlite, path, schema), schema)) == repr(items(path, schema))


def test_rejects_keep_digits_that_a_spreadsheet_would_lose(sqlite, tmp_path):
    path = write(tmp_path, "reference;barcode;n\n00123;34191790010104351004;'007\n")
    rejects = rejects_of(sqlite, path, None)
    assert rejects.read_text("utf-8").endswith(";'00123;'34191790010104351004;''007\n")
    assert items(rejects) == items(path)


@pytest.mark.parametrize("mended", ["12345678901234567891", "00123"])
def test_a_number_that_a_workbook_rounded_can_be_mended(sqlite, tmp_path, mended):
    path, rejects = write_xlsx(tmp_path, [["reference"], [12345678901234567891]]), tmp_path / "rejects.csv"
    import_file(sqlite, declare(sqlite, None), path, rejects=rejects)
    text = rejects.read_text("utf-8").replace(",1.23456789012346E+19", f",{mended}")
    assert items(write(tmp_path, text))[0].reference == mended


def test_json_rejects_feed_back_the_same(sqlite, tmp_path):
    path = write(tmp_path, '[{"reference": "A",\n "n": [1, 2.50]},\n {"reference": "B", "t": "a\\n  b"}]', "a.json")
    assert items(rejects_of(sqlite, path, None)) == items(path)


def test_an_unmended_reject_is_rejected_again(sqlite, tmp_path):
    queue, rejects = declare(sqlite, None), tmp_path / "rejects.csv"
    path = write(tmp_path, "reference,amount,note\nA,1,\nB,2,\nC,3,\nD,1,520,\n")
    assert import_file(sqlite, queue, path, rejects=rejects).report.added == 3
    assert "extra cells" in import_file(sqlite, queue, rejects).report.rejected[0].reason


@pytest.mark.parametrize("name", ["source.csv", "missing/rejects.csv", "rejects.ods"])
def test_a_bad_place_for_rejects_is_refused_first(sqlite, tmp_path, name):
    path = write(tmp_path, MIXED)
    with pytest.raises(Invalid, match=r"[Rr]ejects"):
        import_file(sqlite, declare(sqlite), path, rejects=tmp_path / name)
    assert (stored(sqlite), path.read_text()) == ([], MIXED)
