"""`run`, `dispatch` and `work` as a user meets them, on the project that `init` writes."""

import json
import os
import re

import pytest


@pytest.fixture(scope="module")
def starter(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    assert cli("init", folder).returncode == 0
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


@pytest.fixture
def project(starter, tmp_path):
    folder = tmp_path / "my orders ação"
    folder.mkdir()
    for name, text in starter.items():
        write(folder / name, text)
    return folder


def write(path, text):
    """As if long ago, so that a dispatcher need not wait for the file to hold still."""
    path.write_text(text, "utf-8")
    os.utime(path, (1e9, 1e9))


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    write(path, text.replace(old, new, 1))


def test_run_takes_a_spreadsheet_to_marked_items_once(cli, project, database_url):
    where = ("--project", project, "--database", database_url)
    first, second = cli("run", *where), cli("run", "--json", *where)
    assert (first.returncode, first.stderr) == (0, "")
    assert "added 5, skipped 0 duplicates, rejected 0" in first.stdout
    assert "3 succeeded, 1 failed (1 business, 0 technical), 1 postponed, 0 retried" in first.stdout
    again = json.loads(second.stdout)
    assert (again["dispatchers"]["load-orders"]["duplicates"], again["succeeded"]) == (5, 0)
    items = json.loads(cli("items", "list", "orders", "--json", *where).stdout)
    assert [item["status"] for item in items] == ["successful", "successful", "failed", "new", "successful"]
    by_start = sorted(items, key=lambda item: item["started_at"])
    assert [item["priority"] for item in by_start] == ["critical", "high", "normal", "normal", "low"]


def test_dispatch_previews_then_adds_and_work_drains(cli, project):
    edit(project / "orders.csv", "Desk lamp,6", "Desk lamp,six")
    edit(project / "handlers.py", "    order = task", "    print('noise')\n    order = task")
    preview = cli("dispatch", "load-orders", "--dry-run", "--json", cwd=project)
    real = cli("dispatch", "load-orders", "--json", "--rejects", "bad.csv", cwd=project)
    assert (preview.returncode, real.returncode) == (1, 1)
    report = json.loads(real.stdout)
    assert (json.loads(preview.stdout), report["dispatch"]) == (report | {"dispatch": None}, 1)
    assert (report["read"], report["added"], [each["row"] for each in report["rejected"]]) == (5, 4, [3])
    assert "ORD-1002" in (project / "bad.csv").read_text("utf-8-sig")
    worked = cli("work", "--drain", "--json", cwd=project)
    assert (worked.returncode, json.loads(worked.stdout)["succeeded"], worked.stderr.count("noise")) == (0, 2, 4)


def test_a_dispatcher_that_faults_exits_1_and_says_where(cli, project):
    write(project / "orders.csv", "reference,customer,customer\nA,b,c\n")
    done = cli("dispatch", "load-orders", cwd=project)
    assert done.returncode == 1
    assert re.search(r"'load-orders' faulted. At 'fetch_source'.*orders.csv.*customer", done.stderr)


ENTITY = '<!DOCTYPE d [<!ENTITY secret SYSTEM "orders.csv">]>\n<bpmn:definitions'
MISTAKES = {
    "broken XML": (lambda p: edit(p / "performer.bpmn", "</bpmn:process>", ""), r"performer\.bpmn.*XML"),
    "an external entity": (lambda p: edit(p / "dispatcher.bpmn", "<bpmn:definitions", ENTITY), "DOCTYPE|entit"),
    "a missing diagram": (lambda p: (p / "performer.bpmn").unlink(), r"no file .*performer\.bpmn"),
    "a missing source": (lambda p: (p / "orders.csv").unlink(), r"no file .*orders\.csv"),
    "a missing schema": (lambda p: (p / "order.schema.json").unlink(), r"no file .*order\.schema\.json"),
    "a bad schema": (lambda p: edit(p / "order.schema.json", '"integer"', '"whole"'), "not a valid JSON Schema"),
    "no project": (lambda p: (p / "maestro.toml").unlink(), "maestro-queues init"),
    "an unknown queue": (lambda p: edit(p / "maestro.toml", 'queue = "orders"', 'queue = "order"'), "no queue 'order'"),
    "a bad setting": (lambda p: edit(p / "maestro.toml", "max_retries", "max_retrys"), "Did you mean 'max_retries'"),
    "a failing import": (
        lambda p: edit(p / "handlers.py", "from maestro", "import sapp\nfrom maestro"),
        r"No module named 'sapp' \(handlers.py, line 3\)",
    ),
    "a syntax error": (lambda p: edit(p / "handlers.py", "def process", "df process"), r"SyntaxError.*line 7"),
    "no handler": (
        lambda p: edit(p / "handlers.py", "per_item_action", "per_item_actions"),
        r"performer\.bpmn:\d+: the step 'Process the order' has no handler.*'per_item_actions'",
    ),
    "an unsupported element": (
        lambda p: edit(p / "performer.bpmn", "</bpmn:process>", '<bpmn:complexGateway id="odd" /></bpmn:process>'),
        r"performer\.bpmn:\d+: .*'odd'",
    ),
    "an unmarked path": (
        lambda p: (
            edit(p / "performer.bpmn", 'id="postpone" name="Postpone"', 'id="postpone" name="x"')
            or edit(p / "performer.bpmn", 'targetRef="postpone"', 'targetRef="end_postponed"')
        ),
        "(?s)has errors.*unmarked-path",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_message_and_changes_nothing(cli, project, mistake):
    spoil, message = MISTAKES[mistake]
    spoil(project)
    done = cli("run", cwd=project)
    assert (done.returncode, done.stdout, done.stderr.count("Error: "), "Traceback" in done.stderr) == (
        2,
        "",
        2 if mistake in ("a failing import", "a syntax error") else 1,
        False,
    )
    assert re.search(message, done.stderr), done.stderr
    assert not (project / ".maestro").exists()


def test_dispatch_without_its_source_changes_nothing(cli, project):
    (project / "orders.csv").unlink()
    assert cli("dispatch", "load-orders", cwd=project).returncode == 2
    assert not (project / ".maestro").exists()


@pytest.mark.parametrize(
    "command",
    ["add order orders.csv", "add orders lost.csv", "work --queue order", "dispatch load", "db backup copy.db"],
)
def test_a_wrong_name_on_the_command_line_changes_nothing(cli, project, command):
    done = cli(*command.split(), cwd=project)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert not (project / ".maestro").exists()
