"""The operator's commands, in this process. The manual's test runs them as a real program."""

import json
import pkgutil
import subprocess
import sys

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from maestro_queues.cli import commands
from maestro_queues.cli.main import COMMANDS, build_app
from maestro_queues.errors import MaestroError
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.client_queues import change_queue
from maestro_queues.operations.commands.queues import CreateQueue, DeleteQueue
from maestro_queues.operations.sample_first import advance_sample_retries
from maestro_queues.project.folder import load_project
from maestro_queues.queues.declare import Declaration
from maestro_queues.queues.queue import get_queue
from maestro_queues.queues.tables import queues
from maestro_queues.runtime.roster import live_workers
from tests.api.server import eventually
from tests.engine import diagrams as d
from tests.operations.counter import with_review
from tests.runtime.projects import kept_databases, kind, own_imports, project, sqlite_only  # noqa: F401
from tests.worker.test_sessions import working

STEERING = "\x1b]0;owned\x07[red]x[/red]\r\x9b"


@pytest.fixture(scope="module")
def app():
    return build_app()


@pytest.fixture
def office(project, app, tmp_path):  # noqa: F811
    """`office(...)` is a project whose `run(*arguments)` returns a command's standard output."""

    def make(*arguments, **options):
        maestro = project(*arguments, **options)
        url = maestro.workspace.database.url.render_as_string(hide_password=False)

        def run(*words, exits=0, **more):
            words = [*map(str, words), "--project", str(tmp_path), "--database", url]
            maestro.last = result = CliRunner().invoke(app, words, catch_exceptions=False, **more)
            assert result.exit_code == exits, result.output
            return json.loads(result.stdout) if "--json" in words else result.stdout

        maestro.run = run
        return maestro

    return make


def failing(maestro, count):
    maestro.replace("per_item_action", lambda task: 1 / task.item.specific_data["by"] and None)
    items = [maestro.add("work", {"by": 0, "n": n}, reference=f"R{n}") for n in range(count)]
    maestro.drain()
    return items


def test_json_lists_every_match_and_text_says_what_it_leaves_out(office):
    maestro = office()
    assert maestro.run("items", "list", "work", "--json") == []
    for n in range(52):
        maestro.add("work", {"odd": n % 2 == 1}, reference=f"R{n}")
    assert [item["reference"] for item in maestro.run("items", "list", "WORK", "--json")] == [
        f"R{n}" for n in range(52)
    ]
    assert len(maestro.run("items", "list", "work").splitlines()) == 51 and "50 of 52" in maestro.last.stderr
    [newest] = maestro.run("items", "list", "work", "--field", "odd=false", "--newest-first", "--limit", 1, "--json")
    assert newest["reference"] == "R50"


def test_a_filter_acts_only_after_its_count_is_confirmed(office):
    maestro = office()
    failing(maestro, 3)
    [group] = maestro.run("items", "failures", "work", "--json")
    retry = ("items", "retry", "--queue", "work", "--cause", group["key"], "--set", "by=2")
    assert "would retry 3 items" in maestro.run(*retry, "--dry-run")
    with pytest.raises(MaestroError, match="Pass --yes"):
        maestro.run(*retry)
    assert maestro.drain() == 0
    assert maestro.run(*retry, "--yes", "--json")["done"] == maestro.drain() == 3
    [health] = maestro.run("status", "--json")["queues"]
    assert (health["counts"]["successful"], health["retries"]["cured"]) == (3, 3)


def test_each_action_by_id(office, tmp_path):
    maestro = office()
    [failed] = failing(maestro, 1)
    new = maestro.add("work", reference="new")
    maestro.run("items", "postpone", new.id, "--until", "2h")
    maestro.run("items", "change", new.id, failed.id, "--set-priority", "HIGH", "--set-deadline", "2099-01-31")
    maestro.run("items", "comment", failed.id, "--text", "Asked finance")
    assert "Only failed" in maestro.run("items", "review", failed.id, new.id, exits=1)
    shown = maestro.run("items", "show", failed.id, "--json")
    assert (shown["priority"], shown["deadline"], shown["review"]) == ("high", "2099-01-31T23:59:59Z", "verified")
    assert shown["comments"][0]["text"] == "Asked finance" and maestro.drain() == 0
    maestro.run("items", "abandon", new.id, "--reason", "Paid by hand")
    maestro.run("items", "delete", new.id)
    assert "Abandoned. Paid by hand" in maestro.run("logs", "--item", new.id, "--level", "warning")
    (tmp_path / "mended.json").write_text('{"by": 1, "é": 2}', "utf-16")
    maestro.run("items", "retry", failed.id, "--payload", tmp_path / "mended.json")
    assert (maestro.item(new).status, maestro.item(failed).specific_data) == ("deleted", {"by": 1, "é": 2})


