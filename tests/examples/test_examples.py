"""The example projects do what their READMEs say."""

import json
import re
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from maestro_queues.runtime.deployment import load_deployments
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.task_endings import complete_task
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker
from tests.patterns.stored import items_of

ROOT = Path(__file__).parents[2]


def copy_of(name, tmp_path):
    return shutil.copytree(ROOT / "bpmn" / name, tmp_path / name, ignore=shutil.ignore_patterns(".maestro"))


def postings(folder):
    with closing(sqlite3.connect(folder / ".maestro" / "ledger.db")) as books:
        return books.execute("SELECT invoice, cents FROM postings ORDER BY voucher").fetchall()


def test_the_examples_and_the_starter_diagrams_lint_clean(cli):
    linted = cli("lint", ROOT / "bpmn", ROOT / "patterns", "--strict")
    assert linted.returncode == 0, linted.stdout


def test_invoices_meet_every_outcome_and_none_is_posted_twice(cli, tmp_path):
    folder = copy_of("invoices", tmp_path)
    counts = re.findall(r"^\| (\d+) \|", (folder / "README.md").read_text("utf-8"), re.MULTILINE)
    rejected, skipped, at_once, retried, failed, postponed = map(int, counts)

    first = cli("run", "--json", "--project", folder)
    report = json.loads(first.stdout)["dispatchers"]["load-invoices"]
    assert (first.returncode, report["read"]) == (1, 315)
    assert (len(report["rejected"]), report["duplicates"]) == (rejected, skipped)
    found = items_of(folder)
    assert Counter((item["status"], item["attempt"], (item["failure"] or {}).get("type")) for item in found) == {
        ("successful", 1, None): at_once,
        ("retried", 1, "technical"): retried,
        ("successful", 2, None): retried,
        ("failed", 1, "business"): failed,
        ("new", 1, None): postponed,
    }
    posted = postings(folder)
    paid = {item["reference"]: item for item in found if item["status"] == "successful"}
    assert sorted(posted) == sorted((key, round(item["specific_data"]["amount"] * 100)) for key, item in paid.items())
    ranks = [["critical", "high", "normal", "low"].index(paid[invoice]["priority"]) for invoice, _ in posted]
    assert ranks == sorted(ranks)

    again = json.loads(cli("run", "--json", "--project", folder).stdout)
    assert again["dispatchers"]["load-invoices"]["added"] == 0
    assert items_of(folder) == found
    assert postings(folder) == posted


def test_claims_are_paid_reviewed_timed_out_or_caught_by_the_net(cli, tmp_path):
    folder = copy_of("expenses", tmp_path)
    assert cli("run", "--project", folder).returncode == 0
    with Workspace.open(folder) as workspace:
        deployments = load_deployments(workspace.project)
        with workspace.database.write() as tx:
            tasks = {task.reference: task for task in list_tasks(tx)}
            assert set(tasks) == {"EXP-102", "EXP-103", "EXP-105"}
            assert tasks["EXP-103"].inputs["concerns"] == ["No receipt for: Taxi"]
            complete_task(tx, tasks["EXP-102"].id, action="Approve")
            complete_task(tx, tasks["EXP-103"].id, action="Reject", answers={"Comment": "Ask the driver"})
        Worker(workspace, deployments).run(drain=True)
        workspace.database.clock.advance(timedelta(days=2))
        Worker(workspace, deployments).run(drain=True)

    results = {
        item["reference"]: item["output"] or (item["failure"]["type"], item["failure"]["reason"])
        for item in items_of(folder)
    }
    assert results == {
        "EXP-101": {"paid": 96.3},
        "EXP-102": {"paid": 680.4},
        "EXP-103": ("business", "Rejected: Ask the driver"),
        "EXP-104": ("business", "The employee's bank account is closed"),
        "EXP-105": ("business", "Not reviewed in two days"),
        "EXP-106": {"paid": 9},
    }
