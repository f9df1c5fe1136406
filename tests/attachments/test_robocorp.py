"""Robots written for Control Room, run by the real `robocorp.tasks` and `robocorp.workitems`."""

import os
import subprocess
import sys

import pytest

from maestro_queues.client import Client
from tests.api.server import ok
from tests.attachments.project import served

ROBOT = """
from pathlib import Path
from robocorp import workitems
from robocorp.tasks import task

@task
def produce():
    Path("bill.txt").write_text("bill")
    for case in ("good", "blocked", "down"):
        workitems.outputs.create({"case": case, "iban": "PT50123456"}, files=["bill.txt"])

@task
def consume():
    for item in workitems.inputs:
        with item:
            case, text = item.payload["case"], item.get_file("bill.txt", "got.txt").read_text()
            workitems.outputs.create([case, text, item.payload["iban"]], files=["got.txt"])
            if case == "blocked":
                raise workitems.BusinessException("The supplier is blocked", code="BLOCKED")
            if case == "down":
                raise workitems.ApplicationException("The ERP is down")
            item.payload = {"posted": True}
            item.add_file("got.txt", "receipt.txt")
            item.remove_file("bill.txt")
            item.save()

@task
def finish():
    workitems.outputs.create({"got": workitems.inputs.current.payload}, files=["got.txt"])

@task
def twice():
    for amount in (1, 1, 2):
        workitems.outputs.create({"id": "INV-1", "amount": amount})

@task
def receipt():
    with workitems.inputs.current:
        output = workitems.outputs.create({}, save=False)
        output.add_file("tasks.py", "12:30.txt")
        output.save()
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "tasks.py").write_text(ROBOT)
    with served(tmp_path, rate="2/1s") as running:
        yield running


def run(site, task, exits=0, **settings):
    settings |= {"URL": site.url, "TOKEN": site.token("robot")}
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RC_", "ROBOT_"))}
    environment |= {f"MAESTRO_QUEUES_{name}": value for name, value in settings.items()}
    environment["RC_WORKITEM_ADAPTER"] = "maestro_queues.client.robocorp.Adapter"
    command = [sys.executable, "-m", "robocorp.tasks", "run", "tasks.py", "-t", task]
    folder = site.workspace.project.root
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == exits, done.stdout + done.stderr


def items(site, queue):
    api = site.client()
    return [ok(api.get(f"/items/{each['id']}")) for each in ok(api.get("/items", params={"queue": queue}))["items"]]


def names(item):
    return [each["name"] for each in item["attachments"]]


def test_three_steps_pass_on_payloads_and_files(site):
    run(site, "produce", OUTPUT_QUEUE="outside")
    run(site, "consume", INPUT_QUEUE="outside", OUTPUT_QUEUE="next")
    good, blocked, down, again = items(site, "outside")
    assert (good["status"], good["output"], names(good)) == (
        "successful",
        {"payload": {"posted": True}},
        ["receipt.txt"],
    )
    assert (blocked["failure"]["type"], blocked["failure"]["reason"]) == (
        "business",
        "BLOCKED: The supplier is blocked",
    )
    assert (down["status"], again["status"], again["failure"]["type"]) == ("retried", "failed", "technical")
    run(site, "finish", INPUT_QUEUE="next")
    [last] = items(site, "next")
    assert last["output"] == {"outputs": [{"got": ["good", "bill", "PT50123456"]}]}
    assert names(last) == ["got.txt", "output-1-got.txt"]


def test_a_repeated_output_is_skipped_and_one_that_differs_fails_its_input(site):
    with Client(site.url, site.token()) as client:
        client.add("outside", {}, reference="a")
    run(site, "twice", INPUT_QUEUE="outside", OUTPUT_QUEUE="next", OUTPUT_REFERENCE="id")
    assert [(each["reference"], each["specific_data"]["amount"]) for each in items(site, "next")] == [("INV-1", 1)]
    [failed] = items(site, "outside")
    assert failed["failure"]["type"] == "business" and "Output item 3 was refused" in failed["failure"]["reason"]


def test_an_input_is_not_retried_after_we_have_refused_a_file_of_its_output(site):
    with Client(site.url, site.token()) as client:
        client.add("outside", {}, reference="a")
    run(site, "receipt", exits=1, INPUT_QUEUE="outside", OUTPUT_QUEUE="next")
    [failed] = items(site, "outside")
    assert (failed["status"], failed["failure"]["type"]) == ("failed", "technical")
