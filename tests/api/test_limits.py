"""Limits, as outside robots meet them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from maestro_queues.client import Client
from tests.api.server import ok, refusal
from tests.api.test_orchestrator import finish, odata, start


def limited(office, **settings):
    admin = office.client("admin")
    ok(admin.post("/queues", json={"name": "limited", "settings": settings}), 201)
    rows = [{"reference": each, "specific_data": {"iban": f"PT50-{each[0]}"}} for each in ("A1", "A2", "B1", "C1")]
    ok(admin.post("/queues/limited/items/bulk", json={"items": rows}))
    return admin


def test_both_protocols_share_the_keys_and_the_rate_and_no_key_is_shown(office):
    admin = limited(office, exclusive_by="iban", rate_limit="3/1h", sensitive=["iban"])
    viewer, robot = office.client("viewer"), odata(office, "robot")
    first = ok(start(robot, "limited"))
    upcoming = viewer.get("/queues/limited/next")
    assert [item["reference"] for item in ok(upcoming)] == ["B1", "C1"] and "PT50" not in upcoming.text
    assert start(robot, "limited", SpecificContent={"iban": "PT50-A"}, Reference="A3").status_code == 409
    assert ok(admin.post("/queues/limited/claim"))["item"]["reference"] == "B1"
    finish(robot, first, IsSuccessful=True)
    assert ok(start(robot, "limited"))["Reference"] == "A2"

    assert start(robot, "limited").status_code == 204
    held = ok(viewer.get("/queues/limited/health"))["standstill"]
    empty = ok(admin.post("/queues/limited/claim"))
    assert (held["code"], held["until"]) == (empty["limit"], empty["next_due"]) and empty["limit"] == "rate_limit"


@pytest.mark.parametrize("batch", [1, 3])
def test_a_clients_drain_waits_for_the_rate_and_then_ends(office, batch):
    limited(office, rate_limit="2/300ms")
    done = []
    with Client(office.url, office.token("robot")) as client:
        for item in client.items("limited", drain=True, batch=batch):
            item.succeed()
            done.append(item.reference)
    assert done == ["A1", "A2", "B1", "C1"]


def test_the_next_working_day_is_in_the_projects_zone(office):
    admin = limited(office, hours="Mon-Sun")
    claimed = ok(admin.post("/queues/limited/claim"))
    first = claimed["item"]["id"]
    ok(admin.post(f"/items/{first}/postpone", json={"token": claimed["token"], "until": "next working day"}))
    ok(admin.post(f"/items/{first + 1}/actions", json={"action": "postpone", "until": "next working day"}))
    for item_id in (first, first + 1):
        until = datetime.fromisoformat(ok(admin.get(f"/items/{item_id}"))["postpone_until"])
        assert f"{until.astimezone(ZoneInfo('America/Sao_Paulo')):%H:%M}" == "00:00"
    assert refusal(admin.put("/queues/limited", json={"settings": {"hours": "always"}})) == (422, "invalid")
