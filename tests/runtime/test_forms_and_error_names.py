import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.runtime.projects import perform, sqlite_only


@sqlite_only
@pytest.mark.parametrize(
    ("content_type", "expected"),
    [
        ("application/x-www-form-urlencoded; charset=utf-8", b"name=a%26b%3Dc&n=1&n=2"),
        ("multipart/form-data", b'name="name"\r\n\r\na&b=c\r\n'),
    ],
)
def test_an_object_is_sent_as_the_form_that_its_content_type_announces(project, content_type, expected):
    received = []

    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        request = {
            "method": "POST",
            "url": f"http://127.0.0.1:{server.server_port}/",
            "headers": {"Content-Type": content_type},
        }
        body = {"name": "a&b=c", "n": [1, 2], "unset": None}
        task = d.node("sendTask", "call", d.typed("Intsvc.HttpExecution", context={**request, "body": body}))
        assert perform(project(e.process("start > call > outcome_gate", task, *e.GATE))).status == "successful"
    assert expected in received[0]
    assert b"unset" not in received[0]


@sqlite_only
@pytest.mark.parametrize("base", ["Exception", "TechnicalError"])
def test_a_users_own_invalid_result_is_retried(project, base):
    handlers = (
        f"from maestro_queues import TechnicalError\nclass InvalidResult({base}): ...\n"
        '@handler("per_item_action")\ndef act(task): raise InvalidResult("try again")'
    )
    maestro = project(d.performer(), "max_retries = 1", handlers=handlers)
    item = maestro.attempts_of(perform(maestro))[0]
    assert (item.status, "try again" in item.failure.reason) == ("retried", True)
