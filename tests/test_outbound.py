"""Requests follow the machine's proxy settings, as people really write them."""

import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from maestro_queues import outbound
from maestro_queues.outbound import http_client


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Asked-For", self.path)
        self.end_headers()


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Echo) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def asked_for(address):
    url = httpx.URL(f"http://{address}/invoices")
    with http_client(url, timeout=10) as client:
        return client.get(url).headers["Asked-For"]


@pytest.mark.parametrize(
    ("exempt", "proxied"), [("fd00::/8,example.com", True), ("fd00::/8, 127.0.0.1", False), ("*", False)]
)
def test_a_proxy_is_used_unless_the_server_is_exempt(server, monkeypatch, exempt, proxied):
    monkeypatch.setenv("HTTP_PROXY", server)
    monkeypatch.setenv("NO_PROXY", exempt)
    assert asked_for(server) == (f"http://{server}/invoices" if proxied else "/invoices")


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("openssl"), reason="It needs OpenSSL's store.")
def test_an_authority_in_the_systems_store_is_trusted_and_no_other(server, monkeypatch, tmp_path):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=company"
    making += " -addext subjectAltName=IP:127.0.0.1 -keyout key -out company.pem"
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "company.pem", tmp_path / "key")
    monkeypatch.setattr(outbound, "_trust", outbound._trust.__wrapped__)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))

    def ask():
        url = httpx.URL(f"https://127.0.0.1:{secure.server_port}/")
        threading.Thread(target=secure.handle_request, daemon=True).start()
        with http_client(url, timeout=60) as client:
            return client.get(url).status_code

    with HTTPServer(("127.0.0.1", 0), Echo) as secure:
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            ask()
        subprocess.run(["openssl", "rehash", tmp_path], check=True, capture_output=True)
        assert ask() == 200


def test_a_socks_proxy_is_spoken_to_in_socks(server, monkeypatch):
    greetings = []

    def refuse(listener):
        with listener.accept()[0] as connection:
            greetings.append(connection.recv(1))
            connection.sendall(b"\x05\xff")
            connection.recv(100)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        with pytest.raises(httpx.HTTPError):
            asked_for(server)
    assert greetings == [b"\x05"]
