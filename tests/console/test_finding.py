"""Logs and instances are found by their item's reference, and pages tell the present state."""

from sqlalchemy import update

from maestro_queues import failure
from maestro_queues.queues import history
from maestro_queues.runtime.tables import instances
from tests.console.shop import ODD_QUEUE
from tests.console.visitor import follow, page, submit, text


def test_logs_are_found_by_reference_and_by_day(shop_on_each_database):
    shop = shop_on_each_database
    first, _ = shop.failed(2)
    shop.maestro.act(first, "retry")
    client = shop.client()
    found = submit(client, client.get("/logs"), "Filter", reference="BAD-0", until="Now")
    links = page(found).xpath("//tbody//a[starts-with(@href, '/items/')]")
    assert {link.text for link in links} == {"BAD-0"} and len({link.get("href") for link in links}) == 2
    day = first.created_at.astimezone(shop.maestro.workspace.project.zone).date()
    assert "BAD-1" in text(client.get(f"/logs?since={day}&until={day}"))
    assert "No entry matches" in text(client.get(f"/logs?reference=BAD-1&item={first.id}"))
    assert "No entry matches" in text(shop.client(queues=[ODD_QUEUE], name="odd").get("/logs?reference=BAD-0"))


def test_instances_say_what_they_wait_for_and_are_found(shop_on_each_database):
    shop = shop_on_each_database
    item = shop.add("DEAR-1", "Flight", 900)
    shop.failed(1)
    client, instance = shop.client(), shop.maestro.instance(item)
    listed = text(submit(client, client.get("/instances"), "Filter", reference="DEAR-1", queue="claims"))
    assert "Waits for" in listed and instance.id[:18] in listed and "BAD-0" not in listed
    assert "No instances here" in text(client.get("/instances", params={"queue": ODD_QUEUE}))
    for name in (instance.id[:18].upper(), instance.id):
        assert "For DEAR-1" in text(client.get(f"/find?q={name}"))
    assert "No item has" in text(shop.client(queues=[ODD_QUEUE], name="odd").get(f"/find?q={instance.id}"))


def test_an_instance_says_that_its_log_is_cut(shop):
    (item,) = shop.failed(1)
    client, instance = shop.client(), shop.maestro.instance(item)
    with shop.maestro.workspace.database.write() as tx:
        for number in range(101):
            history.record(
                tx, "log", f"Line {number}.", queue_id=item.queue_id, item_id=item.id, instance_id=instance.id
            )
    shown = client.get(f"/instances/{instance.id}")
    assert "These are the latest 100 entries" in text(shown) and "Line 0." not in text(shown)
    assert "Line 0." in text(follow(client, shown, "Earlier entries"))


def test_an_item_warns_when_its_worker_is_gone(shop):
    item, client = shop.add("DEAR-1", "Flight", 900), shop.client()
    shop.maestro.drain()
    assert "No live worker has" not in text(client.get(f"/items/{item.id}"))
    with shop.maestro.workspace.database.write() as tx:
        tx.execute(update(instances).values(status="running", worker_id="gone"))
    assert "No live worker has this item" in text(client.get(f"/items/{item.id}"))


def test_a_step_that_reported_a_failure_is_drawn_as_failed(shop):
    shop.maestro.replace("per_item_action", lambda task: failure("Blocked"))
    (item,) = shop.failed(1)
    drawn = page(shop.client().get(f"/items/{item.id}"))
    assert "per_item_action" in drawn.xpath("//*[@class='node failed']/@data-element")
    assert drawn.xpath("//@data-focus") == ["per_item_action"]


def test_an_ended_sample_is_followed_until_its_retries_end(shop):
    shop.failed(2)
    client = shop.client()
    confirm = follow(client, client.get("/queues/claims/failures"), "Retry all, a sample first")
    (button,) = page(confirm).xpath("//main//form[@method='post']//button[contains(@class, 'primary')]")
    cancelled = submit(client, submit(client, confirm, " ".join(button.text_content().split())), "Release no more")
    assert "Under way 2" in text(cancelled) and page(cancelled).body.get("data-refresh")
    shop.maestro.drain()
    ended = client.get(cancelled.url)
    assert "Under way 0" in text(ended) and "The retry:" in text(ended) and not page(ended).body.get("data-refresh")


def test_a_small_queues_logs_and_instances_are_found_through_its_items(shop_on_each_database, monkeypatch):
    shop = shop_on_each_database
    shop.fill()
    api = shop.served.client()
    api.post("/queues/claims/pause", json={})
    statuses = ("ready", "running", "waiting", "completed", "faulted", "cancelled")
    addresses = ["/logs?queue=claims", "/instances?queue=claims", *(f"/instances?status={each}" for each in statuses)]
    walked = [api.get(each).raise_for_status().json() for each in addresses]
    monkeypatch.setattr("maestro_queues.queues.small_queues._LARGEST_SHARE", 10)
    assert [api.get(each).json() for each in addresses] == walked
    by_status = [each["id"] for listed in walked[2:] for each in listed["instances"]]
    assert sorted(by_status, reverse=True) == [each["id"] for each in api.get("/instances").json()["instances"]]
