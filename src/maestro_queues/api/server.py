"""uvicorn on a thread of its own, which leaves the main thread and its signals to the worker."""

import ipaddress
import socket
import threading
import time
from typing import Self

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from maestro_queues.errors import MaestroError

_GRACE_SECONDS = 25
# Longer than clients and proxies keep an idle connection, so that none is closed just as a request goes out.
_KEEP_ALIVE_SECONDS = 75
_LARGEST_HEAD = 128 * 1024


class CannotListen(MaestroError):
    pass


class _Http(HttpToolsProtocol):
    """uvicorn's fast parser would gather headers without limit, before any token is asked for."""

    _gathered = 0
    """Bytes since the parser last handed anything on."""

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > _LARGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._gathered = 0
        super().on_message_complete()


class Server:
    """Making one takes the port. It answers from entering to leaving, and lets requests under way finish.

    The app's `state.end_waits` must end those that could go on for long.
    """

    def __init__(self, host: str, port: int) -> None:
        try:
            family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._listener = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise CannotListen(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from error
        # asyncio sets this only on sockets that it made itself, and without it every answer waits 40 ms.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = self._listener.getsockname()[:2]
        ip = ipaddress.ip_address(bound)
        self.is_local = ip.is_loopback
        name = socket.gethostname() if ip.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{port}"

    def serving(self, app: FastAPI) -> Self:
        self._app = app
        config = uvicorn.Config(
            app,
            lifespan="on",
            http=_Http,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[self._listener]], name="http", daemon=True)
        return self

    def __enter__(self) -> Self:
        self._thread.start()
        while not self._uvicorn.started:
            if not self._thread.is_alive():
                raise CannotListen("The server did not start. The log above has the cause.")
            time.sleep(0.005)
        return self

    def __exit__(self, *_: object) -> None:
        self._app.state.end_waits()
        self._uvicorn.should_exit = True
        self._thread.join()

    def close(self) -> None:
        self._listener.close()
