"""A receiver of webhooks on loopback, and the checks of what it heard against the items' histories."""

import json
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOST_ALERT, FALSE_ALERT = "alerts lost", "alerts of what did not happen, or under a second id"
FAILED, IN_DOUBT, SUCCESSFUL = "item.failed", "item.in_doubt", "item.successful"

_REFUSED_ONE_IN = 25


class Receiver(ThreadingHTTPServer):
    """It refuses the first try of some alerts."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.heard, self.refused, self.repeats = {}, set(), 0
        """`heard` has each alert's event and item, by its id."""
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Senders are killed in the middle of a request."""

    def take(self, key, alert):
        if zlib.crc32(key.encode()) % _REFUSED_ONE_IN == 0 and key not in self.refused:
            self.refused.add(key)
            return 500
        self.repeats += key in self.heard
        self.heard[key] = (alert["type"], alert["data"]["id"])
        return 204


class _Request(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(self.server.take(self.headers["webhook-id"], alert))
        self.end_headers()

    def log_message(self, *_):
        pass


def alerts_due(item_id, history, *, was_retried, tells_success):
    """`was_retried` automatically."""
    kinds = Counter(event.kind for event in history)
    endings = sum(event.status in ("failed", "abandoned") for event in history)
    counts = {
        FAILED: endings - was_retried,
        IN_DOUBT: kinds["in_doubt"],
        SUCCESSFUL: kinds["succeeded"] * tells_success,
    }
    return [(event, item_id) for event, count in counts.items() for _ in range(count)]


def check_alerts(due, heard):
    due, heard = Counter(due), Counter(heard)
    return {LOST_ALERT: list(due - heard), FALSE_ALERT: list(heard - due)}
