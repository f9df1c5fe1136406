import json

import pytest

from maestro_queues.console.chart import _round_up
from maestro_queues.operations.throughput import percent
from maestro_queues.queues.intervene import retry_item
from tests.console.shop import SECRET, claim
from tests.console.visitor import csrf, follow, page, submit, text

ITEMS, ACTIONS = "/queues/claims/items", "/queues/claims/actions"


def states(response):
    nodes = page(response).xpath("//*[starts-with(@class, 'node ') and @class != 'node untouched']")
    return {node.get("data-element"): node.get("class").split()[1] for node in nodes}


def test_an_items_diagram_shows_where_it_waits_or_failed(shop):
    waits, (fails,), client = shop.add("waits", "Flight", 900), shop.failed(1), shop.client()
    taken = dict.fromkeys(("start", "check_policy", "review_gate"), "taken")
    assert states(client.get(f"/items/{waits.id}")) == taken | {"review": "waiting"}
    shown = states(client.get(f"/items/{fails.id}"))
    assert {element for element, state in shown.items() if state == "failed"} == {"per_item_action", "set_failed_2"}
    assert "review" not in shown and "outcome_gate" not in shown


def test_a_queues_diagram_counts_each_element(shop):
    shop.add("waits", "Flight", 900)
    shop.add("paid")
    shop.failed(3)
    tree = page(shop.client().get("/queues/claims"))
    counts = {each.get("data-counts"): each.xpath(".//title/text()") for each in tree.xpath("//*[@data-counts]")}
    assert (counts["review"], counts["set_successful"]) == (["1 waiting"], ["1 passed"])
    assert counts["set_failed_2"] == ["3 failed"] and "review_overdue" not in counts
    assert (counts["check_policy"], counts["per_item_action"]) == (["4 passed"], ["1 passed"])


def test_an_action_reaches_every_page_of_a_filter_but_nothing_that_came_after_the_count(shop):
    for number in range(60):
        shop.add(f"A-{number}")
    other, client = shop.add("B-1"), shop.client()
    listing = client.get(ITEMS, params={"text": "a-"})
    assert len(page(listing).xpath("//tbody/tr")) == 50
    assert len(page(follow(client, listing, "Older")).xpath("//tbody/tr")) == 10
    confirm = submit(client, listing, "Change priority or deadline…")
    late = shop.add("A-late")
    report = submit(client, submit(client, confirm, "Preview", **{"do.priority": "high"}), "Change 60 items")
    assert "Changed 60 items" in text(report) and len(page(report).xpath("//tbody/tr")) == 60
    assert [item.id for item in shop.maestro.items("claims") if item.priority != "high"] == [other.id, late.id]


def test_ticked_items_narrow_an_action_and_each_refusal_is_told(shop):
    (first, second), fresh, client = shop.failed(2), shop.add("fresh"), shop.client()
    confirm = submit(client, client.get(ITEMS), "Retry…", id=[first.id, fresh.id])
    assert "You selected 2 items. This applies only to those that are failed or abandoned" in text(confirm)
    shown = submit(client, confirm, "Retry 1 item", **{"do.set.path": "lines.0.amount", "do.set.value": "12.5"})
    report = text(submit(client, shown, "Retry 1 item"))
    assert f"Item {fresh.id} is new, so it cannot be retried" in report
    assert shop.maestro.attempts_of(first)[-1].specific_data == claim("closed", 12.5)
    assert shop.maestro.item(second).status == "failed"


def test_an_action_without_its_count_or_with_a_misspelt_filter_does_nothing(shop):
    item, client = shop.add("one"), shop.client()
    form = dict(page(client.get(f"{ACTIONS}?action=delete")).xpath("//main//form")[0].form_values())
    for query in ("", "&as_of=2999-01-01&statsu=failed"):
        assert client.post(f"{ACTIONS}?action=delete{query}", data=form).status_code == 422
    assert shop.maestro.item(item).status == "new"


@pytest.mark.parametrize(
    ("link", "button", "fields", "changed"),
    [
        ("Postpone…", "Postpone", {"do.until": "2999-07-10 14:30"}, {"postpone_until": "2999-07-10T17:30:00Z"}),
        ("Change priority or deadline…", "Change", {"do.deadline": "2999-07-10"}, {"deadline": "2999-07-11T02:59:59Z"}),
        ("Abandon…", "Abandon", {"do.reason": "Withdrawn"}, {"status": "abandoned"}),
        ("Delete…", "Delete", {}, {"status": "deleted"}),
        ("Mark as reviewed…", "Review", {}, {"review": "verified"}),
    ],
)
def test_each_action_on_one_item(shop, link, button, fields, changed):
    item, client = shop.failed(1)[0] if button == "Review" else shop.add("one"), shop.client(name="ana")
    done = submit(client, follow(client, client.get(f"/items/{item.id}"), link), f"{button} 1 item", **fields)
    assert done.url.path == f"/items/{item.id}"
    assert changed.items() <= shop.served.client().get(f"/items/{item.id}").json().items()
    assert shop.maestro.history(item)[-1].agent == "ana"


def test_a_refused_fix_keeps_what_was_typed_and_a_good_one_keeps_the_hidden_value(shop):
    (item,), client = shop.failed(1), shop.client()
    form = follow(client, client.get(f"/items/{item.id}"), "Fix and retry")
    shown = page(form).xpath("//textarea")[0].text
    for typed, complaint in (("{", "not valid JSON"), ("null", "object"), (shown.replace("10", '"ten"'), "schema")):
        form = submit(client, form, "Save and retry", **{"do.payload": typed})
        assert complaint in text(form) and page(form).xpath("//textarea")[0].text == typed
    assert len(shop.maestro.attempts_of(item)) == 1
    submit(client, form, "Save and retry", **{"do.payload": shown.replace("closed", "Taxi")})
    assert [each.specific_data for each in shop.maestro.attempts_of(item)] == [claim("closed"), claim("Taxi")]
    assert SECRET not in shown


