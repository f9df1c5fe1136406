"""The Python client against a real server."""

import threading
from contextlib import suppress
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import select

from maestro_queues import BusinessError, TechnicalError
from maestro_queues.client import Client, Refused, Unreachable
from maestro_queues.client.claimed import AlreadyMarked
from maestro_queues.queues.intervene import abandon_item
from maestro_queues.queues.tables import items
from tests.api.conftest import _offices, small_office  # noqa: F401
from tests.api.server import eventually


@pytest.fixture
def office(small_office):  # noqa: F811
    return small_office


@pytest.fixture
def client(office):
    with Client(office.url, office.token("robot"), patience=20) as opened:
        yield opened


def losing(monkeypatch, lose):
    """Delivers every request, and drops the answer whenever `lose(request)` says so."""
    send = httpx.HTTPTransport.handle_request

    def flaky(self, request):
        response = send(self, request)
        if lose(request):
            response.read()
            response.close()
            raise httpx.ReadError("connection reset")
        return response

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", flaky)


def outcome(client, item):
    stored = client.get_item(item["id"])
    return stored["status"], stored["failure"] and (stored["failure"]["type"], stored["failure"]["reason"])


def raising(error):
    def work(_item):
        raise error

    return work


@pytest.mark.parametrize(
    ("work", "status", "failure"),
    [
        (lambda item: item.succeed(), "successful", None),
        (lambda item: None, "failed", ("technical", "The performer left the item without marking it.")),
        (lambda item: item.postpone(timedelta(hours=1)), "new", None),
        (lambda item: item.fail("No"), "failed", ("business", "No")),
        (raising(BusinessError("Blocked")), "failed", ("business", "Blocked")),
        (raising(KeyError("iban")), "failed", ("technical", "KeyError: 'iban'")),
        (lambda item: item.postpone("soon"), "failed", ("technical", "Refused: 'soon' is not a date")),
        (lambda item: item.succeed({1, 2}), "failed", ("business", "The work was reported as successful, but")),
    ],
)
def test_every_way_out_of_the_block_marks_the_item_and_the_loop_goes_on(client, work, status, failure):
    added = [client.add("loose", {}) for _ in range(2)]
    for item in client.items("loose", drain=True):
        with item:
            work(item)
    for each in added:
        found, why = outcome(client, each)
        assert (found, why and (why[0], why[1][: len(failure[1])])) == (status, failure)


def test_an_item_left_unmarked_fails_and_is_not_retried(client):
    first, second = (client.add("orders", {}, reference=name) for name in "ab")
    for item in client.items("orders"):
        if item.reference == "b":
            break
    assert outcome(client, first)[0] == outcome(client, second)[0] == "failed"


def test_a_break_out_of_the_block_is_no_success_and_is_not_retried(client):
    added = client.add("orders", {}, reference="a")
    for item in client.items("orders"):
        with item:
            break
    status, (kind, _) = outcome(client, added)
    assert (status, kind, client.claim("orders")) == ("failed", "technical", None)


def test_an_interrupt_fails_the_item_and_stops_the_program(client):
    added = client.add("loose", {})
    with pytest.raises(KeyboardInterrupt), client.claim("loose"):
        raise KeyboardInterrupt
    assert outcome(client, added) == ("failed", ("technical", "KeyboardInterrupt"))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), SystemExit(), TechnicalError("Lost", code="OutcomeUnknown")])
def test_work_that_was_cut_off_is_not_retried(client, error):
    added = client.add("orders", {}, reference="a")
    with suppress(KeyboardInterrupt, SystemExit), client.claim("orders"):
        raise error
    assert outcome(client, added)[0] == "failed"


def test_the_first_mark_stands(client):
    added = client.add("loose", {})
    with pytest.raises(AlreadyMarked), client.claim("loose") as item:
        item.succeed()
        item.fail("Second thoughts")
    assert outcome(client, added) == ("successful", None)


def test_lost_answers_neither_lose_nor_repeat_anything(client, office, monkeypatch):
    seen = set()

    def the_first_of_each(request):
        key = request.headers.get("idempotency-key")
        return key is not None and key not in seen and not seen.add(key)

    losing(monkeypatch, the_first_of_each)
    added = client.add("loose", {"n": 1})
    assert client.add_many("loose", [{"n": 2}])["added"] == 1
    worked = []
    for item in client.items("loose", drain=True):
        worked.append((item.specific_data["n"], item.succeed()["status"]))
    assert worked == [(1, "successful"), (2, "successful")]
    assert [event["kind"] for event in client.get_item(added["id"])["history"]] == ["added", "claimed", "succeeded"]


