"""Real receivers on loopback: one verifies webhooks with the standard's own library, and one speaks SMTP."""

import base64
import email.policy
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from tests.runtime.projects import kept_databases, kind, own_imports, project  # noqa: F401

SECRET = "whsec_" + base64.b64encode(b"twenty-four bytes of key").decode()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        event = Webhook(SECRET).verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        self.server.events.append(event | {"id": self.headers["webhook-id"]})
        self.send_response(self.server.answer(event))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.events, server.answer = [], lambda event: 204
        server.settings = lambda *events: (
            f'[[alerts]]\nname = "erp"\non = {list(events)}\nsecret = {{ env = "HOOK_SECRET" }}\n'
            f'webhook = "http://127.0.0.1:{server.server_port}/hook"\n'
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


class Mailbox:
    def __init__(self):
        self.mails, self.refused = [], set()

    def settings(self, *events):
        return f'[[alerts]]\non = {list(events)}\nnotify = {{ env = "OPS_MAIL" }}\n'

    async def handle_DATA(self, server, session, envelope):
        if self.refused & set(envelope.rcpt_tos):
            return "550 No such user"
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"


@pytest.fixture
def mailbox(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    controller = Controller(box := Mailbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    monkeypatch.setenv("OPS_MAIL", f"mailto://127.0.0.1:{port}?from=queues@example.com&to=ops@example.com")
    yield box
    controller.stop()
