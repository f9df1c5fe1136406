"""A database as if it were further away: a TCP relay on loopback that holds back what the server says."""

import multiprocessing
import select
import socket
import statistics
import time
from collections import deque
from contextlib import suppress

import psycopg
from sqlalchemy import make_url


class Relay:
    """Use as a context manager. It runs in a process of its own, and adds `delay` seconds to each round trip."""

    def __init__(self, server_port, delay):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        arguments = (self._listener, server_port, delay)
        self._process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments, daemon=True)

    def __enter__(self):
        self._process.start()
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.join()
        self._listener.close()

    def url_of(self, url):
        return make_url(url).set(port=self._port).render_as_string()

    def round_trip(self, url):
        """The median seconds that the simplest query takes through it."""
        with psycopg.connect(self.url_of(url), autocommit=True) as connection:
            times = []
            for _ in range(200):
                began = time.perf_counter()
                connection.execute("SELECT 1")
                times.append(time.perf_counter() - began)
        return statistics.median(times)


def _serve(listener, server_port, delay):
    # Not asyncio, whose timers are whole milliseconds.
    peers, servers, held = {}, set(), deque()
    while True:
        pause = max(0, held[0][0] - time.monotonic()) if held else None
        for source in select.select([listener, *peers], [], [], pause)[0]:
            if source is listener:
                client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", server_port))
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                peers |= {client: server, server: client}
                servers.add(server)
            elif source in peers:
                data = b""
                with suppress(OSError):
                    data = source.recv(1 << 16)
                if not data:
                    for each in (peers.pop(peers[source]), peers.pop(source)):
                        servers.discard(each)
                        each.close()
                elif source in servers:
                    held.append((time.monotonic() + delay, peers[source], data))
                else:
                    _pass_on(peers[source], data)
        while held and held[0][0] <= time.monotonic():
            _pass_on(*held.popleft()[1:])


def _pass_on(target, data):
    with suppress(OSError):
        target.sendall(data)
