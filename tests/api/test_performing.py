"""Outside performers: claims, signs of life and marks."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import httpx
import pytest

from maestro_queues.access.principal import UNRESTRICTED
from maestro_queues.access.tokens import revoke_token
from maestro_queues.api.commits import Job
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.idempotency import expire_replies
from maestro_queues.queues.intervene import abandon_silent
from maestro_queues.queues.pause import pause_queue
from maestro_queues.queues.queue import get_queue
from tests.api.server import eventually, ok, refusal, serving


def add(client, reference, queue="orders", **fields):
    return ok(client.post(f"/queues/{queue}/items", json={"reference": reference, **fields}), 201)


def claim(client, queue="orders", key=None, **body):
    return ok(client.post(f"/queues/{queue}/claim", json=body, headers={"Idempotency-Key": key} if key else {}))


def say(client, held, verb, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return client.post(f"/items/{held['item']['id']}/{verb}", json={"token": held["token"], **body}, headers=headers)


def abandon_the_silent(office):
    with office.workspace.database.write() as tx:
        return abandon_silent(tx, get_queue(tx, "orders"))


def waiters(office):
    return sum(line.locked() + len(line._waiters or ()) for line in list(office.app.state.long_poll._lines.values()))


def test_an_item_is_claimed_by_priority_and_history_names_the_token(office):
    robot = office.client("robot", name="shipper")
    add(robot, "later")
    add(robot, "urgent", priority="critical")
    held = claim(robot)
    assert (held["item"]["reference"], held["abandon_after"]) == ("urgent", 600)
    ok(say(robot, held, "progress", progress="1/2"))
    assert ok(say(robot, held, "succeed", output={"id": 7})) == {
        "status": "successful",
        "failure": None,
        "retry_id": None,
    }
    item = ok(robot.get(f"/items/{held['item']['id']}"))
    assert (item["output"], item["progress"]) == ({"id": 7}, "1/2")
    assert [(event["kind"], event["agent"], event["machine"]) for event in item["history"]] == [
        (kind, "shipper", "127.0.0.1") for kind in ("added", "claimed", "progress", "succeeded")
    ]
    assert refusal(say(robot, held, "fail", reason="late")) == (409, "stale_claim")


def test_only_a_technical_failure_is_retried(office):
    robot = office.client("robot")
    add(robot, "a")
    retried = ok(say(robot, claim(robot), "fail", reason="timeout", type="technical"))
    second = claim(robot)
    assert (retried["status"], retried["retry_id"]) == ("retried", second["item"]["id"])
    assert ok(say(robot, second, "fail", reason="blocked"))["failure"]["type"] == "business"
    attempts = ok(robot.get(f"/items/{second['item']['id']}"))["attempts"]
    assert [each["status"] for each in attempts] == ["retried", "failed"]


def test_a_postponed_item_is_announced_and_its_old_token_is_stale(office):
    robot = office.client("robot")
    add(robot, "a")
    first = claim(robot)
    assert refusal(say(robot, first, "postpone", until="soon")) == (422, "bad_time")
    assert ok(say(robot, first, "postpone", until="2h"))["status"] == "new"
    empty = claim(robot)
    assert empty["item"] is None
    assert timedelta(minutes=119) < datetime.fromisoformat(empty["next_due"]) - office.now() <= timedelta(hours=2)
    office.skip(hours=2, seconds=1)
    second = claim(robot)
    assert second["item"]["id"] == first["item"]["id"]
    for verb in ("heartbeat", "succeed", "postpone"):
        assert refusal(say(robot, first, verb)) == (409, "stale_claim")
    ok(say(robot, second, "succeed"))


def test_signs_of_life_put_off_abandonment_and_silence_ends_in_a_retry(office):
    robot = office.client("robot")
    add(robot, "a")
    held = claim(robot)
    for verb, body in (("heartbeat", {}), ("progress", {"progress": "busy"})):
        office.skip(minutes=9)
        assert abandon_the_silent(office) == 0
        ok(say(robot, held, verb, **body))
    office.skip(minutes=9)
    assert abandon_the_silent(office) == 0
    office.skip(minutes=2)
    assert abandon_the_silent(office) == 1
    assert refusal(say(robot, held, "succeed")) == (409, "stale_claim")
    assert claim(robot)["item"]["attempt"] == 2


def test_an_output_that_breaks_its_schema_fails_the_item_and_says_so(small_office):
    robot = small_office.client("robot")
    add(robot, "a", "typed", specific_data={"amount": 1})
    marked = ok(say(robot, claim(robot, "typed"), "succeed", output={"amount": "one"}))
    assert (marked["status"], marked["failure"]["type"]) == ("failed", "business")


def test_a_claim_can_be_narrowed_and_a_paused_queue_says_so(office):
    robot = office.client("robot")
    for reference in ("a-1", "b%1", "b-2"):
        add(robot, reference)
    assert claim(robot, reference="b-2")["item"]["reference"] == "b-2"
    assert claim(robot, reference_prefix="b%")["item"]["reference"] == "b%1"
    with office.workspace.database.write() as tx:
        pause_queue(tx, get_queue(tx, "orders"))
    assert (claim(robot)["item"], claim(robot)["paused"]) == (None, True)


def test_an_item_held_by_an_instance_cannot_be_marked_from_outside(office):
    admin = office.client(prefix="")
    item = ok(admin.post("/api/v1/queues/payroll/items", json={"reference": "a"}), 201)
    office.drain()
    with office.workspace.database.read() as tx:
        token = tx.connection.exec_driver_sql("SELECT claim FROM items").scalar_one()
    assert refusal(admin.post(f"/api/v1/items/{item['id']}/succeed", json={"token": token})) == (409, "stale_claim")
    result = {"transactionResult": {"IsSuccessful": True}}
    assert (
        admin.post(f"/odata/Queues({item['id']})/UiPathODataSvc.SetTransactionResult", json=result).status_code == 409
    )
    assert ok(admin.get(f"/api/v1/items/{item['id']}"))["status"] == "in_progress"


def test_a_repeated_request_acts_once(office):
    robot, other = office.client("robot"), office.client("robot")
    body, key = {"specific_data": {"n": 1}}, {"Idempotency-Key": "add"}
    with ThreadPoolExecutor(6) as pool:
        added = list(pool.map(lambda _: ok(robot.post("/queues/loose/items", json=body, headers=key), 201), range(6)))
        assert len({item["id"] for item in added}) == 1
        assert refusal(robot.post("/queues/loose/items", json={}, headers=key)) == (422, "key_reused")
        assert ok(other.post("/queues/loose/items", json=body, headers=key), 201)["id"] != added[0]["id"]

        held, *repeats = pool.map(lambda _: claim(robot, "loose", "claim"), range(6))
        assert {(each["item"]["id"], each["token"]) for each in repeats} == {(added[0]["id"], held["token"])}
        marks = pool.map(lambda _: ok(say(robot, held, "succeed", "mark"))["status"], range(6))
        assert set(marks) == {"successful"}
    assert [item["status"] for item in ok(robot.get("/queues/loose/items"))["items"]] == ["successful", "new"]
    late = robot.post("/queues/loose/claim", json={}, headers={"Idempotency-Key": "claim"})
    assert refusal(late) == (409, "stale_claim")


def test_a_request_repeated_to_a_second_server_acts_once(office):
    robot = office.client("robot")
    ok(robot.post("/queues/orders/items/bulk", json={"items": [{"reference": f"r{n}"} for n in range(12)]}))
    with serving(office.workspace) as second, ThreadPoolExecutor(2) as pool:
        twin = second.client(None)
        twin.headers["authorization"] = robot.headers["authorization"]
        for turn in range(6):
            held, again = pool.map(partial(claim, key=f"claim-{turn}"), (robot, twin))
            assert (held["item"]["id"], held["token"]) == (again["item"]["id"], again["token"])
            marks = pool.map(partial(say, held=held, verb="succeed", key=f"mark-{turn}"), (robot, twin))
            assert [ok(mark)["status"] for mark in marks] == ["successful"] * 2
    assert len(ok(robot.get("/queues/orders/items?status=new"))["items"]) == 6


def test_a_refusal_leaves_no_receipt_and_receipts_expire(office):
    robot, key = office.client("robot"), {"Idempotency-Key": "k"}
    assert refusal(robot.post("/queues/orders/items", json={}, headers=key)) == (422, "missing_reference")
    ok(robot.post("/queues/orders/items", json={"reference": "a"}, headers=key), 201)
    for hours, expired in ((23, 0), (2, 1)):
        office.skip(hours=hours)
        with office.workspace.database.write() as tx:
            assert expire_replies(tx) == expired
    assert refusal(robot.post("/queues/orders/items", json={"reference": "a"}, headers=key))[1] == "duplicate_reference"


def test_a_crowd_with_stale_marks_among_it_sees_each_item_once(office):
    robot = office.client("robot")
    ok(robot.post("/queues/orders/items/bulk", json={"items": [{"reference": f"r{n}"} for n in range(80)]}))

    def work(name):
        client, done = office.client("robot", name=name), []
        while (held := claim(client))["item"]:
            ok(say(client, held, "succeed"))
            assert say(client, held, "succeed").status_code == 409
            done.append((held["item"]["id"], name))
        return done

    with ThreadPoolExecutor(8) as pool:
        done = sorted(pair for pairs in pool.map(work, [f"r{n}" for n in range(8)]) for pair in pairs)
    stored = ok(robot.get("/queues/orders/items", params={"status": "successful"}))["items"]
    assert len(done) == 80
    assert done == [(item["id"], item["agent"]) for item in stored]


def test_long_polls_are_answered_when_items_arrive(office):
    robot = office.client("robot")
    with ThreadPoolExecutor(3) as pool:
        polls = [pool.submit(claim, robot, wait=50) for _ in range(3)]
        eventually(lambda: waiters(office) == 3)
        assert claim(robot, wait=0.05)["item"] is None
        ok(robot.post("/queues/orders/items/bulk", json={"items": [{"reference": name} for name in "abc"]}))
        assert sorted(poll.result(20)["item"]["reference"] for poll in polls) == ["a", "b", "c"]


def test_a_long_poll_gets_a_postponed_item_when_it_comes_due(small_office):
    robot = small_office.client("robot")
    add(robot, "a")
    ok(say(robot, claim(robot), "postpone", until="300ms"))
    assert claim(robot, wait=20)["item"]["postponements"] == 1


def test_a_poll_whose_client_has_hung_up_claims_nothing(small_office):
    robot, address = small_office.client("robot"), httpx.URL(small_office.url)
    head = f"POST /api/v1/queues/orders/claim HTTP/1.1\r\nHost: x\r\nAuthorization: {robot.headers['authorization']}"
    with socket.create_connection((address.host, address.port)) as line:
        line.sendall(f'{head}\r\nContent-Type: application/json\r\nContent-Length: 11\r\n\r\n{{"wait":50}}'.encode())
        eventually(lambda: waiters(small_office) == 1)
    item = add(robot, "a")
    eventually(lambda: waiters(small_office) == 0)
    assert ok(robot.get(f"/items/{item['id']}"))["status"] == "new"


@pytest.mark.parametrize("wait", [0, 50])
def test_a_revoked_token_claims_nothing_more(small_office, wait):
    robot = small_office.client("robot", name="leaving")
    claim(robot)
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(robot.post, "/queues/orders/claim", json={"wait": wait})
        eventually(lambda: waiters(small_office) if wait else poll.done())
        with small_office.workspace.database.write() as tx:
            revoke_token(tx, "leaving")
        assert poll.result(20).status_code == (401 if wait else 200)
    assert robot.post("/queues/orders/claim").status_code == 401


def test_jobs_that_share_a_commit_keep_their_own_outcomes(office):
    robot, commits = office.client("robot"), office.app.state.committer
    ok(robot.post("/queues/orders/items/bulk", json={"items": [{"reference": f"r{n}"} for n in range(16)]}))
    held = [claim(robot) for _ in range(16)]

    def together(*requests):
        """The commits' thread is kept busy until all of them have arrived."""
        with ThreadPoolExecutor(len(requests)) as pool:
            arrived, busy = threading.Event(), threading.Event()
            job = Job(
                caller=Caller(workspace=office.workspace, principal=replace(UNRESTRICTED, token_id=token_id)),
                idempotency=None,
                work=lambda _: busy.set() or arrived.wait(30),
            )
            commits._inbox.put(job)
            busy.wait(30)
            answers = [pool.submit(say, robot, each, verb, **body) for each, verb, body in requests]
            eventually(lambda: commits._inbox.qsize() == len(requests))
            arrived.set()
            return [answer.result().status_code for answer in answers]

    token_id = ok(office.client().get("/tokens"))[0]["id"]
    assert together(*((each, "succeed", {"output": each["item"]["id"]}) for each in held[:8])) == [200] * 8
    rivals = together(
        (held[8], "succeed", {}), (held[8], "fail", {"reason": "no"}), *((each, "postpone", {}) for each in held[9:])
    )
    assert (sorted(rivals[:2]), rivals[2:]) == ([200, 409], [200] * 7)
    items = ok(robot.get("/queues/orders/items"))["items"]
    assert [item["output"] for item in items[:8]] == [item["id"] for item in items[:8]]
    assert items[8]["status"] == ("successful" if rivals[0] == 200 else "failed")
    assert [item["postponements"] for item in items[9:]] == [1] * 7


