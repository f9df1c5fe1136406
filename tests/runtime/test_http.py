"""HTTP tasks against a server on loopback."""

import gzip
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from maestro_queues.worker.http import MAX_REPLY_BYTES
from tests.engine import diagrams as d
from tests.runtime.projects import PATIENCE, perform

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    state = SimpleNamespace(seen=[], reply=(200, JSON, [b'{"id": 7}']), closing=threading.Event())

    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.seen.append(
                SimpleNamespace(method=self.command, url=urlsplit(self.path), headers=self.headers, body=body)
            )
            status, headers, chunks = state.reply
            with suppress(OSError):
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                for chunk in chunks:
                    self.wfile.write(chunk)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Answer) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.01,), daemon=True).start()
        state.base = f"http://127.0.0.1:{listening.server_port}"
        yield state
        state.closing.set()
        listening.shutdown()


@pytest.fixture
def calling(project, server):
    def make(*children, parts=(), top="", **context):
        context = {"url": '=bindings.base + "/hooks/s3cret"'} | context
        rows = d.typed("Intsvc.HttpExecution", context=context, outputs={"itemOutput": "=result.body"})
        diagram = d.process("start > call > set_successful", d.node("sendTask", "call", rows, *children), *parts)
        return project(diagram, top=f'{top}\nbindings.base = "{server.base}"')

    return make


def test_item_data_stays_data_in_the_url_headers_and_body(calling, server):
    text = 'a/b?c=d&e#f "é"'
    maestro = calling(
        method="POST",
        url='=bindings.base + "/invoices/" + vars.queueItem.text + "?fixed=a%2Bb&own=" + vars.queueItem.text',
        parameters={"q": "=vars.queueItem.text", "ids": [1, 2], "filter": {"paid": True}},
        headers={"X-Note": '=vars.queueItem.text + " "'},
        body={"note": "=vars.queueItem.text"},
    )
    assert perform(maestro, {"text": text}).output == {"id": 7}
    [request] = server.seen
    assert (request.method, request.url.path) == ("POST", "/invoices/a%2Fb%3Fc%3Dd%26e%23f%20%22%C3%A9%22")
    expected = {"fixed": ["a+b"], "own": [text], "q": [text], "ids": ["1", "2"], "filter": ['{"paid":true}']}
    assert parse_qs(request.url.query) == expected
    assert request.headers["X-Note"].encode("latin-1").decode() == text
    assert (json.loads(request.body), request.headers["Content-Type"]) == ({"note": text}, "application/json")


def test_line_break_in_a_header_sends_nothing(calling, server):
    item = perform(calling(headers={"X-Note": "=vars.queueItem.text"}), {"text": "a\r\nX-Admin: 1"})
    assert (item.status, server.seen) == ("failed", [])


