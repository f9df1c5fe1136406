"""Figures come from all that happened."""

from sqlalchemy import select

from maestro_queues.failure_causes import stored_cause
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.read_only import items
from tests.console.shop import SECRET
from tests.console.visitor import text
from tests.store.test_formats import upgraded


def test_deleting_changes_no_outcome(shop_on_each_database):
    shop = shop_on_each_database
    ended = [shop.add(f"paid-{number}") for number in range(3)] + shop.failed(1)
    for item in (*ended, shop.add("never run")):
        shop.maestro.act(item, "delete")
    shown = text(shop.client().get("/queues/claims"))
    assert "Success rate 75.0%" in shown and "3 successful" in shown


def test_retention_changes_no_rate(shop_on_each_database):
    shop = shop_on_each_database
    paid = [shop.add(f"paid-{number}") for number in range(3)]
    for item in (*shop.failed(2), paid[0], shop.add("never run"))[1:]:
        shop.maestro.act(item, "delete")
    shop.maestro.advance(days=31)
    api = shop.served.client()

    def figures():
        health = api.get("/status?window=40d").json()["queues"][0]
        buckets = api.get("/queues/claims/throughput?window=40d&buckets=4").json()
        kinds = ("successful", "business", "technical", "other")
        ended = [[sum(each[kind] for each in some) for kind in kinds] for some in ([health["ended"]], buckets)]
        return health["arrived"], *ended

    assert figures() == (6, [3, 2, 0, 1], [3, 2, 0, 1])
    assert api.post("/queues/claims/purge").json()["items"] == 6
    assert figures() == (6, [3, 2, 0, 1], [3, 2, 0, 1])
    assert api.get("/status").json()["queues"][0]["arrived"] == 0


def test_a_stored_cause_holds_no_text_and_a_success_has_none(shop):
    shop.add("paid")
    shop.failed(2)
    with shop.maestro.workspace.database.read() as tx:
        paid, first, second = tx.execute(select(items.c.failure_cause).order_by(items.c.id)).scalars()
    assert paid is None and first == second == f"{int(first, 16):010x}"
    shown = text(shop.client().get("/queues/claims/failures"))
    assert "2 failures 1 cause" in shown and SECRET not in shown


def test_the_upgrade_gives_stored_failures_their_causes(database_url, tmp_path):
    with upgraded("0001", database_url, tmp_path) as maestro, maestro.workspace.database.read() as tx:
        rows = tx.execute(
            select(items.c["failure_cause", "failure_type", "failure_reason", "reference"], PAYLOAD).where(
                items.c.failure_type.is_not(None)
            )
        ).all()
    assert rows
    for row in rows:
        assert row.failure_cause == stored_cause(row.failure_type, row.failure_reason, row.reference, row.specific_data)
