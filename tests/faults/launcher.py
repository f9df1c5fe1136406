"""Run the real program in processes that can be signalled.

They are forked from a server that has imported the package, which spares each a second of start-up.
"""

import multiprocessing.forkserver
import os
import signal
import sys
import time
from contextlib import chdir, suppress
from functools import cache
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(f"maestro_queues.{name}" for name in ("cli.main", "cli.working", "lint", "worker")),
        *("alembic.command", "alembic.config", "psycopg", "sqlalchemy.dialects.postgresql.psycopg", "pytest"),
        *(f"maestro_queues.operations.alerts.{name}" for name in ("sending", "watching", "webhook")),
        *("httpcore", "bs4", "jsonschema", "openpyxl", "tests.faults.launcher", "tests.faults.warm"),
    ]
)
PATIENCE_SECONDS = 90


def until(condition, what="the condition", patience=PATIENCE_SECONDS):
    """Wait for `condition` to return something true, and return that."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return value


@cache
def _start_fork_server():
    # It finds this package only in its working directory, which a test may have changed.
    with chdir(Path(__file__).parents[2]):
        multiprocessing.forkserver.ensure_running()


class Program:
    """`maestro-queues ARGUMENTS`, writing to `stem`.out and `stem`.log. `prepare` is called in it first."""

    def __init__(self, arguments, stem, prepare=None, env=os.environ):
        _start_fork_server()
        self._out, self._log = Path(f"{stem}.out"), Path(f"{stem}.log")
        self._out.touch()
        self._log.touch()
        given = (list(map(str, arguments)), dict(env), self._out, self._log, prepare)
        self._process = _FORKS.Process(target=_main, args=given)
        self._process.start()
        self.pid, self.name = self._process.pid, Path(stem).name

    @property
    def code(self):
        """None while it runs."""
        return self._process.exitcode

    @property
    def out(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def megabytes(self):
        """Its resident memory, or 0 if it has gone. Linux only."""
        with suppress(OSError):
            return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
        return 0

    def send(self, number):
        if self.code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self):
        self._process.join(PATIENCE_SECONDS)
        assert self.code is not None, f"The program did not end.\n{self.log}"
        return self.code

    def kill(self):
        self.send(signal.SIGKILL)
        self.wait()

    def limit_files(self, size):
        """Make its writes beyond this offset of any file fail, as on a full disk. None lifts the limit. Linux only."""
        import resource

        limit = resource.RLIM_INFINITY if size is None else size
        if self.code is None:
            with suppress(ProcessLookupError):
                resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))


def in_a_new_interpreter():
    """For tests of how the program exits: a forked one skips the interpreter's own shutdown."""
    os.execv(sys.executable, [sys.executable, "-m", "maestro_queues", *sys.argv[1:]])


def without_fencing():
    """A worker that never learns that it has lost an instance, and whose writes are never refused."""
    from maestro_queues.queues.claim import StaleClaim
    from maestro_queues.runtime import settle, takeover
    from maestro_queues.store.transaction import Transaction
    from maestro_queues.worker import worker
    from maestro_queues.worker.lease import Lease

    batch, report_progress = Transaction.batch, settle.report_progress

    def report_unchecked(*arguments, **options):
        with suppress(StaleClaim):
            report_progress(*arguments, **options)

    settle.report_progress = report_unchecked
    Transaction.batch = lambda *arguments, unless=None, **options: batch(*arguments, **options)
    worker.check_epochs = lambda *_: None
    Lease.term = 1
    takeover.held_ids_later = lambda *_: None


def _main(arguments, env, out, log, prepare):
    from maestro_queues.cli.main import main

    for descriptor, path in ((1, out), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = ["maestro-queues", *arguments]
    if prepare is not None:
        prepare()
    main()