def test_a_sample_first_retry_is_started_shown_and_cancelled(office):
    maestro = office()
    failing(maestro, 4)
    start = ("items", "retry", "--queue", "work", "--sample", 2, "--yes", "--json")
    cancelled = maestro.run(*start)
    assert "cancelled" in maestro.run("items", "samples", cancelled["id"], "--cancel")
    maestro.drain()
    run = maestro.run(*start)
    maestro.drain()
    advance_sample_retries(maestro.workspace.database)
    shown = maestro.run("items", "samples", run["id"], "--json")
    assert (shown["status"], [each["state"] for each in shown["items"]]) == ("stopped", ["failed"] * 2 + ["held"] * 2)
    assert len(maestro.run("items", "samples").splitlines()) == 2


def test_pause_and_resume_say_who_and_why(office):
    maestro = office()
    maestro.replace("per_item_action")
    maestro.add("work", reference="a")
    maestro.run("queues", "pause", "work", "--reason", "ERP upgrade")
    assert "ERP upgrade" in maestro.run("status", "work") and "paused already" in maestro.run("queues", "pause", "work")
    assert maestro.drain() == 0 and "paused" in maestro.run("queues", "list")
    assert 'maestro_queues_paused{queue="work"} 1.0' in maestro.run("status", "--metrics")
    maestro.run("queues", "resume", "work")
    assert maestro.drain() == 1


def test_tasks_are_completed_and_instances_cancelled(office):
    maestro = office(with_review())
    maestro.stub()
    approved, cancelled, abandoned = (maestro.add("work", reference=name) for name in "abc")
    maestro.drain()
    task = maestro.run("tasks", "list", "work", "--json")[0]
    maestro.run("tasks", "complete", task["id"], "--answer", "note=fine")
    [instance] = maestro.run("instances", "list", "--item", cancelled.id, "--status", "waiting", "--json")
    assert "start > prepare > review" in maestro.run("instances", "show", instance["id"])
    assert "is abandoned" in maestro.run("instances", "cancel", instance["id"])
    maestro.run("items", "abandon", abandoned.id)
    maestro.drain()
    assert (maestro.instance(approved).variables["note"], maestro.item(approved).status) == ("fine", "successful")
    assert maestro.instance(abandoned).status == "cancelled" and maestro.run("tasks", "list", "--json") == []


def test_a_message_is_delivered_or_kept(office):
    maestro = office(dispatcher=d.process("start > paid > end", d.catch("paid", d.message("paid"))))
    maestro.stub()
    dispatch = maestro.dispatch("load")
    assert maestro.run("message", "send", "paid", "--payload", '{"by": 7}', "--json")["outcome"] == "delivered"
    maestro.drain()
    assert (maestro.instance(dispatch).status, maestro.instance(dispatch).variables["by"]) == ("completed", 7)
    assert "kept for 1h" in maestro.run("message", "send", "paid", "--correlation", "x")


@sqlite_only
def test_users_text_cannot_steer_the_terminal(office):
    maestro = office(with_review(d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"x": "=vars.queueItem"}})))

    def prepare(task):
        task.log(STEERING)
        task.progress(STEERING)
        if task.item.reference != "waits":
            raise ValueError(STEERING)

    maestro.replace("prepare", prepare)
    maestro.replace("per_item_action")
    # A cause leaves out the reference and the payload's values, so these differ from the reason.
    item, _ = (maestro.add("work", {STEERING: f"{STEERING}!"}, reference=name) for name in (f"{STEERING}!", "waits"))
    maestro.drain()
    maestro.run("queues", "pause", "work", "--reason", STEERING)
    showing = [
        *(("items", "comment", item.id, "--text", STEERING), ("items", "list", "work"), ("items", "show", item.id)),
        *(("items", "failures", "work"), ("status",), ("logs",), ("tasks", "list"), ("instances", "list")),
        *(("instances", "show", maestro.instance(item).id), ("items", "export", "work", "--format", "jsonl")),
    ]
    for command in showing:
        shown = maestro.run(*command, color=True)
        assert "[red]x[/red]" in shown and shown.replace("\n", "").isprintable(), command


