"""A throw-away PostgreSQL cluster on loopback, for tests, the fault harness and benchmarks."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

_RESERVED = []


def programs():
    """The folder that holds the server's programs, or None."""
    if not shutil.which("pg_config"):
        return None
    folder = Path(subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip())
    return folder if shutil.which("initdb", path=folder) else None


def free_port():
    """One that stays free while its server is down: the system gives out only higher ones, and other tests skip it."""
    for port in range(21_000, 32_000):
        with suppress(OSError), ExitStack() as stack, socket.socket() as probe:
            # Holding its UDP twin reserves it, until this process ends.
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            _RESERVED.append(stack.pop_all())
            return port
    raise OSError("No port is free.")


class Cluster:
    """Use as a context manager. Commits are durable, as on a real server, unless that is turned off."""

    def __init__(self, *, durable=True):
        self._durable = durable
        self.folder = Path(tempfile.mkdtemp(prefix="maestro-postgres-"))
        self.port = free_port()
        self._programs = programs()
        self._numbers = itertools.count()
        # PostgreSQL will not run as root.
        self._user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)

    def __enter__(self):
        self.run("initdb", "-D", "data", "-U", "maestro", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        with (self.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses='127.0.0.1'\nunix_socket_directories=''\nmax_connections=300\n")
            if not self._durable:
                settings.write("fsync=off\nfull_page_writes=off\n")
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.folder)

    def start(self):
        self.run("pg_ctl", "-D", "data", "-l", "server.log", "-o", f"-p {self.port}", "-w", "start")

    def stop(self, mode="immediate"):
        """`immediate` is a crash: the next start recovers from the write-ahead log."""
        self.run("pg_ctl", "-D", "data", "-m", mode, "-w", "stop")

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def url(self, name="postgres"):
        return f"postgresql://maestro@127.0.0.1:{self.port}/{name}"

    def create_database(self, copy_of=None):
        """The URL of a new database: an empty one, or a copy of the one at another URL."""
        name = f"db{next(self._numbers)}"
        self.administer(f"CREATE DATABASE {name}" + (f" TEMPLATE {copy_of.rpartition('/')[2]}" if copy_of else ""))
        return self.url(name)

    def drop_database(self, url):
        self.administer(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def administer(self, statement):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(statement)

    def run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
