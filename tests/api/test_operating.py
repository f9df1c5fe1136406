import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from maestro_queues.operations.sample_first import advance_sample_retries
from tests.api.server import ok, refusal


def fail(admin, reference, queue="cards", **payload):
    item = ok(admin.post(f"/queues/{queue}/items", json={"reference": reference, "specific_data": payload}), 201)
    token = ok(admin.post(f"/queues/{queue}/claim"))["token"]
    failure = {"token": token, "type": "business", "reason": f"Account {payload.get('iban')} of {reference} is closed"}
    ok(admin.post(f"/items/{item['id']}/fail", json=failure))
    return item["id"]


def test_a_failure_group_is_counted_mended_and_retried_once(office):
    admin, operator = office.client(), office.client("operator", name="ana")
    ids = [fail(admin, f"C-{n}", iban=f"PT-{name}", rate=0) for n, name in enumerate(("north", "south"))]
    [group] = ok(operator.get("/queues/cards/failures"))["groups"]
    assert (group["cause"], group["count"]) == ("Account ••• of <id> is closed", 2)

    request = {"filter": {"cause": group["key"]}, "do": {"action": "retry", "set": {"rate": 2}}}
    assert refusal(operator.post("/queues/cards/actions", json=request)) == (422, "invalid")
    preview = ok(operator.post("/queues/cards/actions/preview", json=request))
    office.skip(seconds=1)
    fail(admin, "C-9", iban="PT-later")
    confirm = {"json": request | {"as_of": preview["as_of"]}, "headers": {"Idempotency-Key": "k"}}
    report = ok(operator.post("/queues/cards/actions", **confirm))
    assert preview["eligible"] == report["done"] == 2 and [each["item_id"] for each in report["items"]] == ids
    assert ok(operator.post("/queues/cards/actions", **confirm)) == report
    retry = ok(admin.get(f"/items/{report['items'][0]['retry_id']}"))
    assert (retry["specific_data"], retry["history"][-1]["agent"]) == ({"iban": "PT-north", "rate": 2}, "ana")
    assert ok(operator.get("/queues/cards/health"))["retries"]["pending"] == 2
    assert sum(each["business"] for each in ok(operator.get("/queues/cards/throughput"))) == 3


def test_an_empty_condition_never_means_every_item(small_office):
    admin = small_office.client()
    fail(admin, "a")
    for blank in ({"id": []}, {"reference": ""}, {"cause": None}, {"status": [" "]}, {"refrence": "b"}):
        request = {"filter": blank, "do": {"action": "delete"}, "as_of": "2999-01-01T00:00:00Z"}
        assert admin.post("/queues/cards/actions", json=request).status_code == 422
    assert ok(admin.get("/queues/cards/health"))["counts"]["failed"] == 1


def test_each_action_on_one_item(office):
    operator = office.client("operator")
    item_id = ok(operator.post("/queues/orders/items", json={"reference": "a"}), 201)["id"]

    def after(action, **details):
        assert ok(operator.post(f"/items/{item_id}/actions", json={"action": action, **details}))["done"]
        return ok(operator.get(f"/items/{item_id}"))

    assert after("postpone", until="2h")["postpone_until"] and after("postpone", until=None)["postpone_until"] is None
    assert after("change", deadline="2099-01-31")["deadline"] == "2099-02-01T02:59:59Z"
    assert after("change", priority="low")["deadline"] and after("change", deadline=None)["deadline"] is None
    assert refusal(operator.post(f"/items/{item_id}/actions", json={"action": "retry"})) == (409, "illegal_move")
    assert after("abandon")["status"] == "abandoned" and after("review")["review"] == "verified"
    assert after("comment", text="Seen")["comments"][0]["text"] == "Seen"
    assert after("retry")["status"] == "retried" and after("delete")["status"] == "deleted"


def test_a_sample_first_retry_for_outside_robots(office):
    admin = office.client()
    ids = [fail(admin, f"C-{n}") for n in range(3)]
    run = ok(admin.post("/queues/cards/sample-retries", json={"filter": {}, "sample": 1, "batch": 1}), 202)
    claim = ok(admin.post("/queues/cards/claim"))
    ok(admin.post(f"/items/{claim['item']['id']}/succeed", json={"token": claim["token"]}))
    advance_sample_retries(office.workspace.database)
    members = ok(admin.get(f"/sample-retries/{run['id']}/items"))
    assert [(each["item_id"], each["state"]) for each in members] == list(
        zip(ids, ("succeeded", "released", "held"), strict=True)
    )
    cancelled = ok(admin.post(f"/sample-retries/{run['id']}/cancel"))
    assert cancelled["status"] == "cancelled" and ok(admin.get("/queues/cards/sample-retries")) == [cancelled]


