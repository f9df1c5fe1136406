"""An operator's day in Chromium, against `serve` itself. Any error in the browser's console fails the test."""

import os
import re
import shutil
import signal
from contextlib import contextmanager

import pytest

from maestro_queues.access.tokens import revoke_token
from maestro_queues.queues import history
from tests.api.server import eventually
from tests.console.shop import EXAMPLES, MARKUP, claim
from tests.faults.launcher import Program, until

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

layout_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
HEADER = "reference,supplier,amount,currency,issued,purchase_order,goods_received\n"


@pytest.fixture
def shop(shop_on_each_database):
    return shop_on_each_database


@contextmanager
def serve(example, folder, database_url, page):
    """Signs in with the link that it prints."""
    shutil.copytree(EXAMPLES / example, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    server = Program(["serve", "--port", "0", "--project", folder, "--database", database_url], folder / "server")
    try:
        page.goto(until(lambda: re.search(r"(http\S+/sign-in\S+)\n", server.out), "the link")[1])
        yield
        page.close()
    finally:
        server.send(signal.SIGTERM)
        server.wait()
        print(server.log)


def enter(page, shop, name="ana"):
    page.goto(shop.url)
    page.get_by_label("Token").fill(shop.served.token("operator", name=name))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def test_upload_find_the_failure_group_fix_one_and_retry_the_rest_sample_first(page, tmp_path, database_url):
    rows = [f"N-{number},Alder,{6000 + number},EUR,2026-03-02,,true\n" for number in range(6)]
    rows += ["N-ok,Alder,10,EUR,2026-03-02,,true\n", "N-bad,Alder,plenty,EUR,2026-03-02,,true\n"]
    file = {"name": "march.csv", "mimeType": "text/csv", "buffer": (HEADER + "".join(rows)).encode()}
    with serve("invoices", tmp_path / "invoices", database_url, page):
        click(page, "Upload a file")
        page.get_by_label("File").set_input_files(file)
        click(page, "Preview", "button")
        expect(page.locator("#outcome")).to_contain_text("'plenty' is not a number")
        with page.expect_download() as download:
            click(page, "Download the rejected rows", "button")
        assert download.value.suggested_filename == "rejected-rows.csv"
        click(page, "Add 7 items", "button")
        expect(page.get_by_role("status")).to_have_text("Added 7 items.")

        click(page, "invoices")
        group = page.locator("#causes").get_by_role("row").filter(has_text="needs a purchase order")
        expect(group.get_by_role("cell", name="6", exact=True)).to_be_visible()
        group.get_by_role("link").first.click()
        click(page, "N-0")
        expect(page.locator(".node.failed")).to_contain_text(["Post the invoice", "Set failed"])
        click(page, "Fix and retry")
        payload = page.get_by_role("textbox", name="Payload")
        payload.fill(payload.input_value().replace("6000", "600"))
        click(page, "Save and retry", "button")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Successful")
        expect(page.get_by_role("region", name="Attempts")).to_contain_text("needs a purchase order")

        # The cause is not mended, so the sample fails, and the others must not be retried.
        click(page, "invoices")
        click(page, "Retry a sample first")
        page.get_by_label("Sample size").fill("1")
        click(page, "Retry the sample", "button")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Stopped")
        expect(page.get_by_role("link", name="Held back")).to_contain_text("4")


@layout_only
def test_a_queues_figures_fill_their_rows(page, shop):
    enter(page, shop)
    click(page, "claims")
    expect(page.locator(".tiles.eight > *")).to_have_count(8)
    for width in (390, 700, 1100, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        tops = page.locator(".tiles.eight > *").evaluate_all("tiles => tiles.map(tile => tile.offsetTop)")
        assert len({tops.count(top) for top in tops}) == 1


def test_a_sample_that_succeeds_releases_the_rest(page, shop):
    shop.failed(5)
    shop.maestro.replace("per_item_action", returns={})
    enter(page, shop)
    click(page, "claims")
    click(page, "Retry a sample first")
    page.get_by_label("Sample size").fill("2")
    click(page, "Retry the sample", "button")
    expect(page.get_by_role("link", name="Held back")).to_contain_text("3")
    eventually(lambda: shop.maestro.drain() == 0 and not shop.maestro.items("claims", "failed"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")
    assert len(shop.maestro.items("claims", "successful")) == 5


def test_run_a_dispatcher_and_complete_a_human_task(page, tmp_path, database_url):
    with serve("expenses", tmp_path / "expenses", database_url, page):
        click(page, "Dispatchers")
        click(page, "Run now", "button")
        expect(page.get_by_role("heading", level=1)).to_contain_text("3 to do")
        page.get_by_role("link", name="Inbox").click()
        click(page, "Review the claim of Jonas Weber")
        expect(page.locator(".node.waiting")).to_have_attribute("data-element", "review")
        page.get_by_label("Comment").fill("Too dear")
        click(page, "Reject", "button")
        expect(page.get_by_role("status")).to_contain_text("Reject: Review the claim of Jonas Weber")
        page.keyboard.press("/")
        page.keyboard.type("EXP-102\n")
        expect(page.locator("#heading")).to_contain_text("Too dear")


def test_the_overview_keeps_itself_current_until_the_token_is_revoked(page, shop):
    page.clock.install()
    enter(page, shop)
    expect(page.locator("#throughput rect.business")).to_have_count(0)
    shop.failed(2)
    page.clock.fast_forward(3000)
    expect(page.locator("#throughput")).to_contain_text("2 business failures")
    with shop.maestro.workspace.database.write() as tx:
        revoke_token(tx, "ana")
    page.clock.fast_forward(30_000)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@layout_only
def test_keys_themes_and_a_narrow_screen(page, shop):
    shop.fill()
    enter(page, shop)
    page.goto(f"{shop.url}/queues/claims/items")
    page.keyboard.type("jxjx")
    expect(page.locator("[data-scope]")).to_have_text("2 selected")
    page.keyboard.type("gi")
    expect(page.get_by_role("link", name=f"Review the claim of {MARKUP}")).to_be_visible()

    click(page, "Switch between light and dark", "button")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")

    page.set_viewport_size({"width": 360, "height": 700})
    for path in ("", "queues/claims", "queues/claims/items", "items/1", "items/4", "tasks/1", "logs", "dispatches/1"):
        page.goto(f"{shop.url}/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path

    shop.failed(1, "long" * 30)
    for path, part in (
        ("items/4", "[data-element=per_item_action].failed"),
        ("queues/claims/failures", "text=Retry a sample first"),
        ("queues/claims/items", "tbody td.wide"),
        ("dispatches", "text=Pause"),
    ):
        page.goto(f"{shop.url}/{path}")
        box = page.locator(part).first.bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"], path


def test_editing_a_new_item_keeps_its_hidden_value(page, shop):
    item = shop.add("one")
    enter(page, shop)
    page.goto(f"{shop.url}/items/{item.id}")
    click(page, "Edit the payload")
    payload = page.get_by_label("Payload")
    payload.fill(payload.input_value().replace("Lunch", "Dinner"))
    click(page, "Save", "button")
    expect(page.get_by_role("status").filter(has_text="Edited the item.")).to_be_visible()
    assert shop.maestro.item(item).specific_data == claim("Dinner")


def test_an_upload_survives_a_corrected_file_and_a_lost_answer(browser, tmp_path, database_url):
    file, row = tmp_path / "march.csv", "N-1,Alder,10,EUR,2026-03-02,,true\n"
    file.write_text(HEADER + row.replace("10", "plenty"))
    folder = tmp_path / "invoices"
    # Not the `page` fixture, since the browser reports each failed request as an error.
    with (
        browser.new_context() as context,
        serve("invoices", folder, database_url, page := context.new_page()),
    ):
        click(page, "Upload a file")
        page.get_by_label("File").set_input_files(file)
        click(page, "Preview", "button")
        expect(page.locator("#outcome")).to_contain_text("'plenty' is not a number")
        file.write_text(HEADER + row)
        os.utime(file, (0, 0))
        click(page, "Preview", "button")
        expect(page.get_by_role("alert")).to_contain_text("Choose it again")

        page.get_by_label("File").set_input_files(
            {"name": "m.csv", "mimeType": "text/csv", "buffer": file.read_bytes()}
        )
        click(page, "Preview", "button")
        expect(page.locator("#outcome")).to_contain_text("Add 1 item")
        page.route("**/upload", lambda route: (route.fetch(), route.abort()), times=1)
        click(page, "Add 1 item", "button")
        expect(page.get_by_role("alert")).to_contain_text("It is safe to try again")
        click(page, "Add 1 item", "button")
        expect(page.get_by_role("status")).to_have_text("Added 1 item.")
        expect(page.get_by_role("heading", level=1)).to_contain_text("Finished")
        with page.expect_download() as download:
            click(page, "Download the results")
        assert download.value.suggested_filename == "dispatch-1.xlsx"


def test_ticks_last_through_paging_and_going_back(page, shop):
    for number in range(52):
        shop.add(f"A-{number}")
    enter(page, shop)
    page.goto(f"{shop.url}/queues/claims/items")
    page.get_by_label("Select A-51").check()
    page.get_by_role("link", name="Older").click()
    page.get_by_label("Select A-0").check()
    page.get_by_text("Act on 2 selected").click()
    page.get_by_role("button", name="Abandon…").click()
    expect(page.get_by_role("button", name="Abandon 2 items")).to_be_visible()
    page.go_back()
    expect(page.locator("[data-scope]")).to_have_text("2 selected")
    page.get_by_role("button", name="Clear the ticks").click()
    expect(page.locator("[data-scope]")).to_have_text("all that match")
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    expect(page.locator("#finder")).not_to_be_focused()


def test_lists_keep_themselves_current_and_an_open_entry_stays(page, shop):
    def log(item, message):
        with shop.maestro.workspace.database.write() as tx:
            history.record(tx, "log", message, queue_id=item.queue_id, item_id=item.id)

    page.clock.install()
    enter(page, shop)
    for path, prefix, news in (
        ("queues/claims/failures", "A", "1 failure"),
        ("queues/claims/items", "B", "B-0"),
        ("instances", "C", "C-0"),
    ):
        page.goto(f"{shop.url}/{path}")
        (item,) = shop.failed(1, prefix)
        page.clock.fast_forward(5000)
        expect(page.locator("main")).to_contain_text(news)

    log(item, "First\nits traceback")
    page.goto(f"{shop.url}/logs")
    page.locator("[data-entry] summary").first.click()
    log(item, "Second\nanother traceback")
    # The count of open tasks changes in the same update, and so tells when that has been made.
    shop.add("waits", "Flight", 900)
    shop.maestro.drain()
    page.clock.fast_forward(5000)
    expect(page.locator("#places")).to_contain_text(re.compile(r"Inbox\s*1"))
    expect(page.locator("details[open] pre")).to_have_text("its traceback")
    expect(page.locator("#held")).to_be_visible()
    page.locator("details[open] summary").click()
    page.clock.fast_forward(30_000)
    expect(page.locator("#entries")).to_contain_text("Second")

    client = shop.served.client()
    page.goto(f"{shop.url}/tasks/1")
    page.get_by_label("Comment").fill("Mine")
    client.post("/tasks/1/complete", json={"action": "Approve"}).raise_for_status()
    page.clock.fast_forward(5000)
    expect(page.locator("#heading")).to_contain_text("Approve")
    expect(page.get_by_label("Comment")).to_have_value("Mine")

    page.goto(f"{shop.url}/queues/claims")
    client.post("/queues/claims/pause", json={}).raise_for_status()
    page.reload()
    click(page, "Resume", "button")
    expect(page.locator("#notice")).to_have_text("Resumed.")
    client.post("/queues/claims/pause", json={}).raise_for_status()
    page.clock.fast_forward(3000)
    expect(page.locator("#heading")).to_contain_text("Paused")
    expect(page.locator("#notice")).to_have_count(0)
