"""Follow every link, as each kind of visitor."""

import re
from urllib.parse import urljoin

import pytest

from maestro_queues.console.routing import HEADERS
from tests.console.shop import MARKUP, ODD_QUEUE, SECRET
from tests.console.visitor import csrf, follow, page, submit, text


def crawl(client):
    answers, kinds, pending = {}, set(), ["/", "/find?q=nothing"]
    while pending:
        address = pending.pop(0)
        # One link stands for those that differ from it only in the value of a condition.
        kind = re.sub(r"\b(id|item|instance|state|status|window|cause)=[^&]*|(?<=/instances/).*", r"\1", address)
        if kind in kinds:
            continue
        kinds.add(kind)
        answers[address] = answer = client.get(address)
        assert answer.status_code == 200, (address, answer.text[-600:])
        if answer.headers["content-type"].startswith("text/html"):
            links = page(answer).xpath("//@href | //@src")
            assert all(re.match(r"/(?!/)|[?#]", link) for link in links), address
            pending += (urljoin(address, link) for link in links if not link.startswith("#"))
    return answers


def pages_of(answers):
    return {address: page(each) for address, each in answers.items() if "html" in each.headers["content-type"]}


def test_every_page_answers_keeps_markup_as_text_and_hides_sensitive_values(shop_on_each_database):
    shop = shop_on_each_database
    shop.fill()
    api, name = shop.served.client(), "<img src=x onerror=1>.txt"
    task = api.get("/tasks").json()["tasks"][0]
    api.post(f"/items/{task['item_id']}/attachments", files={"file": (name, b"text")})
    answers, admin = crawl(shop.client("operator")), shop.client("admin")
    shop.served.client().post("/queues", json={"name": "<img src=x>"})
    answers["deletion"] = follow(admin, admin.get("/queues/<img src=x>/settings"), "Delete the queue…")
    for owner in (f"/items/{task['item_id']}", f"/tasks/{task['id']}"):
        answers[f"file of {owner}"] = follow(admin, admin.get(owner), name)
        assert answers[f"file of {owner}"].content == b"text"
    operator = shop.client("operator")
    answers["export"] = submit(operator, operator.get("/queues/claims/items"), "CSV")
    answers["purge"] = admin.get("/queues/claims/purge")
    for address, tree in pages_of(answers).items():
        assert not tree.xpath("//main//img | //@onerror | //@style | //style | //script[not(@src)]"), address
        assert answers[address].headers["content-security-policy"] == HEADERS["Content-Security-Policy"]
    assert [address for address, answer in answers.items() if SECRET in answer.text] == []
    assert text(answers["/items/2"]).count(MARKUP) >= 5
    reached = {answer.url.path for answer in answers.values()}
    for route in shop.served.app.routes:
        if getattr(getattr(route, "endpoint", None), "__module__", "").startswith("maestro_queues.console"):
            assert "/sign-in" in route.path or "GET" not in route.methods or any(map(route.path_regex.match, reached))


def test_a_viewer_is_offered_nothing_that_changes_anything(shop):
    shop.fill()
    for address, tree in pages_of(crawl(shop.client("viewer"))).items():
        assert tree.xpath("//form[@method='post']/@action") == ["/sign-out"], address


def test_a_token_limited_to_one_queue_learns_nothing_of_the_others(shop):
    shop.fill()
    client = shop.client("operator", queues=[ODD_QUEUE])
    for address, answer in crawl(client).items():
        assert address.startswith("/static") or not re.search("claims|Paying|Review the", answer.text), address
    instance = shop.maestro.instance(shop.maestro.items("claims")[0])
    for address in ("/items/2", "/tasks/1", "/dispatches/1", "/sample-retries/1", f"/instances/{instance.id}"):
        assert client.get(address).status_code == 404
    assert "No item has this reference" in text(client.get("/find?q=waits"))
    assert "No entry matches" in text(client.get("/logs?item=2"))
    edit = {"csrf": csrf(client), "comment_id": 1, "comment": "Mine"}
    assert client.post("/items/1/comments", data=edit).status_code == 404


def test_an_empty_project_says_what_to_do_next(shop):
    answers = crawl(shop.client())
    assert "Upload a file or run a dispatcher" in text(answers["/queues/claims/items"])
    assert "maestro-queues work" in text(answers["/workers"])
    assert page(answers["/queues/claims"]).xpath("//*[@data-element='review']")


def test_a_fault_of_ours_is_not_blamed_on_the_reader(shop, monkeypatch):
    client = shop.client()
    monkeypatch.setattr("maestro_queues.console.pages.overview.throughput_chart", lambda visit: 1 / 0)
    answer = client.get("/")
    assert answer.status_code == 500 and page(answer).findtext(".//h1") == "Something went wrong"


@pytest.mark.parametrize("value", ["%00", "9" * 5000, "-1", "%FF%0A", "0001-01-01", "²"])
def test_nonsense_in_an_address_is_never_a_server_error(shop, value):
    client = shop.client()
    queries = {
        "/queues/claims/items": "before status id field added_after as_of reference unknown",
        "/queues/claims/actions": "action",
        "/logs": "item instance level since before queue",
        "/instances": "status before id_prefix",
        "/alerts": "status before event queue target",
        "/find": "q",
        "/tasks": "after",
        "/dispatches": "before",
        "/": "window",
    }
    addresses = [f"{path}?{key}={value}" for path, keys in queries.items() for key in keys.split()]
    addresses += [f"/{kind}/{value}" for kind in ("items", "queues", "tasks", "instances", "sample-retries")]
    for address in addresses:
        answer = client.get(address)
        assert answer.status_code in (200, 404, 422) and "text/html" in answer.headers["content-type"], address[:80]
