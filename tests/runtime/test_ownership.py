"""Two projects with one database, and what each command may store."""

import json
import shutil
from contextlib import closing
from itertools import count

import pytest
from sqlalchemy import update

from maestro_queues.patterns.starter import write_starter
from maestro_queues.project.folder import load_project
from maestro_queues.queues.queue import list_queues
from maestro_queues.queues.tables import queues
from maestro_queues.store.database import Database
from tests.engine import diagrams as d
from tests.faults.launcher import Program, until
from tests.runtime.projects import sqlite_only

PERFORMED = '[queues.orders]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\n'
LOADED = '[dispatchers.load]\ndiagram = "dispatcher.bpmn"\nqueue = "orders"\nsource = "orders.csv"\n'
HANDLERS = "from maestro_queues import handler\n@handler('per_item_action')\ndef act(task): pass"


class Folder:
    def __init__(self, path, url, settings):
        self.path, self.url, self._runs = path, url, count()
        path.mkdir()
        (path / "performer.bpmn").write_bytes(d.performer())
        (path / "dispatcher.bpmn").write_bytes(d.process("start > fetch_source > bulk_add > end"))
        (path / "handlers.py").write_text(HANDLERS)
        (path / "orders.csv").write_text(f"reference,amount\n{path.name}-1,5\n")
        self.configure(settings)

    def configure(self, settings):
        (self.path / "maestro.toml").write_text(settings)

    def start(self, *arguments):
        database = ["--database", self.url] if self.url else []
        return Program([*arguments, "--project", self.path, *database], self.path / f"run-{next(self._runs)}")

    def run(self, *arguments, code=0):
        program = self.start(*arguments)
        assert program.wait() == code and "Traceback" not in program.log, program.log
        return program

    def add(self, *options, code=0):
        return self.run("add", "orders", self.path / "orders.csv", *options, code=code)

    def statuses(self):
        return [item["status"] for item in json.loads(self.run("items", "list", "orders", "--json").out)]


@pytest.fixture
def url(kind, kept_databases):
    return kept_databases(kind)


@pytest.fixture
def folder(tmp_path, url):
    return lambda name, settings=PERFORMED: Folder(tmp_path / name, url, settings)


@pytest.fixture
def stored(url):
    with closing(Database(url)) as database:

        def read():
            with database.read() as tx:
                return list_queues(tx)

        read.database = database
        yield read


def test_another_project_may_add_but_not_perform_change_or_purge(folder, stored):
    billing, mailing = folder("billing", PERFORMED + 'retention = "90d"'), folder("mailing", PERFORMED + LOADED)
    billing.add()
    before = stored()
    for command in (["work", "--drain"], ["run"], ["serve", "--port", 0], ["queues", "purge", "orders"]):
        refusal = mailing.run(*command, code=2).log
        assert "belongs to the project 'billing'" in refusal and "queues adopt orders" in refusal
    assert billing.statuses() == ["new"]

    mailing.configure(PERFORMED + 'retention = "1s"')
    assert "leave retention out of [queues.orders]" in mailing.add(code=2).log
    mailing.configure("[queues.orders]\n" + LOADED)
    mailing.run("dispatch", "load")
    assert (billing.statuses(), stored()) == (["new", "new"], before)


def test_another_projects_worker_applies_no_retention_to_the_queue(folder):
    brief = '[queues.orders]\nretention = "1ms"\n'
    billing, mailing = folder("billing", brief), folder("mailing", brief + PERFORMED.replace("orders", "letters"))
    billing.add()
    billing.run("items", "delete", "--queue", "orders", "--yes")
    mailing.run("work", "--drain")
    assert billing.statuses() == ["deleted"]
    billing.run("queues", "purge", "orders")
    assert billing.statuses() == []


def test_a_dispatchers_name_is_not_shared_with_one_that_feeds_another_projects_queue(folder):
    settings = PERFORMED + LOADED
    billing, mailing = folder("billing", settings), folder("mailing")
    mailing.configure(settings.replace('"orders"', '"letters"').replace("queues.orders", "queues.letters"))
    billing.run("dispatch", "load")
    assert "Rename [dispatchers.load]" in mailing.run("work", "--drain", code=2).log
    billing.configure(settings.replace('"orders"', '"bills"').replace("queues.orders", "queues.bills"))
    billing.run("dispatch", "load")


def test_two_folders_with_one_name_in_their_settings_are_one_project(folder):
    first, second = (folder(name, 'project = "billing"\n' + PERFORMED) for name in ("release-1", "release-2"))
    first.add()
    second.run("work", "--drain")
    assert first.statuses() == ["successful"]


def test_a_queue_is_handed_over_on_purpose_and_its_former_workers_leave_it(folder, stored):
    old, new = folder("old"), folder("new", PERFORMED + "max_postponements = 7")
    old.add()
    worker = old.start("work")
    try:
        until(lambda: old.statuses() == ["successful"])
        new.run("queues", "adopt", "orders")
        until(lambda: "now belongs to the project 'new'" in worker.log)
        new.add()
        assert "now belongs to the project 'new', and no longer to 'old'" in new.run("logs", "orders").out
        assert new.statuses() == ["successful", "new"]
    finally:
        worker.kill()
    assert [(queue.project, queue.policy.max_postponements) for queue in stored()] == [("new", 7)]
    old.run("work", "--drain", code=2)


def test_a_queue_without_an_owner_goes_to_the_project_that_performs_it(folder, stored):
    performing, feeding = folder("performing"), folder("feeding", "[queues.orders]")
    performing.add()
    with stored.database.write() as tx:
        tx.execute(update(queues).values(project=None))
    feeding.add()
    assert [(queue.project, queue.has_performer) for queue in stored()] == [(None, True)]
    performing.run("work", "--drain")
    assert [queue.project for queue in stored()] == ["performing"]


def test_the_database_in_a_projects_folder_stays_its_own_under_any_name(tmp_path):
    project = Folder(tmp_path / "before", None, PERFORMED)
    project.add()
    project.path = shutil.move(project.path, tmp_path / "after")
    project.run("work", "--drain")
    assert project.statuses() == ["successful"]


def test_init_gives_folders_of_one_name_different_projects(tmp_path):
    folders = [tmp_path / parent / 'pedidos "de" março\\' for parent in "ab"]
    for each in folders:
        write_starter(each)
    first, second = (load_project(each).name for each in folders)
    assert first != second and first.startswith("pedidos-de-março-")


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_dry_run_or_a_command_about_something_else_stores_no_settings(folder, stored, is_stored):
    project = folder("billing", PERFORMED + LOADED)
    if is_stored:
        project.add()
    before = stored()
    project.configure(PERFORMED + 'unique_reference = "off"\nretention = "1s"\n' + LOADED)
    project.add("--dry-run")
    for command in ("dispatch load --dry-run", "queues purge orders --dry-run", "message send other", "token list"):
        project.run(*command.split())
    assert stored() == before and len(before) == is_stored


@sqlite_only
def test_a_dry_run_tries_the_rules_in_the_file_and_not_the_stored_ones(folder):
    project = folder("billing", PERFORMED + 'unique_reference = "off"')
    project.add()
    project.configure(PERFORMED)
    assert json.loads(project.add("--dry-run", "--json").out)["duplicates"] == 1