@sqlite_only
def test_an_export_is_masked_on_request_and_overwrites_nothing(office, tmp_path):
    maestro = office(settings='sensitive = ["iban"]')
    maestro.add("work", {"iban": "PT500002"}, reference="a")
    assert "PT500002" in maestro.run("items", "export", "work")
    maestro.run("items", "export", "work", "--masked", "--output", tmp_path / "out.jsonl")
    with pytest.raises(MaestroError, match="exists already"):
        maestro.run("logs", "--output", tmp_path / "out.jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_bytes())["specific_data"] == {"iban": "•••"}


@sqlite_only
def test_a_mistake_is_named_and_changes_nothing(office, tmp_path):
    maestro = office()
    [item] = failing(maestro, 1)
    (tmp_path / "list.json").write_text("[1]")
    (tmp_path / "twice.json").write_text('{"by": 1, "by": 2}')
    mistakes = {
        ("items", "retry", item.id, "--payload", tmp_path / "twice.json"): "twice.json has the key .by. twice",
        ("items", "list", "wrok"): "Did you mean 'work'",
        ("items", "show", 10**18): "There is no item",
        ("items", "show", 10**30): "less than or equal to",
        ("items", "resolve", item.id): "Pass --done or --not-done",
        ("items", "delete"): "Name the items",
        ("items", "delete", item.id, 999_999): "There is no item 999999",
        ("items", "delete", "--queue", "work", "--reference", "", "--yes"): "'reference' is empty",
        ("items", "delete", "--queue", "", "--yes"): "There is no queue",
        ("items", "change", item.id, "--priority", "high"): "--set-priority",
        ("items", "retry", item.id, "--payload", tmp_path / "list.json"): "one JSON object",
        ("items", "retry", item.id, "--payload", tmp_path / "none.json"): "cannot be read",
        ("items", "retry", item.id, "--batch", 5): "Add --sample",
        ("items", "retry", "--queue", "work", "--sample", 0, "--yes"): "greater than or equal to 1",
        ("items", "export", "work", "--output", tmp_path / "a.ods"): "a.csv",
        ("instances", "show", "nothing"): "There is no instance",
        ("tasks", "complete", 7): "There is no open task",
        ("logs", "--level", "loud"): "Choose from",
        ("queues", "purge", "work"): "keeps everything",
        ("status", "--window", "0s"): "The window",
    }
    before = maestro.history(item)
    for words, message in mistakes.items():
        with pytest.raises(MaestroError, match=message):
            maestro.run(*words)
    assert maestro.history(item) == before


@sqlite_only
def test_a_purge_is_counted_and_then_done(office, monkeypatch):
    maestro = office()
    failing(maestro, 2)
    maestro = office(settings='retention = "1ms"')
    assert maestro.run("queues", "purge", "work", "--dry-run", "--json")["items"] == 2
    assert "  failed: 2 -> 0\n" in maestro.run("queues", "purge", "work", "--dry-run")
    with monkeypatch.context() as terminal:
        terminal.setattr("typer.testing._NamedTextIOWrapper.isatty", lambda _: True)
        maestro.run("queues", "purge", "work", input="n\n", exits=1)
    assert "R0  status: failed -> new; attempt: 1 -> 2" in maestro.run("items", "retry", "--queue", "work", "--dry-run")
    assert maestro.run("queues", "purge", "work") == "Removed 2 items and 0 dispatch reports.\n"


def test_times_in_the_history_are_shown_in_the_projects_zone(office):
    maestro = office(top='timezone = "America/Sao_Paulo"')
    item = maestro.add("work", {}, reference="A")
    maestro.run("items", "postpone", item.id, "--until", "2999-07-10T14:30:00.25")
    assert "Postponed until 2999-07-10 14:30:00 -03." in maestro.run("items", "show", item.id)


def test_a_new_items_payload_is_edited_in_place(office):
    maestro = office()
    [failed] = failing(maestro, 1)
    new = maestro.add("work", {"by": 1, "code": "A"}, reference="new")
    report = maestro.run("items", "edit", new.id, failed.id, "--set", "code=007", "--set", "by=2", "--json", exits=1)
    assert [each["done"] for each in report["items"]] == [False, True]
    assert [each.specific_data for each in maestro.attempts_of(new)] == [{"by": 2, "code": "007"}]


def test_a_queue_is_deleted_only_after_its_count_is_confirmed(office):
    maestro = office()
    caller = Caller.local(maestro.workspace)
    CreateQueue(name="spare").run(caller)
    maestro.act(maestro.add("spare", reference="a"), "abandon")
    assert maestro.run("queues", "delete", "spare", "--dry-run", "--json") == {"queue": "spare", "items": 1}
    with pytest.raises(MaestroError, match="Pass --yes"):
        maestro.run("queues", "delete", "spare")
    maestro.act(maestro.add("spare", reference="b"), "abandon")
    with pytest.raises(MaestroError, match="since they were counted"):
        DeleteQueue(queue="spare", items=1).run(caller)
    assert maestro.run("queues", "delete", "spare", "--yes") == "Deleted the queue spare and 2 items.\n"
    assert [each["queue"] for each in maestro.run("queues", "list", "--json")] == ["work"]


def without_the_queue(tmp_path, top=""):
    (tmp_path / "maestro.toml").write_text(f"{top}\n[queues.other]\n")


def test_a_queue_that_was_taken_out_of_the_settings_is_deleted_once_nothing_uses_it(office, tmp_path):
    wait = d.catch("later", d.timer("PT1H"))
    maestro = office(d.process("start > set_successful > later", wait))
    item = maestro.add("work", reference="a")

    def refusal():
        with pytest.raises(MaestroError) as raised:
            maestro.run("queues", "delete", "work", "--yes")
        return str(raised.value)

    assert "is declared in maestro.toml. To delete it, first take it out" in refusal()
    maestro.drain()
    without_the_queue(tmp_path, 'project = "another"')
    assert f"belongs to the project '{maestro.workspace.project.name}'" in refusal()
    without_the_queue(tmp_path)
    assert f"`instances cancel {maestro.instance(item).id}`" in refusal()
    maestro.run("instances", "cancel", maestro.instance(item).id)
    with working(maestro):
        eventually(lambda: "work" in drained_queues(maestro))
        assert "still drains the queue" in refusal()
    assert maestro.run("queues", "delete", "work", "--dry-run", "--json") == {"queue": "work", "items": 1}
    assert maestro.run("queues", "delete", "work", "--yes") == "Deleted the queue work and 1 item.\n"
    assert [each["queue"] for each in maestro.run("queues", "list", "--json")] == ["other"]


def drained_queues(maestro):
    with maestro.workspace.database.read() as tx:
        return [name for worker in live_workers(tx) for name in worker.report.queues]


@sqlite_only
def test_a_queue_without_a_recorded_owner_is_adopted_before_it_is_deleted(office, tmp_path):
    maestro = office()
    maestro.workspace.queue("work")
    with maestro.workspace.database.write() as tx:
        tx.execute(update(queues).values(project=None))
    declared = (tmp_path / "maestro.toml").read_text()
    without_the_queue(tmp_path)
    with pytest.raises(MaestroError, match="queues adopt work"):
        maestro.run("queues", "delete", "work", "--yes")
    (tmp_path / "maestro.toml").write_text(declared)
    maestro.run("queues", "adopt", "work")
    without_the_queue(tmp_path)
    with pytest.raises(MaestroError, match="no longer has it"), maestro.workspace.database.write() as tx:
        change_queue(tx, load_project(tmp_path), get_queue(tx, "work"), Declaration(name="work"))
    maestro.run("queues", "delete", "work", "--yes")


@sqlite_only
def test_opposite_switches_are_refused_together(office):
    maestro = office()
    [item] = failing(maestro, 1)
    for words in (("retry", "--resume", "--repeat"), ("resolve", "--done", "--not-done")):
        with pytest.raises(MaestroError, match="only one of"):
            maestro.run("items", *words, item.id)


def test_help_loads_no_command():
    program = "from maestro_queues.cli.main import main\ntry: main()\nfinally: print(*__import__('sys').modules)"
    printed = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True).stdout
    assert "Find items" in printed and "cli.commands" not in printed and "sqlalchemy" not in printed
    assert sorted(COMMANDS) == [module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__)]
