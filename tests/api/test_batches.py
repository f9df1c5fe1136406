"""Claims, heartbeats and marks of many items a request."""

from concurrent.futures import ThreadPoolExecutor

from maestro_queues.queues.intervene import abandon_item
from tests.api.server import ok, refusal
from tests.api.test_limits import limited
from tests.api.test_performing import abandon_the_silent


def add(client, count, queue="orders"):
    rows = [{"reference": f"r{n}", "specific_data": {"amount": n}} for n in range(count)]
    ok(client.post(f"/queues/{queue}/items/bulk", json={"items": rows}))


def post(client, path, key=None, **body):
    return client.post(path, json=body, headers={"Idempotency-Key": key} if key else {})


def take(client, count, queue="orders", key=None):
    claims = ok(post(client, f"/queues/{queue}/claims", key, count=count))["claims"]
    return [{"item_id": each["item"]["id"], "token": each["token"]} for each in claims]


def outcomes(response):
    return [each["error"]["code"] if each["error"] else each.get("status", "kept") for each in ok(response)["results"]]


def story(client, held):
    return [event["kind"] for event in ok(client.get(f"/items/{held['item_id']}"))["history"]]


def abandon(office, held):
    with office.workspace.database.write() as tx:
        abandon_item(tx, held["item_id"])


def test_each_mark_has_its_own_result_and_a_repeat_changes_nothing(office):
    admin, robot = office.client(), office.client("robot", ["orders", "typed"])
    for queue, count in (("orders", 8), ("typed", 1), ("cards", 1)):
        add(admin, count, queue)
    good, shaky, later, spare, late, *untouched = take(robot, 100)
    [typed], [foreign] = take(robot, 5, "typed"), take(admin, 1, "cards")
    abandon(office, late)
    marks = {
        "successful": good | {"mark": "succeed", "output": {"id": 7}},
        "stale_claim twice": good | {"mark": "fail", "reason": "Second thoughts"},
        "invalid reason": untouched[0] | {"mark": "fail"},
        "retried": shaky | {"mark": "fail", "reason": "Time-out", "type": "technical"},
        "stale_claim token": untouched[1] | {"mark": "succeed", "token": "another"},
        "new later": later | {"mark": "postpone", "until": "2h"},
        "bad_time": untouched[2] | {"mark": "postpone", "until": "soon"},
        "stale_claim late": late | {"mark": "succeed", "output": "paid"},
        "unknown_item": foreign | {"mark": "succeed"},
        "failed": typed | {"mark": "succeed", "output": {"amount": "many"}},
        "invalid mark": untouched[0] | {"mark": ["succeed"]},
        "invalid field": untouched[0] | {"mark": "succeed", "outpt": 1},
        "invalid id": untouched[0] | {"mark": "succeed", "item_id": 2**63},
        "invalid entry": None,
        "new": spare | {"mark": "release"},
    }
    with ThreadPoolExecutor(2) as pool:
        first, twin = pool.map(lambda _: post(robot, "/marks", "k", marks=list(marks.values())), range(2))
    assert outcomes(first) == [name.split()[0] for name in marks] and ok(twin) == ok(first)

    assert story(admin, good) == ["added", "claimed", "succeeded"]
    assert story(admin, late).count("late_result") == 1
    assert [story(admin, each) for each in (*untouched, foreign)] == [["added", "claimed"]] * 4
    again = ok(robot.post("/queues/orders/claim"))["item"]
    assert (again["id"], again["postponements"]) == (spare["item_id"], 0)


def test_a_repeated_claim_gives_those_that_are_still_held(office):
    robot = office.client("robot")
    add(robot, 5)
    first = take(robot, 3, key="k")
    assert len(first) == 3 and take(robot, 3, key="k") == first
    ok(post(robot, "/marks", marks=[first[0] | {"mark": "release"}]))
    assert take(robot, 1)[0]["item_id"] == first[0]["item_id"]
    assert take(robot, 3, key="k") == first[1:]
    ok(post(robot, "/marks", marks=[each | {"mark": "succeed"} for each in first[1:]]))
    assert refusal(post(robot, "/queues/orders/claims", "k", count=3)) == (409, "stale_claim")


def test_one_heartbeat_keeps_many(office):
    robot = office.client("robot")
    add(robot, 4)
    *kept, lost, _silent = take(robot, 4)
    abandon(office, lost)
    office.skip(minutes=9)
    assert outcomes(post(robot, "/heartbeats", items=[lost, *kept])) == ["stale_claim", "kept", "kept"]
    office.skip(minutes=2)
    assert abandon_the_silent(office) == 1


def test_a_batch_keeps_to_the_limits(office):
    admin = limited(office, exclusive_by="iban", max_running=2, rate_limit="3/1h")

    def claim():
        answer = ok(post(admin, "/queues/limited/claims", count=10))
        held = [{"item_id": each["item"]["id"], "token": each["token"]} for each in answer["claims"]]
        return [each["item"]["reference"] for each in answer["claims"]], held, answer

    references, (a1, b1), _ = claim()
    assert references == ["A1", "B1"] and claim()[0] == []
    ok(post(admin, "/marks", marks=[a1 | {"mark": "release"}, b1 | {"mark": "succeed"}]))
    assert claim()[0] == ["A1"]
    assert claim()[2]["next_due"] is not None
    for count in (0, 101):
        assert refusal(post(admin, "/queues/limited/claims", count=count)) == (422, "invalid")
    assert refusal(post(admin, "/marks", marks=[a1 | {"mark": "succeed"}] * 101)) == (422, "invalid")