def test_pausing_shows_in_status_metrics_and_the_log(office):
    operator = office.client("operator", ["orders"], name="ana")
    assert ok(operator.post("/queues/orders/pause", json={"reason": "Upgrade"})) == {"paused": True, "changed": True}
    [health] = ok(operator.get("/status"))["queues"]
    assert (health["standstill"]["code"], health["paused"]["by"]) == ("paused", "ana")
    assert 'maestro_queues_paused{queue="orders"} 1.0' in operator.get(f"{office.url}/metrics").text
    assert [ok(operator.post("/queues/orders/resume"))["changed"] for _ in range(2)] == [True, False]
    assert [each["message"] for each in ok(operator.get("/logs?level=WARNING"))["entries"]] == ["Paused. Upgrade"]


def test_exports_are_masked_and_refused_before_they_begin(office):
    admin, viewer = office.client(), office.client("viewer")
    fail(admin, "=a", iban="PT-north")
    for path in ("/queues/cards/export", "/logs/export?queue=cards"):
        assert "PT-north" in admin.get(path).text and "PT-north" not in viewer.get(path).text
    assert json.loads(viewer.get("/queues/cards/export?format=jsonl&status=failed").text)["reference"] == "=a"
    assert refusal(viewer.get("/queues/cards/export?field=iban=PT-north")) == (422, "hidden_field")


def test_comments_and_cancelling_an_instance(office):
    ana, bo = office.client("operator", name="ana"), office.client("admin", name="bo")
    item_id = ok(ana.post("/queues/payroll/items", json={"reference": "a"}), 201)["id"]
    office.drain()
    assert ok(ana.get("/queues/payroll/elements"))["waiting"] == {"review": 1}
    path = f"/comments/{ok(ana.post(f'/items/{item_id}/comments', json={'text': 'Hm'}), 201)['id']}"
    assert refusal(bo.delete(path)) == (403, "not_the_author")
    assert ok(ana.put(path, json={"text": "Wrong month"}))["edited_at"]
    ok(ana.delete(path), 204)
    [instance] = ok(ana.get(f"/items/{item_id}"))["instances"]
    ok(ana.post(f"/instances/{instance['id']}/cancel"), 204)
    item = ok(ana.get(f"/items/{item_id}"))
    assert (item["status"], item["comments"]) == ("abandoned", [])


def test_a_queue_made_over_http_is_deleted_once_its_items_are_finished(office):
    admin = office.client()
    ok(admin.post("/queues", json={"name": "brief-lived"}), 201)
    item = ok(admin.post("/queues/brief-lived/items", json={"reference": "only"}), 201)
    assert [each["id"] for each in ok(admin.get("/items?reference=only"))["items"]] == [item["id"]]
    assert refusal(admin.delete("/queues/brief-lived")) == (409, "queue_in_use")
    assert refusal(admin.delete("/queues/orders")) == (409, "declared_in_project")
    ok(admin.post(f"/items/{item['id']}/actions", json={"action": "abandon"}))
    assert admin.delete("/queues/brief-lived").status_code == 204
    assert admin.get("/queues/brief-lived").status_code == admin.get(f"/items/{item['id']}").status_code == 404


def test_a_condition_is_never_dropped_from_a_query(small_office):
    admin = small_office.client()
    for query, cause in {
        "state=ready&state=slow": "one value",
        "reference=": "is empty",
        "stauts=new": "status",
    }.items():
        answer = admin.get(f"/queues/orders/items?{query}")
        assert (answer.status_code, cause in answer.text) == (422, True), query


def test_twins_under_one_key_get_one_answer_though_the_second_finds_nothing_left(office):
    admin = office.client()
    item = ok(admin.post("/queues/orders/items", json={"reference": "a"}), 201)
    with ThreadPoolExecutor(4) as pool:
        for turn in range(4):
            comment = ok(admin.post(f"/items/{item['id']}/comments", json={"text": "Oops"}), 201)
            delete = partial(admin.delete, headers={"Idempotency-Key": f"remove-{turn}"})
            assert {answer.status_code for answer in pool.map(delete, [f"/comments/{comment['id']}"] * 4)} == {204}