def test_comments_are_added_and_only_their_author_changes_them(shop):
    address, ana, ben = f"/items/{shop.add('one').id}", shop.client(name="ana"), shop.client(name="ben")
    written = submit(ana, ana.get(address), "Add comment", comment="First")
    assert ben.post(f"{address}/comments", data={"csrf": csrf(ben), "comment_id": 1, "remove": 1}).status_code == 403
    edited = submit(ana, written, "Save", comment="Second")
    assert "Second" in text(edited) and "First" not in text(edited)
    assert "Second" not in text(submit(ana, edited, "Remove"))


def test_pausing_says_why_nothing_moves_until_the_queue_is_resumed(shop):
    client = shop.client(name="ana")
    shop.add("one")
    paused = submit(client, client.get("/queues/claims"), "Pause the queue", reason="Bank holiday")
    assert "paused by ana" in text(paused) and "Bank holiday" in text(client.get("/"))
    assert shop.maestro.drain() == 0
    assert "No live worker" in text(submit(client, paused, "Resume"))


def test_run_now_and_its_rejections(shop):
    client = shop.client()
    started = submit(client, client.get("/dispatches"), "Run now")
    assert "No live worker runs this dispatcher" in text(started)
    shop.maestro.drain()
    report = client.get(started.url)
    assert "Rows read 1 Added 0 Duplicates 0 Rejected 1" in text(report)
    assert "=1+1" in follow(client, report, "JSON Lines").text


def test_cancelling_an_instance_or_a_sample_first_retry(shop):
    item, client = shop.add("waits", "Flight", 900), shop.client()
    shop.failed(3)
    submit(client, client.get(f"/instances/{shop.maestro.instance(item).id}"), "Cancel the instance")
    assert shop.maestro.item(item).status == "abandoned"
    run = submit(client, client.get(f"{ACTIONS}?action=sample&status=failed"), "Retry the sample", **{"do.sample": 1})
    assert "Cancelled by" in text(submit(client, run, "Release no more"))
    assert len(shop.maestro.items("claims", "failed")) == 2


def test_only_an_admin_purges_what_retention_has_let_go(shop):
    shop.failed(2)
    shop.maestro.advance(days=31)
    operator, admin = shop.client(), shop.client("admin")
    assert "Due now: 2 items" in text(operator.get("/queues/claims/settings"))
    assert operator.post("/queues/claims/purge", data={"csrf": csrf(operator)}).status_code == 403
    confirm = follow(admin, admin.get("/queues/claims/settings"), "Remove them now…")
    assert "Removed 2 items" in text(submit(admin, confirm, "Remove 2 items and 0 dispatch reports"))
    assert shop.maestro.items("claims") == []


def test_finding_by_reference_or_id_and_exporting_a_filter(shop):
    (item,), client = shop.failed(1), shop.client()
    shop.add("other")
    with shop.maestro.workspace.database.write() as tx:
        retry = retry_item(tx, item.id)
    assert client.get("/find?q= BAD-0").url.path == f"/items/{retry}"
    assert client.get(f"/find?q={item.id}").url.path == f"/items/{item.id}"
    lines = submit(client, client.get(ITEMS, params={"reference": "BAD-0"}), "JSON Lines").text.splitlines()
    assert [json.loads(line)["attempt"] for line in lines] == [1, 2]
    logged = follow(client, client.get("/logs", params={"text": "paying", "only": "log"}), "CSV").text
    assert logged.count("Paying") == 1 and "Added" not in logged


def test_an_upload_that_is_refused_or_previewed_stores_nothing(shop):
    client = shop.client("robot")
    rows = json.dumps([{"reference": "good", **claim()}, {"reference": "bad"}])

    def upload(content, **fields):
        form = {"csrf": csrf(client), "queue": "claims", **fields}
        return client.post("/upload", data=form, files={"file": ("claims.json", content)})

    assert upload("[{", step="add").status_code == 422
    assert "Add 1 item" in text(upload(rows)) and SECRET not in upload(rows).text
    assert json.loads(upload(rows, step="rejects").text) == {"reference": "bad"}
    assert "1 good row held back" in text(upload(rows, step="add", commit="all-or-nothing"))
    assert shop.maestro.items("claims") == []


def test_figures_are_rounded_without_misleading():
    assert [percent(each) for each in (None, 0, 0.00001, 0.99999, 1)] == ["—", "0%", "0.1%", "99.9%", "100%"]
    assert [_round_up(each) for each in (0, 5, 9, 10, 11, 301, 99_999)] == [4, 6, 10, 10, 12, 400, 100_000]


def test_a_confirmation_says_that_a_retry_leaves_abandoned_items_out(shop):
    shop.failed(1)
    shop.maestro.act(shop.add("shut"), "abandon")
    client = shop.client()
    assert "only to those that are failed, which leaves out 1. To reach" in text(client.get(f"{ACTIONS}?action=retry"))
    assert "No matching item is in doubt" in text(client.get(f"{ACTIONS}?action=resolve"))


def test_a_filter_does_not_fill_in_the_actions_field_of_the_same_name(shop):
    item, client = shop.maestro.add("claims", claim(), reference="one", priority="high"), shop.client()
    confirm = client.get(ACTIONS, params={"action": "change", "priority": "high"})
    assert "Name a priority or a deadline" in text(submit(client, confirm, "Preview"))
    assert len(shop.maestro.history(item)) == 1
