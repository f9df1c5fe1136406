"""A stand-in for an ERP, as awkward as a real one. It keeps its books in memory, and prints what it does.

It locks the account after three wrong passwords, refuses two calls at once for one supplier, and pays as often as it
is told to. It stands in for the mail server too, and saves what is attached to a message in mailbox/.
"""

import json
import secrets
import sys
import threading
import time
from base64 import b64decode
from collections import defaultdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PASSWORD = "open-sesame"
MAILBOX = Path(__file__).with_name("mailbox")
BLOCKED = {"Dune Freight"}
ORDERS = {"PO-1": 180.5, "PO-2": 310, "PO-3": 89.9, "PO-4": 8000, "PO-5": 400, "PO-6": 275}
# The first remittance advice to each of these fails, after the payment has been made.
UNREACHABLE = {"Brook Paper", "Cedar Works"}


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus):
        self.status = status


class Erp(ThreadingHTTPServer):
    def __init__(self, port: int):
        super().__init__(("127.0.0.1", port), Request)
        self.wrong_passwords = 0
        self.sessions = set()
        self.supplier_locks = defaultdict(threading.Lock)
        self.unreachable = set(UNREACHABLE)
        self.vouchers = {}

    def log_in(self, password):
        if self.wrong_passwords >= 3:
            raise RefusalError(HTTPStatus.LOCKED)
        if password != PASSWORD:
            self.wrong_passwords += 1
            raise RefusalError(HTTPStatus.UNAUTHORIZED)
        self.wrong_passwords = 0
        cookie = f"session={secrets.token_hex()}"
        self.sessions.add(cookie)
        return cookie

    def work(self, action, supplier, invoice, **fields):
        lock = self.supplier_locks[supplier]
        if not lock.acquire(blocking=False):
            raise RefusalError(HTTPStatus.CONFLICT)
        try:
            time.sleep(0.02)
            return self.act(action, supplier, invoice, fields)
        finally:
            lock.release()

    def act(self, action, supplier, invoice, fields):
        match action:
            case "/look-up":
                return {"blocked": supplier in BLOCKED, "ordered": ORDERS.get(fields["order"])}
            case "/book":
                if not b64decode(fields["documents"].get(f"{invoice}.pdf", "")).startswith(b"%PDF"):
                    raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY)
                self.vouchers[f"V-{invoice}"] = fields["total"]
                return {"voucher": f"V-{invoice}"}
            case "/pay":
                say(f"Paid {self.vouchers[fields['voucher']]:.2f} to {supplier} for {invoice}")
                return {"payment": f"P-{invoice}"}
            case "/advise" if supplier in self.unreachable:
                self.unreachable.remove(supplier)
                raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE)
            case "/advise":
                return {}
        raise RefusalError(HTTPStatus.NOT_FOUND)


class Request(BaseHTTPRequestHandler):
    server: Erp

    def do_POST(self):
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        cookie = self.headers.get("Cookie")
        try:
            if self.path == "/login":
                self.reply(HTTPStatus.OK, {}, cookie=self.server.log_in(fields["password"]))
            elif self.path == "/mail":
                receive(fields)
                self.reply(HTTPStatus.OK, {})
            elif cookie not in self.server.sessions:
                raise RefusalError(HTTPStatus.UNAUTHORIZED)
            elif self.path == "/logout":
                self.server.sessions.remove(cookie)
                self.reply(HTTPStatus.OK, {})
            else:
                self.reply(HTTPStatus.OK, self.server.work(self.path, **fields))
        except RefusalError as refusal:
            say(f"Refused {self.path}: {refusal.status.phrase}")
            self.reply(refusal.status, {})

    def reply(self, status, body, cookie=None):
        self.send_response(status)
        if cookie:
            self.send_header("Set-Cookie", cookie)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        """Requests are not logged, so that the payments stand out."""


def receive(message):
    """Take a message as Apprise posts it to a json:// address."""
    say(f"Mail: {message['title']}")
    MAILBOX.mkdir(exist_ok=True)
    for file in message["attachments"]:
        (MAILBOX / Path(file["filename"]).name).write_bytes(b64decode(file["base64"]))


def say(line):
    # One write, so that the lines of two threads do not mix.
    print(line + "\n", end="", flush=True)


if __name__ == "__main__":
    with Erp(int(sys.argv[1]) if sys.argv[1:] else 8765) as erp:
        say(f"The ERP is at http://127.0.0.1:{erp.server_port}")
        erp.serve_forever()
