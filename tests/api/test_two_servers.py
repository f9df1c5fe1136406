"""It makes no difference which of two servers a request reaches, or whether it reaches both."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.api.server import eventually, ok
from tests.api.two_servers import LOOKED, two_servers
from tests.console.visitor import csrf, page, sign_in

_NUMBERS = count()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def servers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    url = f"sqlite:///{folder / 'queues.db'}"
    if request.param == "postgresql":
        url = request.getfixturevalue("cluster").create_database(request.getfixturevalue("migrated_url"))
    with two_servers(folder, url) as running:
        yield running


@pytest.fixture
def queue(servers):
    """The address of a new queue that accepts a reference twice, so that a doubled request would show."""
    name = f"queue-{next(_NUMBERS)}"
    settings = {"unique_reference": "off", "max_retries": 0}
    ok(servers.clients()[0].post("/queues", json={"name": name, "settings": settings}), 201)
    return f"/queues/{name}"


def at_once(action, clients):
    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(action, clients))


def add(client, queue, number):
    ok(client.post(f"{queue}/items/bulk", json={"items": [{"reference": f"R-{n}"} for n in range(number)]}))


def listed(client, queue, **conditions):
    return ok(client.get(f"{queue}/items", params={"limit": 500, **conditions}))["items"]


def signed_in(servers, name=None):
    """One browser, whose requests a proxy passes to either server."""
    first, second = servers.clients(None, prefix="")
    first.headers["host"] = second.headers["host"] = "queues.localhost"
    assert sign_in(first, servers.token("operator", name=name)).status_code == 303
    second.cookies = first.cookies
    return first, second


def test_a_sign_in_and_a_sign_out_hold_on_both(servers):
    first, second = signed_in(servers)
    assert second.get("/").status_code == 200
    assert second.post("/sign-out", data={"csrf": csrf(first)}).status_code == 303
    assert first.get("/").headers["location"] == "/sign-in"


def test_a_form_sent_to_both_acts_once(servers, queue):
    api, _ = servers.clients()
    item = ok(api.post(f"{queue}/items", json={"reference": "a"}), 201)
    browsers = signed_in(servers)
    for round_ in range(5):
        form = page(browsers[0].get(f"/items/{item['id']}")).xpath("//*[@id='comments']//form")[-1]
        values = dict(form.form_values()) | {"comment": f"Note {round_}"}
        answers = at_once(lambda browser, to=form.action, data=values: browser.post(to, data=data), browsers)
        assert [answer.status_code for answer in answers] == [303, 303]
    comments = ok(api.get(f"/items/{item['id']}"))["comments"]
    assert sorted(each["text"] for each in comments) == [f"Note {round_}" for round_ in range(5)]


def test_an_idempotency_key_sent_to_both_acts_once(servers, queue):
    clients = servers.clients()

    def to_both(path, body, status=200):
        headers = {"Idempotency-Key": f"key-{next(_NUMBERS)}"}
        one, other = at_once(lambda client: ok(client.post(path, json=body, headers=headers), status), clients)
        assert one == other
        return one

    for _ in range(6):
        to_both(f"{queue}/items", {"reference": "same"}, 201)
    for _ in range(5):
        claim = to_both(f"{queue}/claim", {})
        to_both(f"/items/{claim['item']['id']}/succeed", {"token": claim["token"]})
    assert sorted(item["status"] for item in listed(clients[0], queue)) == ["new"] + ["successful"] * 5


def test_an_add_on_one_wakes_a_long_poll_on_the_other(servers, queue):
    (waiter, adder), server = servers.clients(), servers.programs[0]
    before = server.out.count(LOOKED)
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(waiter.post, f"{queue}/claim", json={"wait": 60})
        # It looks on arriving, and again once it is first in line.
        eventually(lambda: server.out.count(LOOKED) >= before + 2)
        add(adder, queue, 1)
        assert ok(poll.result(30))["item"]["reference"] == "R-0"


def test_no_item_is_claimed_twice_and_either_server_takes_its_mark(servers, queue):
    first, second = servers.clients()
    add(first, queue, 90)

    def perform(pair):
        done = []
        while claims := ok(pair[0].post(f"{queue}/claims", json={"count": 3}))["claims"]:
            marks = [{"mark": "succeed", "item_id": each["item"]["id"], "token": each["token"]} for each in claims]
            results = ok(pair[1].post("/marks", json={"marks": marks}))["results"]
            assert {result["status"] for result in results} == {"successful"}
            done += [result["item_id"] for result in results]
        return done

    done = [item_id for each in at_once(perform, [(first, second), (second, first)] * 3) for item_id in each]
    assert len(done) == 90
    assert sorted(done) == sorted(item["id"] for item in listed(second, queue, status="successful"))


def test_a_token_revoked_on_one_is_refused_by_the_other_at_once(servers, queue):
    admin, _ = servers.clients()
    (_, robot), (_, browser) = servers.clients("robot", name="shipper"), signed_in(servers, "ana")
    add(admin, queue, 2)
    claim = ok(robot.post(f"{queue}/claim"))
    assert browser.get("/").status_code == 200
    for name in ("shipper", "ana"):
        ok(admin.delete(f"/tokens/{name}"), 204)
    assert robot.post(f"{queue}/claim").status_code == 401
    assert robot.post(f"/items/{claim['item']['id']}/succeed", json={"token": claim["token"]}).status_code == 401
    assert browser.get("/").headers["location"] == "/sign-in"
    assert sorted(item["status"] for item in listed(admin, queue)) == ["in_progress", "new"]


@pytest.mark.parametrize("is_mended", [True, False])
def test_robots_get_a_sample_first_and_the_rest_only_if_it_succeeds(servers, queue, is_mended):
    (operator, _), robots = servers.clients(), servers.clients("robot")

    def take(expected):
        """Waits on both servers in turn, and then finds that nothing more was released."""
        claims = [ok(robots[n % 2].post(f"{queue}/claim", json={"wait": 30})) for n in range(expected)]
        assert [ok(robot.post(f"{queue}/claim"))["item"] for robot in robots] == [None, None]
        return claims

    def mark(claims, *, success):
        verb, body = ("succeed", {}) if success else ("fail", {"type": "business", "reason": "The ledger is closed"})
        for number, claim in enumerate(claims):
            ok(robots[number % 2].post(f"/items/{claim['item']['id']}/{verb}", json={"token": claim["token"]} | body))

    add(operator, queue, 7)
    mark(take(7), success=False)
    started = ok(operator.post(f"{queue}/sample-retries", json={"filter": {}, "sample": 2, "batch": 3}), 202)
    one, other = take(2)
    mark([one], success=True)
    # New work goes on beside it, and proves nothing about the sample.
    ok(operator.post(f"{queue}/items", json={"reference": "fresh"}), 201)
    mark(take(1), success=True)
    eventually(lambda: ok(operator.get(f"/sample-retries/{started['id']}"))["succeeded"])
    take(0)
    mark([other], success=is_mended)
    for batch in (3, 2) if is_mended else ():
        mark(take(batch), success=True)

    eventually(lambda: ok(operator.get(f"/sample-retries/{started['id']}"))["ended_at"])
    ended = ok(operator.get(f"/sample-retries/{started['id']}"))
    figures = [ended[name] for name in ("status", "succeeded", "failed", "held")]
    assert figures == (["completed", 7, 0, 0] if is_mended else ["stopped", 1, 1, 5])
    take(0)
    paid = sorted(item["reference"] for item in listed(operator, queue, status="successful"))
    assert paid == [*([f"R-{n}" for n in range(7)] if is_mended else [one["item"]["reference"]]), "fresh"]
