"""Run one call of a handler in a child process. Run as a module, this file is that child.

The parent pickles the call to the child's standard input and keeps that pipe open: the child exits when it
closes, so no handler outlives its worker. The child answers in JSON lines.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.hiding import hiding_secrets
from maestro_queues.handlers.invoke import capturing_logs, invoke
from maestro_queues.handlers.loading import load_handlers
from maestro_queues.handlers.outcomes import BusinessError, StepFailure, TechnicalError
from maestro_queues.handlers.task import Task


class HandlerCrashed(TechnicalError):
    """The child ended without an answer, so the step may or may not have taken effect."""


class Child:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def call(self, handler: Handler, task: Task) -> Any:
        process = self._process
        assert process.stdin is not None and process.stdout is not None and task._note is not None
        try:
            with suppress(OSError):
                pickle.dump(
                    (sys.path, handler.origin, handler.element, handler.type, replace(task, _note=None)), process.stdin
                )
                process.stdin.flush()
            for line in process.stdout:
                if not line.endswith(b"\n"):
                    break
                match json.loads(line):
                    case ["note", kind, text]:
                        task._note(kind, text)
                    case ["result", result]:
                        return result
                    case ["error", business, message, code, detail]:
                        raise (BusinessError if business else TechnicalError)(message, code=code, detail=detail)
            raise HandlerCrashed(f"The handler's process ended with code {process.wait()} before it answered.")
        finally:
            with suppress(OSError):
                process.stdin.close()
            process.stdout.close()
            self.kill()
            process.wait()

    def kill(self) -> None:
        self._process.kill()


def _serve() -> None:
    import asyncio

    # Ctrl-C and service managers signal the whole group; the worker decides when its handlers stop.
    # Unlike SIG_IGN, a handler is not passed on to the programs that this one starts.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path[:], origin, element, type_name, task = pickle.load(orders)
    sending = threading.Lock()

    def send(*message: Any) -> None:
        sys.stdout.flush()
        with sending:
            print(json.dumps(message), file=answers, flush=True)

    def exit_with_parent() -> None:
        os.read(orders.fileno(), 1)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    task._note = lambda kind, text: send("note", kind, text)
    try:
        function = load_handlers(*origin).bound(element, type_name).function
        with capturing_logs(), hiding_secrets(task._redactor):
            send("result", invoke(function, task, asyncio.run))
    except StepFailure as error:
        send("error", isinstance(error, BusinessError), str(error), error.code, error.detail)


if __name__ == "__main__":
    _serve()