def test_a_success_that_cannot_be_delivered_is_not_turned_into_a_failure(office, monkeypatch):
    sent = []
    with Client(office.url, office.token("robot"), patience=0) as client:
        client.add("loose", {})
        item = client.claim("loose")
        losing(monkeypatch, lambda request: not sent.append(request.url.path.rpartition("/")[2]))
        with pytest.raises(Unreachable), item:
            item.succeed()
    assert sent == ["succeed"]


def test_heartbeats_keep_a_slow_item_and_stop_at_its_mark(client, office, monkeypatch):
    beats = []
    losing(monkeypatch, lambda request: request.url.path.endswith("heartbeat") and beats.append(1))
    added = client.add("brief", {}, reference="a")
    others = set(threading.enumerate())

    def time_allowed():
        with office.workspace.database.read() as tx:
            row = tx.execute(select(items).where(items.c.id == item.id)).one()
        return row.abandon_at - row.started_at

    with client.claim("brief") as item:
        eventually(lambda: len(beats) > 4 and time_allowed() > timedelta(seconds=2))
        item.succeed()
    assert outcome(client, added) == ("successful", None)
    eventually(lambda: not any(thread.name.startswith("heartbeat-") for thread in {*threading.enumerate()} - others))


def test_a_lost_item_is_noticed_and_left_alone(client, office):
    added = client.add("brief", {}, reference="a")
    with client.claim("brief") as item:
        with office.workspace.database.write() as tx:
            abandon_item(tx, item.id)
        eventually(lambda: item.is_lost)
        item.succeed()
    assert outcome(client, added) == ("abandoned", None)


def test_refusals_carry_their_code(client):
    client.add("Ann's & co", {}, reference="a")
    with pytest.raises(Refused, match="already in the queue") as refused:
        client.add("Ann's & co", {}, reference="a")
    assert (refused.value.status, refused.value.code) == (409, "duplicate_reference")


def test_a_batch_outlasts_lost_answers_and_gives_back_what_it_has_not_reached(client, monkeypatch):
    ids = [client.add("loose", {"n": n})["id"] for n in range(7)]
    sent = {}

    def the_first_of_each(request):
        key = request.headers.get("idempotency-key")
        return key is not None and key not in sent and sent.setdefault(key, request.url.path.rpartition("/")[2])

    losing(monkeypatch, the_first_of_each)
    marked = []
    for item in client.items("loose", drain=True, batch=4):
        with item:
            if (n := item.specific_data["n"]) == 1:
                raise BusinessError("Blocked")
            if n == 4:
                break
            marked.append(item.postpone("1h") if n == 2 else item.succeed({"n": n}))
    assert [each["status"] for each in marked] == ["successful", "new", "successful"]
    stored = [client.get_item(each) for each in ids]
    assert [each["status"] for each in stored] == ["successful", "failed", "new", "successful", "failed", "new", "new"]
    assert [len(each["history"]) for each in stored] == [3, 3, 3, 3, 4, 3, 3]
    assert [each["id"] for each in stored if each["in_doubt"]] == [ids[4]]
    assert [each for each in sent.values() if each != "marks"] == ["claims", "postpone", "claims"]


def test_a_batch_keeps_its_waiting_items_sends_marks_meanwhile_and_skips_a_lost_item(client, office, monkeypatch):
    beats = []
    losing(monkeypatch, lambda request: request.url.path.endswith("heartbeats") and beats.append(1))
    a, b, c = (client.add("brief", {}, reference=name) for name in "abc")
    with client.claim_many("brief", 10) as batch:
        items = iter(batch)
        marked = next(items).succeed()
        with office.workspace.database.write() as tx:
            abandon_item(tx, b["id"])
        seen = len(beats)
        eventually(lambda: marked["status"] == "successful" and len(beats) > seen + 2)
        [last] = items
        last.succeed()
    assert [outcome(client, each)[0] for each in (a, b, c)] == ["successful", "abandoned", "successful"]


def test_after_a_long_silence_a_batch_asks_before_it_starts_an_item(client, office, monkeypatch):
    first, _ = (client.add("orders", {}, reference=name) for name in "ab")
    with client.claim_many("orders", 2) as batch:
        with office.workspace.database.write() as tx:
            abandon_item(tx, first["id"])
        monkeypatch.setattr(batch, "_heard_at", 0)
        assert [item.reference for item in batch] == ["b"]


def test_closing_the_client_sends_large_marks_in_several_requests(office):
    with Client(office.url, office.token("robot")) as client:
        client.add_many("loose", [{"n": n} for n in range(10)])
        for item in (batch := client.claim_many("loose", 10)):
            item.succeed("x" * 250_000, analytics="y" * 250_000)
    assert [item.outcome["status"] for item in batch._items] == ["successful"] * 10
