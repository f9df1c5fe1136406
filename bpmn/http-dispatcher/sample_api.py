"""A stand-in for the orders API: 25 orders, ten to a page, on this machine only."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE = 10
ORDERS = [
    {"id": f"SO-{n}", "customer": f"Customer {n}", "cents": 1250 * n, "express": n % 5 == 0} for n in range(1, 26)
]


class Orders(BaseHTTPRequestHandler):
    def do_GET(self):
        start = int(parse_qs(urlsplit(self.path).query).get("cursor", ["0"])[0])
        end = start + PAGE
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"orders": ORDERS[start:end], "next": end if end < len(ORDERS) else None}).encode())


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8765), Orders).serve_forever()
