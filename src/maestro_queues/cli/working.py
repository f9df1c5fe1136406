"""What the commands that run a worker share: signals, the progress bar, and the summary."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from datetime import timedelta
from typing import NoReturn

import typer
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from maestro_queues.cli.display import printable
from maestro_queues.stop_signals import LAST_CHANCE_SECONDS, STOP_SIGNALS
from maestro_queues.worker.supervisor import Supervisor
from maestro_queues.worker.tally import Tally
from maestro_queues.worker.worker import Worker


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(printable(line) for line in super().format(record).splitlines())


class _Stderr(logging.Handler):
    """Looks standard error up for each line, since the progress bar stands in for it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr)
        except Exception:
            self.handleError(record)


def log_to_stderr() -> None:
    handler = _Stderr(logging.WARNING)
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler])


@contextmanager
def with_signals(worker: Worker | Supervisor, title: str, total: int | None = None) -> Iterator[threading.Event]:
    """Around `worker.run`. The event is set if a signal stopped the worker."""
    signalled = threading.Event()

    def exit_now(code: int) -> None:
        if isinstance(worker, Supervisor):
            worker.kill()
        os._exit(code)

    def on_signal(number: int, _frame: object) -> None:
        if not signalled.is_set():
            signalled.set()
            worker.stop()
            # The same Ctrl-C may have ended whatever was reading the log.
            with suppress(OSError):
                os.write(2, b"\nStopping once the running steps have finished. Signal again to stop at once.\n")
            return
        worker.stop(timedelta())
        timer = threading.Timer(LAST_CHANCE_SECONDS, exit_now, [128 + number])
        timer.daemon = True
        timer.start()

    log_to_stderr()
    # What is loaded by now stays loaded, so the collector need not look through it.
    gc.freeze()
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, on_signal))
        if sys.stderr.isatty():
            stack.enter_context(_progress_bar(worker.tally, title, total))
        # What handlers print is not a result.
        stack.enter_context(redirect_stdout(sys.stderr))
        yield signalled


def describe_tally(tally: Tally) -> str:
    failed = tally.failed_business + tally.failed_technical
    kinds = f" ({tally.failed_business:,} business, {tally.failed_technical:,} technical)" if failed else ""
    ended = f"{tally.succeeded:,} succeeded, {failed:,} failed{kinds}"
    return f"{ended}, {tally.postponed:,} postponed, {tally.retried:,} retried"


def finish(code: int, *workers: Worker) -> NoReturn:
    if report_problems([each for worker in workers for each in worker.given_up]):
        code = code or 1
    exit_if_hung(code, *workers)
    raise typer.Exit(code)


def report_problems(problems: list[str]) -> bool:
    for problem in problems:
        print(f"Error: {printable(problem)}", file=sys.stderr)
    return bool(problems)


def exit_if_hung(code: int, *workers: Worker) -> None:
    """Python would wait at exit for threads that a hung handler may have started."""
    if any(worker.has_hung_handlers for worker in workers):
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(code)


@contextmanager
def _progress_bar(tally: Tally, title: str, total: int | None) -> Iterator[None]:
    console = Console(file=sys.stderr)
    texts = [TextColumn(template, markup=False) for template in ("{task.description}", "{task.fields[count]}")]
    bar = Progress(texts[0], BarColumn(30), texts[1], TimeElapsedColumn(), console=console)
    task = bar.add_task(printable(title), total=total, count="")

    def current() -> Progress | Group:
        done = tally.marks - tally.retried
        bar.update(task, completed=done, count=f"{done:,} of {max(total, done):,}" if total else "")
        # On a line of its own: beside the bar, it would crowd the bar out of 80 columns.
        return Group(bar, Text(describe_tally(tally))) if tally.marks else bar

    with Live(get_renderable=current, console=console, transient=True, refresh_per_second=4):
        yield
