"""nginx on a loopback port. It ends TLS, and passes each request to the next of several servers."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.faults.launcher import until
from tests.postgres import free_port

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
_SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    {temporary}
    log_format servers $upstream_addr;
    access_log servers.log servers;
    upstream queues {{ {servers} }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{
            proxy_pass http://queues;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""
_CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=127.0.0.1 "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
)


@contextmanager
def tls_proxy(folder, urls):
    """Yields its URL. `folder` gets its certificate.pem, and a servers.log that names who took each request."""
    if (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")) is None:
        (pytest.fail if os.environ.get("MAESTRO_TEST_EVERYTHING") else pytest.skip)("nginx is not on PATH")
    subprocess.run(_CERTIFY.split(), cwd=folder, check=True, capture_output=True)
    port = free_port()
    settings = _SETTINGS.format(
        port=port,
        servers=" ".join(f"server {url.removeprefix('http://')};" for url in urls),
        temporary=" ".join(f"{name}_temp_path {name};" for name in _TEMPORARY),
    )
    (folder / "nginx.conf").write_text(settings)
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            until(lambda: proxy.poll() is not None or _is_listening(port), "nginx to start")
            assert proxy.returncode is None
            yield f"https://127.0.0.1:{port}"
        finally:
            proxy.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
