"""From an empty project to marked items, by clicks and typing alone."""

import json
import subprocess
import sys

from maestro_queues.testing import Maestro
from tests.designer.hands import add, click, deselect, expect, field, findings, save, select, shape, unfold, write

SETTINGS = """
[queues.claims]
performer = "performer.bpmn"
schema = "claim.schema.json"

[queues.payments]
"""
SCHEMA = {"properties": {"net": {"type": "number"}, "tax": {"type": "number"}}, "required": ["net", "tax"]}
PROVED = "Proved: every run marks its item exactly once."


def test_a_performer_is_drawn_proved_tried_saved_and_run(design, cli, tmp_path):
    (tmp_path / "maestro.toml").write_text(SETTINGS)
    (tmp_path / "claim.schema.json").write_text(json.dumps(SCHEMA))
    with design(tmp_path) as page:
        click(page, "Create performer.bpmn")
        page.get_by_label("No branch that postpones").check()
        click(page, "Create")
        draw_script(page)
        draw_approval(page)
        draw_queue_node(page)
        click(page, "Add the failure net")
        expect(findings(page).get_by_role("heading")).to_have_text(PROVED)
        draw_timer_and_cure_it(page, tmp_path)
        try_it(page)
        save(page)
    assert not (tmp_path / ".maestro").exists()
    assert cli("lint", "--strict", cwd=tmp_path).returncode == 0
    assert "1 passed" in run_pytest(tmp_path)
    run_on_a_worker(cli, tmp_path)


def draw_script(page):
    select(page, "per_item_action")
    expect(page.locator(".copyable")).to_contain_text('@handler("per_item_action")')
    page.keyboard.press("Delete")
    select(page, "start")
    add(page, "Script", "script")
    write(page, "Name", "Add the tax")
    field(page, "JavaScript").fill("return vars.queueItem.net + ")
    field(page, "JavaScript").press_sequentially("vars.queueItem.t")
    page.get_by_role("option", name="vars.queueItem.tax number").click()
    expect(field(page, "JavaScript")).to_have_value("return vars.queueItem.net + vars.queueItem.tax")
    write(page, "Output 1", "total")


def draw_approval(page):
    add(page, "Human task", "human_task")
    write(page, "Name", "Approve the claim")
    write(page, "Options", "Pay, Refuse")
    write(page, "Assignee", "finance")
    write(page, "Add to data to show", "total")
    write(page, "Data to show: total", "=vars.total")
    write(page, "Add a form field", "Comment")
    write(page, "Output 1", "decision")
    select(page, "outcome_gate")
    write(page, "To Set failed", 'vars.decision == "Refuse"')


def draw_queue_node(page):
    deselect(page)
    page.locator('.djs-element[data-element-id="outcome_gate_to_set_successful_label"]').click()
    add(page, "Create queue item", "create_queue_item")
    write(page, "Name", "Order the payment")
    field(page, "Queue").select_option("payments")
    write(page, "Add to payload", "amount")
    write(page, "Payload: amount", "=vars.total")


def draw_timer_and_cure_it(page, folder):
    select(page, "human_task")
    add(page, "Time limit", "time_limit")
    write(page, "Time", "P2D")
    write(page, "Name", "Two days")
    add(page, "End", "end")
    expect(findings(page).get_by_role("heading")).to_have_text("1 error")

    page.get_by_role("button", name="error: unmarked-path").click()
    expect(page.locator('.run [aria-current="true"]')).to_have_text("'end' ends this path")
    expect(shape(page, "time_limit")).to_contain_class("passed")
    click(page, "Back")
    expect(page.locator('.run [aria-current="true"]')).to_contain_text("'Two days' fires and interrupts")
    expect(shape(page, "end")).not_to_contain_class("passed")

    click(page, "Keep as a test")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(folder / download.value.suggested_filename)
    click(page, "Close")
    save(page)
    assert "1 failed" in run_pytest(folder)

    click(page, "Add Set failed")
    expect(field(page, "Id")).to_have_value("set_failed_3")
    write(page, "Name", "Nobody decided")
    expect(findings(page).get_by_role("heading")).to_have_text(PROVED)


def try_it(page):
    page.get_by_role("tab", name="Try it").click()
    field(page, "Item").fill('{"net": 100, "tax": 21}')
    click(page, "Run")
    expect(page.locator(".values")).to_have_text("total = 121")
    expect(shape(page, "human_task")).to_contain_class("current")
    field(page, "Comment").fill("Fine")
    click(page, "Pay")
    expect(page.locator(".verdict")).to_have_text("Marked successful")
    expect(page.get_by_role("region", name="Result")).to_contain_text('payments: TRY-1{"amount":121}')
    expect(shape(page, "set_successful")).to_contain_class("passed")
    expect(shape(page, "set_failed")).not_to_contain_class("passed")

    click(page, "Run")
    click(page, "Let the next timer fire")
    expect(page.locator(".verdict")).to_have_text("Marked failed: Nobody decided")

    page.get_by_role("tab", name="Properties").click()
    select(page, "time_limit")
    unfold(page, "Id and notes")
    write(page, "Notes", "Finance has two days.")


def run_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def run_on_a_worker(cli, folder):
    (folder / "claims.csv").write_text("reference,net,tax\nA,100,21\nB,5,1\nC,7,1\n")
    assert cli("add", "claims", "claims.csv", cwd=folder).returncode == 0
    assert cli("run", cwd=folder).returncode == 0
    with Maestro(folder, f"sqlite:///{folder / '.maestro' / 'queues.db'}") as maestro:
        paid, refused, _ = claims = maestro.items("claims")
        [task] = maestro.tasks(paid)
        assert (task.assignee, task.options, task.inputs) == ("finance", ["Pay", "Refuse"], {"total": 121})
        maestro.complete(paid, "Pay", Comment="Fine")
        maestro.complete(refused, "Refuse")
        maestro.advance(days=2)
        maestro.drain()
        assert [maestro.item(each).status for each in claims] == ["successful", "failed", "failed"]
        assert maestro.item(claims[2]).failure.reason == "Nobody decided"
        assert [(each.reference, each.specific_data) for each in maestro.items("payments")] == [("A", {"amount": 121})]