@pytest.mark.parametrize(
    ("headers", "content", "body"),
    [
        ({"Content-Type": "Application/JSON"}, b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        (JSON | {"Content-Encoding": "gzip"}, gzip.compress(b"[1]"), [1]),
        (JSON, b"{broken", "{broken"),
        ({"Content-Type": "text/plain; charset=latin-1"}, b"caf\xe9\x00", "café\ufffd"),
        ({"Content-Type": "text/plain; charset=base64"}, b"paid", "paid"),
    ],
    ids=["byte-order mark", "gzip", "broken JSON", "text", "no charset"],
)
def test_reply_is_read_as_json_or_text(calling, server, headers, content, body):
    server.reply = (200, headers, [content])
    assert perform(calling()).output == body


@pytest.mark.parametrize("status", [302, 404, 503])
def test_any_other_status_is_an_error_that_carries_the_reply(calling, server, status):
    server.reply = (status, JSON | {"Location": "/elsewhere"}, [b'{"why": "no"}'])
    caught = d.boundary("refused", "call", d.error("HttpError"), d.mapping(error="=Error"))
    maestro = calling(parts=[caught, "refused > set_failed"])
    item = perform(maestro)
    error = maestro.instance(item).variables["error"]
    assert (error["status"], error["response"]["body"], len(server.seen)) == (status, {"why": "no"}, 1)
    assert str(status) in item.failure.reason
    assert "s3cret" not in item.failure.reason + item.failure.detail


@pytest.mark.parametrize("packed", [False, True])
def test_reply_over_the_cap_fails_the_step(calling, server, packed):
    content = b"x" * (MAX_REPLY_BYTES + 1)
    server.reply = (200, {"Content-Encoding": "gzip"}, [gzip.compress(content)]) if packed else (200, {}, [content])
    assert "larger than 5 MB" in perform(calling()).failure.reason


def test_reply_that_is_packed_twice_is_not_unpacked(calling, server):
    server.reply = (200, {"Content-Encoding": "gzip, gzip"}, [gzip.compress(gzip.compress(b"x"))])
    assert "is not read" in perform(calling()).failure.reason


@pytest.mark.parametrize(
    ("method", "pause", "tries"), [("GET", PATIENCE, 2), ("POST", 0.05, 1)], ids=["silent", "drip"]
)
def test_slow_reply_times_out_and_only_a_safe_method_is_retried(calling, server, method, pause, tries):
    class Slowly:
        def __iter__(self):
            while not server.closing.wait(pause):
                yield b"x"

    server.reply = (200, {}, Slowly())
    maestro = calling(d.retry(1, "PT1M", "Timeout"), method=method, top='http_timeout = "300ms"')
    item = perform(maestro)
    assert item.status == ("in_progress" if tries == 2 else "failed")
    maestro.advance(minutes=1)
    maestro.drain()
    assert maestro.instance(item).fault["code"] == "Timeout"


def test_request_that_was_never_sent_may_be_retried_whatever_its_method(calling, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        assert perform(calling(d.retry(1, "PT1M", "HttpFailed"), method="POST", url=url)).status == "in_progress"


def test_no_cookie_passes_from_one_item_to_the_next(calling, server):
    server.reply = (200, {"Set-Cookie": "session=1"}, [])
    maestro = calling()
    assert [perform(maestro, reference=reference).status for reference in "AB"] == ["successful"] * 2
    assert [request.headers["Cookie"] for request in server.seen] == [None, None]


@pytest.mark.parametrize(
    ("context", "reply", "in_doubt"),
    [
        ({"method": "POST"}, (200, {"Content-Length": "9"}, [b"cut"]), "call"),
        ({"method": "POST", "effect": "idempotent"}, (200, {"Content-Length": "9"}, [b"cut"]), None),
        ({"method": "GET"}, (200, {"Content-Length": "9"}, [b"cut"]), None),
        ({"method": "POST"}, (503, {}, []), None),
        ({"method": "GET"}, (504, {}, []), None),
        ({"method": "POST"}, (504, {"Content-Encoding": "br"}, []), "call"),
        ({"method": "POST", "url": "ftp://127.0.0.1/"}, None, None),
    ],
    ids=["cut off", "declared", "reading", "refused", "reading at a gateway", "unread gateway", "never sent"],
)
def test_only_a_request_that_may_have_changed_something_leaves_a_doubt(calling, server, context, reply, in_doubt):
    server.reply = reply
    item = perform(calling(**context))
    assert (item.status, item.in_doubt) == ("failed", in_doubt)


@pytest.mark.parametrize("status", [302, 303, 500, 502, 504, 524])
def test_a_status_that_may_follow_the_work_is_not_retried_and_no_catch_for_refusals_settles_it(calling, server, status):
    server.reply = (status, {}, [])
    parts = [d.boundary("refused", "call", d.error("HttpError")), "refused > set_failed"]
    maestro = calling(d.retry(1, "PT1M", "OutcomeUnknown"), parts=parts, method="POST")
    item = perform(maestro)
    assert (item.status, item.in_doubt, len(server.seen)) == ("failed", "call", 1)
    assert maestro.instance(item).fault["code"] == "OutcomeUnknown" and str(status) in item.failure.reason
