"""The accounts-payable example does what its how-to says, against its own mock ERP."""

import re
import runpy
import shlex
import shutil
import threading

import pytest
from openpyxl import load_workbook

from tests.examples.test_examples import ROOT, copy_of

PAGE = ROOT / "docs/how-to/accounts-payable.md"


@pytest.fixture
def maestro_project(tmp_path, monkeypatch):
    folder = copy_of("accounts-payable", tmp_path)
    mock = runpy.run_path(str(folder / "mock_erp.py"))
    monkeypatch.setenv("ERP_PASSWORD", mock["PASSWORD"])
    with mock["Erp"](0) as erp:
        for path in (folder / "maestro.toml", shutil.copy(PAGE, folder / "page.md")):
            path.write_text(path.read_text("utf-8").replace(":8765", f":{erp.server_port}"), "utf-8")
        threading.Thread(target=erp.serve_forever, args=[0.05]).start()
        yield folder
        erp.shutdown()


def payments(printed):
    return sorted(re.findall(r"^Paid .*", printed, re.MULTILINE))


def test_following_the_page_gives_what_it_shows(cli, maestro_project, monkeypatch, capsys):
    folder = maestro_project
    page = (folder / "page.md").read_text("utf-8")
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        match shlex.split(line):
            case ["cp", "-r", source, target]:
                shutil.copytree(folder / source, folder / target)
            case ["export", assignment]:
                monkeypatch.setenv(*assignment.split("="))
            case [_, *arguments]:
                done = cli(*arguments, cwd=folder)
                pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
                printed = done.stderr + done.stdout
                assert re.fullmatch(pattern, printed, re.DOTALL) if shown else done.returncode == 0, done

    erp_said = capsys.readouterr().out
    assert payments(erp_said) == payments(page)
    assert (erp_said.count("Refused /login"), erp_said.count("Conflict")) == (1, 0)
    [workbook] = (folder / "mailbox").iterdir()
    header, *lines = load_workbook(workbook).worksheets[0].values
    rows = [dict(zip(header, line, strict=True)) for line in lines]
    assert len(rows) == 10
    assert {row["Invoice"]: (row["status"], row["checked_by"], row["released_by"]) for row in rows} == {
        "A-101": ("successful", None, None),
        "A-102": ("successful", None, None),
        "B-201": ("successful", None, None),
        "C-301": ("successful", "carla", "erik"),
        "C-302": ("failed", None, None),
        "D-401": ("failed", None, None),
        "E-501": ("rejected", None, None),
    }
    stored = [path.read_bytes() for path in (folder / ".maestro").rglob("*") if path.is_file()]
    assert stored
    assert not any(b"open-sesame" in content for content in stored)


def dropped(maestro, folder):
    shutil.copytree(folder / "samples", folder / "inbox")
    maestro.dispatch("load-invoices")
    maestro.drain()
    return {item.reference: item for item in maestro.items("invoices")}


def test_a_check_that_nobody_decides_goes_to_the_controllers(maestro, maestro_project, capsys):
    invoice = dropped(maestro, maestro_project)["C-301"]
    maestro.advance(days=2)
    maestro.drain()
    assert [task.assignee for task in maestro.tasks(invoice)] == ["controllers"]

    maestro.complete(invoice, "Approve", as_="fay", in_groups=["controllers"])
    maestro.drain()
    maestro.complete(invoice, "Approve", as_="erik", in_groups=["directors"])
    maestro.drain()
    maestro.advance(minutes=1)
    maestro.drain()
    paid = maestro.item(invoice)
    assert (paid.attempt, paid.output) == (2, {"payment": "P-C-301", "checked_by": "fay", "released_by": "erik"})
    assert capsys.readouterr().out.count("for C-301") == 1


def test_open_approvals_go_through_a_rename_and_its_rollback_and_are_paid_once(maestro, maestro_project, capsys):
    def deploy(renames):
        for path in map(maestro_project.joinpath, ("performer.bpmn", "settle.bpmn", "handlers.py")):
            text = path.read_text("utf-8")
            for old, new in renames.items():
                text = re.sub(rf'(id=|Ref=|@handler\()"{old.split("/")[-1]}"', rf'\1"{new.split("/")[-1]}"', text)
            path.write_text(text, "utf-8")
        assert maestro.check_deploy(maestro_project).harm
        report = maestro.migrate("invoices", renames)
        assert (report.stayed, maestro.check_deploy(maestro_project).harm) == (0, False)
        maestro._loaded = None  # As when the workers are restarted.
        return report.moved

    invoice = dropped(maestro, maestro_project)["C-301"]
    renames = {"check": "review", "match": "compare", "settle/pay": "settle/remit"}
    assert deploy(renames) == 2
    maestro.complete(invoice, "Approve", as_="carla", in_groups=["finance"])
    maestro.drain()
    maestro.complete(invoice, "Approve", as_="erik", in_groups=["directors"])
    maestro.drain()
    # It has been paid, and its advice has failed. The retry asks nobody again.
    assert deploy({new: old for old, new in renames.items()}) == 1
    maestro.advance(minutes=1)
    maestro.drain()
    assert maestro.item(invoice).output == {"payment": "P-C-301", "checked_by": "carla", "released_by": "erik"}
    paid = payments(capsys.readouterr().out)
    assert len(paid) == len(set(paid)) == 4
