import pytest

from maestro_queues.intake.accounts import rejects_of
from maestro_queues.intake.batch import store, to_entries
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.rejects import write_rejects
from maestro_queues.intake.source import check_source, read_source
from maestro_queues.intake.source_paths import check_source_rejects
from maestro_queues.project.folder import BadProject, load_project
from maestro_queues.queues.declare import Declaration, declare_queue
from tests.intake.samples import INVOICE, items, write, write_xlsx


def project_with(folder, source):
    (folder / "inbox").mkdir()
    (folder / "maestro.toml").write_text(f"""
        [queues.invoices]
        columns = {{ reference = "nota" }}
        day_order = "dmy"
        [dispatchers.load]
        diagram = "dispatcher.bpmn"
        queue = "invoices"
        source = "{source}"
        day_order = "mdy"
    """)
    return load_project(folder)


def write_source_rejects(source, report, path):
    write_rejects(path, [rejects_of(each.label, each.layout, each.rows, report, whole=False) for each in source.files])


def test_options_override_the_dispatcher_which_overrides_its_queue(tmp_path):
    project = project_with(tmp_path, "a.csv")
    assert intake_settings(project, "Invoices").day_order == "dmy"
    settings = intake_settings(project, "invoices", "load", columns={"priority": "p"}, day_order=None)
    assert (settings.day_order, settings.columns) == ("mdy", {"reference": "nota", "priority": "p"})


def test_a_glob_reads_each_file_and_reports_name_it(database, tmp_path):
    project, inbox = project_with(tmp_path, "inbox/*"), tmp_path / "inbox"
    write(inbox, "nota;amount\nA;1,5\nB;?\n", "a.csv")
    write_xlsx(inbox, [["customer", "amount", "nota"], ["Ana", None, "C"], [None, 1.5, "A"]], "b.xlsx")
    write(inbox, "locked", "~$b.xlsx")
    with database.write() as tx:
        queue = declare_queue(tx, Declaration(name="invoices", schema=INVOICE))
        source = read_source(project, "load", queue)
        report = source.report + store(tx, queue, to_entries(source.items, queue, project.zone), all_or_nothing=False)
    assert (report.read, report.added, report.duplicates) == (4, 1, 1)
    assert [(r["file"], r["row"]) for r in report.as_json()["rejected"]] == [("inbox/a.csv", 3), ("inbox/b.xlsx", 2)]

    rejects = tmp_path / "rejects.csv"
    write_source_rejects(source, report, rejects)
    assert [item.specific_data for item in items(rejects)] == [
        {"nota": "B", "amount": "?", "customer": ""},
        {"nota": "C", "amount": "", "customer": "Ana"},
    ]
    with pytest.raises(BadProject, match="next dispatch would read it"):
        check_source_rejects(project, "load", inbox / "rejects.csv")


def test_an_empty_inbox_is_no_error(tmp_path):
    source = read_source(project_with(tmp_path, "inbox/*.csv"), "load", None)
    assert (source.items, source.warnings) == ([], ["No file matches 'inbox/*.csv'."])


@pytest.mark.parametrize(("source", "message"), [("gone.csv", "no file"), ("gone/*.csv", "no folder")])
def test_a_missing_source_is_an_error(tmp_path, source, message):
    with pytest.raises(BadProject, match=message):
        check_source(project_with(tmp_path, source), "load")


def test_a_row_that_cannot_be_stored_never_reaches_the_diagram(tmp_path):
    write(tmp_path, f"nota,note\nA,\x00\nB,{'x' * 300_000}\nC,fine\n", "a[1].csv")
    source = read_source(project_with(tmp_path, "a[1].csv"), "load", None)
    assert ([item["reference"] for item in source.items], [r.row for r in source.report.rejected]) == (["C"], [2, 3])


def test_rejects_from_files_of_different_notations_read_as_one_file(database, tmp_path):
    project, inbox = project_with(tmp_path, "inbox/*"), tmp_path / "inbox"
    write(inbox, "nota;amount;issued;paid\nA;1.520,75;25/07/2026;?\n", "a.csv")
    write(inbox, "nota,amount,issued,paid\nB,10.5,07/26/2026,?\n", "b.csv")
    with database.write() as tx:
        queue = declare_queue(tx, Declaration(name="invoices", schema=INVOICE))
    rejects = tmp_path / "rejects.csv"
    source = read_source(project, "load", queue)
    write_source_rejects(source, source.report, rejects)
    mended = items(write(tmp_path, rejects.read_bytes().replace(b";?", b";")), INVOICE)
    assert [item.specific_data for item in mended] == [
        {"nota": "A", "amount": 1520.75, "issued": "2026-07-25"},
        {"nota": "B", "amount": 10.5, "issued": "2026-07-26"},
    ]


def test_a_warning_quotes_no_field_that_another_queue_hides(tmp_path):
    project_with(tmp_path, "a.csv")
    with (tmp_path / "maestro.toml").open("a") as settings:
        settings.write('[queues.payroll]\nsensitive = ["surname"]')
    (tmp_path / "a.csv").write_bytes("nota;surname;city\nA;Conceição;Maceió\n".encode("windows-1252"))
    [warning] = read_source(load_project(tmp_path), "load", None).report.warnings
    assert "Maceió" in warning and "Conceição" not in warning
