"""An action reaches what its page showed, and its result says what became of each."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from maestro_queues.console.action_forms import FORMS
from maestro_queues.console.links import queue_address
from maestro_queues.runtime.tables import messages
from tests.console.shop import ODD_QUEUE, SECRET, claim
from tests.console.visitor import follow, page, submit, text

ITEMS, ACTIONS = "/queues/claims/items", "/queues/claims/actions"


def references(response):
    return sorted(set(page(response).xpath("//tbody/tr//a[starts-with(@href, '/items/')]/text()")))


def test_a_purge_removes_only_what_it_counted_and_names_who_asked(shop_on_each_database):
    shop = shop_on_each_database
    shop.failed(2)
    shop.maestro.advance(days=1)
    (later,) = shop.failed(1, "LATER")
    shop.maestro.advance(days=29, hours=12)
    admin = shop.client("admin", name="ana")
    confirm = admin.get("/queues/claims/purge")
    shop.maestro.advance(days=1)
    assert "Before After failed 3 1" in text(confirm)
    button = "Remove 2 items and 0 dispatch reports"
    assert "Removed 2 items and 0 dispatch reports." in text(submit(admin, confirm, button))
    assert "The other 2 items had gone already" in text(submit(admin, confirm, button))
    assert [item.id for item in shop.maestro.items("claims")] == [later.id]
    assert "Purged by hand. Items: 2. Dispatch reports: 0. ana" in text(admin.get("/logs?text=purged"))
    refused = shop.served.client().post("/queues/claims/purge", json={"items": 0})
    assert refused.status_code == 409 and shop.maestro.items("claims")


def test_retry_all_reaches_only_the_failures_that_are_listed(shop):
    for item in (*shop.failed(2), shop.add("never failed")):
        shop.maestro.act(item, "abandon")
    client = shop.client()
    confirm = follow(client, client.get("/queues/claims/failures?status=abandoned"), "Retry all, a sample first")
    assert references(confirm) == ["BAD-0", "BAD-1"] and "Status abandoned Failure type any" in text(confirm)
    assert "/failures?status=abandoned" in str(follow(client, confirm, "Cancel").url)


def test_a_corrected_field_keeps_its_type_and_is_shown_before_it_is_changed(shop):
    before, client = {"account": "0012", "amount": 5}, shop.client()
    items = [shop.maestro.add(ODD_QUEUE, before, reference=name) for name in "ab"]
    form = client.get(page(client.get(f"/items/{items[0].id}")).xpath("//main//a/@href")[0] + "/actions?action=edit")

    def send(shown, path, value, **more):
        button = "Preview" if shown is form else "Edit 2 items"
        return submit(client, shown, button, **{"do.set.path": path, "do.set.value": value}, **more)

    assert "Give account its new value" in text(send(form, "account", ""))
    assert "has no field 'acount'" in text(send(form, "acount", "1"))
    assert "another letter case" in text(send(form, "Account", "1", **{"do.set.add": "true"}))
    assert "must be a number too" in text(send(form, "amount", "12,5"))
    shown = send(send(form, "account", "45"), "account", "4500000")
    assert 'a payload.account "0012" → "4500000"' in text(shown)
    assert [shop.maestro.item(each).specific_data for each in items] == [before] * 2
    assert "Edited 2 items" in text(submit(client, shown, "Edit 2 items"))
    assert [shop.maestro.item(each).specific_data for each in items] == [{"account": "4500000", "amount": 5}] * 2


def test_the_preview_of_a_correction_hides_sensitive_values_and_asks_the_schema(shop):
    shop.failed(2)
    client = shop.client()
    form = client.get(f"{ACTIONS}?action=retry")
    for path, told in (("account", '"•••" → "•••"'), ("lines.0.amount", "Refused")):
        shown = submit(client, form, "Retry 2 items", **{"do.set.path": path, "do.set.value": "ten"})
        assert told in text(shown) and SECRET not in shown.text


def test_a_past_postponement_or_a_deadline_before_it_is_refused(shop):
    item, client = shop.add("one"), shop.client()
    shop.maestro.act(item, "postpone", until="2d")
    held = shop.maestro.item(item)

    def send(action, **fields):
        form = client.get(ACTIONS, params={"id": item.id, "action": action})
        return text(submit(client, form, f"{action.capitalize()} 1 item", **fields))

    assert "2020-01-15 00:00 has passed" in send("postpone", **{"do.until": "2020-01-15"})
    refusal = send("change", **{"do.deadline": "1d"})
    assert "after that deadline" in refusal and "Its priority is normal" in refusal
    assert shop.maestro.item(item) == held
    assert "Made the item ready." in send("postpone", **{"do.until": "now"})


def test_a_result_accounts_for_each_item_counted_and_a_second_sending_does_nothing(shop):
    first, *_ = shop.failed(3)
    client = shop.client()
    cleared = submit(client, client.get(f"{ACTIONS}?action=review"), "Review 3 items", **{"do.review": "none"})
    assert "Cleared the review of 3 items" in text(submit(client, cleared, "Review 3 items"))
    comment = submit(client, client.get(f"{ACTIONS}?action=comment"), "Preview", **{"do.text": "Seen"})
    for _ in range(2):
        submit(client, comment, "Comment on 3 items")
    assert len(shop.served.client().get(f"/items/{first.id}").json()["comments"]) == 1
    confirm = client.get(f"{ACTIONS}?action=retry")
    shop.maestro.act(first, "abandon")
    report = text(submit(client, confirm, "Retry 3 items"))
    assert "Retried 2 items" in report and "Left alone: 1 item" in report and "No live worker" in report
    assert re.search(
        r"Left alone BAD-0 Item \d+ has changed meanwhile, so it was left alone. By \S+: Abandoned", report
    )
    again = submit(client, confirm, "Retry 3 items")
    assert "Left alone: 3 items" in text(again) and references(again) == ["BAD-0", "BAD-1", "BAD-2"]


def test_every_action_on_many_shows_a_before_and_after_and_has_changed_nothing_yet(shop_on_each_database):
    shop = shop_on_each_database
    shop.failed(1)
    shop.add("waits", "Flight", 900)
    shop.maestro.drain()
    shop.add("fresh")
    client, api = shop.client("admin"), shop.served.client()
    cases = {
        "retry": ({}, "BAD-0 status failed → new attempt 1 → 2"),
        "sample": ({}, "BAD-0 status failed → new"),
        "edit": ({"do.set.path": "employee", "do.set.value": "Ana"}, '"Ana"'),
        "postpone": ({"do.until": "2999-01-15"}, "fresh postponed until none → 2999-01-15 00:00"),
        "change": ({"do.priority": "high"}, "fresh priority normal → high"),
        "comment": ({"do.text": "Seen"}, "waits latest comment none → Seen"),
        "review": ({}, "BAD-0 review none → reviewed"),
        "abandon": ({}, "waits status in progress → abandoned"),
        "delete": ({}, "fresh status new → deleted"),
        "erase": ({}, "}]} → {}"),
    }
    assert FORMS.keys() - cases.keys() == {"fix", "resolve"}
    before = [api.get(path).json() for path in ("/queues/claims/items", "/logs", "/instances")]
    for name, (typed, expected) in cases.items():
        shown = client.get(ACTIONS, params={"action": name})
        assert expected in text(submit(client, shown, "Preview", **typed) if typed else shown), name
    assert [api.get(path).json() for path in ("/queues/claims/items", "/logs", "/instances")] == before


def test_a_conflict_keeps_what_was_typed_and_says_who_changed_what(shop_on_each_database):
    shop = shop_on_each_database
    item, ana, ben = shop.add("one"), shop.client(name="ana"), shop.client(name="ben")
    form, typed = ana.get(f"{ACTIONS}?action=edit&id={item.id}"), json.dumps(claim("Taxi") | {"account": "•••"})
    submit(ben, ben.get(f"{ACTIONS}?action=change&id={item.id}"), "Change 1 item", **{"do.priority": "high"})
    again = submit(ana, form, "Save", **{"do.payload": typed})
    assert "By ben: Priority changed from normal to high." in text(again)
    assert shop.maestro.item(item).specific_data == claim()
    submit(ana, again, "Save")
    assert shop.maestro.item(item).specific_data == claim("Taxi")
    shop.maestro.act(item, "abandon")
    too_late = text(submit(ana, again, "Save"))
    assert "Abandoned." in too_late and f"not saved {typed}" in too_late


def test_payload_fields_are_compared_and_the_form_keeps_every_condition(shop):
    cases = {
        ("lines.amount>=100",): "bc",
        ("lines.amount > 100",): "c",
        ("lines.amount<=100", "lines.amount>9.5"): "b",
        ("lines.what!=Taxi",): "ac",
        ("lines.what<2026-07-11",): "c",
        ("missing!=1",): "",
    }
    for facts in (("a", "Lunch", 9.5), ("b", "Taxi", 100), ("c", "2026-07-10T09:00", 250)):
        shop.add(*facts)
    client = shop.client()
    for fields, expected in cases.items():
        found = client.get(ITEMS, params={"field": fields, "status": ["new", "failed"]})
        assert references(found) == list(expected)
        kept = page(found).xpath("//main//form[@role='search']")[0].form_values()
        assert [pair for pair in kept if pair[1]] == [("status", "new,failed"), *(("field", each) for each in fields)]
    assert "needs a number" in text(client.get(ITEMS, params={"field": "lines.amount>1,000"}))


def test_a_filtered_list_has_a_count_and_exports_its_ticks(shop, monkeypatch):
    first, *_ = [shop.add(f"A-{number}") for number in range(51)]
    client = shop.client()
    listing = client.get(ITEMS, params={"text": "a-"})
    assert "51 items" in text(listing)
    assert json.loads(submit(client, listing, "JSON Lines", id=first.id).text)["id"] == first.id
    monkeypatch.setattr("maestro_queues.console.pages.search._READ_TO_COUNT", 50)
    assert "51 items" in text(follow(client, client.get(ITEMS, params={"text": "a-"}), "Count them"))


def test_a_sample_first_form_that_is_sent_twice_releases_one_sample(shop_on_each_database):
    shop = shop_on_each_database
    closed, *_ = shop.failed(4)
    client = shop.client(name="ana")
    form = client.get(f"{ACTIONS}?action=sample")
    shop.maestro.act(closed, "abandon")
    assert "Left alone: 1 item" in text(submit(client, form, "Retry the sample", **{"do.sample": 1}))
    assert "ana has started sample-first retry 1" in text(submit(client, form, "Retry the sample", **{"do.sample": 1}))
    assert len(shop.maestro.items("claims", "failed")) == 2


def test_workers_says_only_what_the_reader_can_know_and_is_calm_about_waits(shop):
    shop.add("waits", "Flight", 900)
    shop.failed(1)
    client = shop.client()
    assert "No live worker can run" not in text(client.get("/workers"))
    assert "No live worker serves your queues" in text(shop.client(queues=[ODD_QUEUE]).get("/workers"))
    assert page(client.get("/")).xpath("//a[@class='tile'][span='Failed']/@href") == ["/queues/claims/failures"]


def test_a_message_is_sent_once_however_often_its_form_is(shop_on_each_database):
    shop = shop_on_each_database
    client, fields = shop.client(), {"do.name": "paid", "do.correlation": "007", "do.payload": '{"amount": 5}'}
    form = follow(client, client.get("/instances"), "Send a message…")
    assert "JSON" in text(submit(client, form, "Send the message", **fields | {"do.payload": "{"}))
    for shown in (form, form, client.get("/messages")):
        assert "Nothing waits for this message" in text(submit(client, shown, "Send the message", **fields))
    with shop.maestro.workspace.database.read() as tx:
        assert tx.execute(select(messages.c.correlation)).scalars().all() == ["007", "007"]
    assert shop.client(queues=["claims"]).get("/messages").status_code == 403


def test_a_comment_or_a_run_is_made_once_and_a_refused_comment_is_kept(shop_on_each_database):
    shop = shop_on_each_database
    item, client = shop.add("one"), shop.client()
    form, runs = client.get(f"/items/{item.id}"), client.get("/dispatches")
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: submit(client, form, "Add comment", comment="Seen"), range(3)))
    assert [text(each).count("Edit Seen") for each in answers] == [1, 1, 1]
    assert text(submit(client, answers[0], "Add comment", comment="Seen")).count("Edit Seen") == 2
    assert submit(client, runs, "Run now").url == submit(client, runs, "Run now").url
    refused = submit(client, form, "Add comment", comment="x" * 10_001)
    assert "the limit is 10,000" in text(refused) and "x" * 10_001 in refused.text


def test_a_doubt_is_previewed_and_told_in_the_consoles_words(shop):
    item, client = shop.maestro.add(ODD_QUEUE, {}, reference="paid?"), shop.client()
    shop.served.client().post(f"{queue_address(ODD_QUEUE)}/claim", json={}).raise_for_status()
    shop.maestro.act(item, "abandon")
    refused = client.get(queue_address(ODD_QUEUE, "actions", action="delete"))
    for shown in map(text, (client.get(f"/items/{item.id}"), refused)):
        assert "then choose Resolve on the item." in shown and "--done" not in shown
    form = client.get(queue_address(ODD_QUEUE, "actions", action="resolve"))
    shown = text(submit(client, form, "Preview", **{"do.done": "true"}))
    assert "in doubt about outside performer → none" in shown and shop.maestro.item(item).in_doubt