@pytest.mark.parametrize("done", [True, False])
def test_a_late_mark_is_refused_but_kept_for_whoever_resolves_the_item(office, done):
    robot, operator = office.client("robot", name="payer"), office.client("operator")
    add(robot, "A")
    held = claim(robot)
    address = f"/items/{held['item']['id']}"
    ok(operator.post(f"{address}/actions", json={"action": "abandon"}))

    assert refusal(say(office.client("robot"), held, "fail", reason="Not mine"))[0] == 409
    for _ in range(2):
        assert refusal(say(robot, held, "succeed", output={"voucher": 7}))[0] == 409
    item = ok(operator.get(address))
    [late] = [event for event in item["history"] if event["kind"] == "late_result"]
    assert (item["status"], item["in_doubt"]) == ("abandoned", "outside performer")
    assert late["message"].endswith('successful: {"voucher":7}')
    assert [each["id"] for each in ok(operator.get("/items", params={"state": "in_doubt"}))["items"]] == [item["id"]]
    for action in ("retry", "delete"):
        assert refusal(operator.post(f"{address}/actions", json={"action": action})) == (409, "in_doubt")

    verdict = {"done": True, "result": {"voucher": 7}} if done else {"done": False}
    resolved = ok(operator.post(f"{address}/actions", json={"action": "resolve", **verdict}))
    item = ok(operator.get(address))
    expected = ("successful", {"voucher": 7}) if done else ("retried", None)
    assert (item["status"], item["output"], item["in_doubt"]) == (*expected, None)
    assert (claim(robot)["item"] or {}).get("id") == resolved["retry_id"]
