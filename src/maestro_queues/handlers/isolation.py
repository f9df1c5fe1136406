"""Run handlers in a child process: one call, or all those of a slot that has resources. This file is also that child.

The parent pickles each order to the child's standard input and keeps that pipe open: the child exits when it
closes, so no handler outlives its worker. The child answers in JSON lines.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Coroutine
from contextlib import closing, suppress
from contextvars import copy_context
from dataclasses import replace
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from maestro_queues.errors import MaestroError
from maestro_queues.handlers.declaration import Handler, Handlers
from maestro_queues.handlers.file_relay import FileRelay, RelayedFiles
from maestro_queues.handlers.hiding import hiding_secrets, relay_output
from maestro_queues.handlers.invoke import as_failure, capturing_logs, invoke
from maestro_queues.handlers.loading import load_handlers
from maestro_queues.handlers.opening import OpenResources
from maestro_queues.handlers.outcomes import BusinessError, StepFailure, TechnicalError
from maestro_queues.handlers.resources import Resource, Slot
from maestro_queues.handlers.task import Report, Task
from maestro_queues.stop_signals import STOP_SIGNALS

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor

# A program that the handler left running keeps the pipe open.
_LAST_OUTPUT_SECONDS = 0.5


class HandlerCrashed(TechnicalError):
    """The child ended without an answer, so the step may or may not have taken effect."""


class Child:
    """Whoever makes one must `end` it."""

    def __init__(self, redactor: "Redactor | None" = None) -> None:
        """With secrets, its output passes through this process. So does that of the programs which it starts."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if redactor else None,
        )
        self._relay: threading.Thread | None = None
        if redactor:
            self._relay = threading.Thread(target=relay_output, args=(self._process.stderr, redactor), daemon=True)
            self._relay.start()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def call(self, handler: Handler, task: Task, resources: tuple[str, ...] = ()) -> Any:
        order = (
            "call",
            handler.origin,
            handler.element,
            handler.type,
            resources,
            replace(task, _note=None, _files=None),
        )
        with closing(FileRelay(task._files)) as relay:
            return self._ask(order, task, relay)

    def open(self, resource: Resource, slot: Slot, redactor: "Redactor | None") -> None:
        self._ask(("open", resource.origin, resource.name, slot, redactor))

    def close_resources(self) -> None:
        self._ask(("close",))

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def end(self) -> None:
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        with suppress(OSError):
            process.stdin.close()
        process.stdout.close()
        self.kill()
        process.wait()
        if self._relay is not None:
            self._relay.join(_LAST_OUTPUT_SECONDS)

    def _tell(self, order: tuple[Any, ...]) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):
            pickle.dump((sys.path, order), self._process.stdin)
            self._process.stdin.flush()

    def _ask(
        self,
        order: tuple[Any, ...],
        task: Task | None = None,
        relay: FileRelay | None = None,
    ) -> Any:
        process = self._process
        assert process.stdout is not None
        self._tell(order)
        for line in process.stdout:
            if not line.endswith(b"\n"):
                break
            match json.loads(line):
                case ["note", kind, text] if task is not None and task._note is not None:
                    task._note(kind, text)
                case ["read_key"] if task is not None:
                    task._has_read_key = True
                case ["files", *question]:
                    try:
                        if relay is None:
                            raise MaestroError("The step has ended, so its item's files are out of reach.")
                        self._tell(("reply", relay.answer(*question), None))
                    except Exception as error:
                        self._tell(("reply", None, (type(error).__name__, str(error))))
                case ["result", result]:
                    return result
                case ["error", business, message, code, detail]:
                    raise (BusinessError if business else TechnicalError)(message, code=code, detail=detail)
        raise HandlerCrashed(f"The handler's process ended with code {process.wait()} before it answered.")


class _Server:
    def __init__(self) -> None:
        import asyncio

        self._orders, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self._asking = threading.Lock()
        self._replies: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        self._runner = asyncio.Runner()
        self._resources: OpenResources | None = None
        self._redactor: Redactor | None = None
        self._loaded: dict[Any, Handlers] = {}

    def serve(self) -> None:
        received: SimpleQueue[tuple[list[str], tuple[Any, ...]]] = SimpleQueue()
        threading.Thread(target=self._receive, args=(received,), daemon=True).start()
        while True:
            sys.path[:], (verb, *arguments) = received.get()
            try:
                self._send("result", getattr(self, f"_{verb}")(*arguments))
            except (StepFailure, MaestroError) as raised:
                error = raised if isinstance(raised, StepFailure) else as_failure(raised, self._redactor)
                self._send("error", isinstance(error, BusinessError), str(error), error.code, error.detail)

    def _receive(self, received: "SimpleQueue[Any]") -> None:
        try:
            while True:
                path, order = pickle.load(self._orders)
                if order[0] == "reply":
                    self._replies.put(order[1:])
                else:
                    received.put((path, order))
        finally:
            os._exit(1)

    def _call(self, origin: Any, element: str | None, type: str | None, resources: tuple[str, ...], task: Task) -> Any:
        def note(kind: Report, text: str) -> None:
            self._send("note", kind, text)

        def ask(*question: str) -> Any:
            with self._asking:
                if task._note is None:
                    raise MaestroError("The step has ended, so its item's files are out of reach.")
                self._send("files", *question)
                answer, failure = self._replies.get()
            if failure is not None:
                raise TechnicalError(failure[1], code=failure[0])
            return answer

        task._note, task._files = note, None if task._item is None else RelayedFiles(ask)
        if self._resources is not None:
            task.resources = self._resources.values.only(resources)
        function = self._handlers(origin).bound(element, type).function
        try:
            with capturing_logs(), hiding_secrets(task._redactor):
                return invoke(function, task, self._run)
        finally:
            if task._has_read_key:
                self._send("read_key")
            # A thread that it left behind must not write to the next item's log or files.
            with self._asking:
                task._note = None
            if self._resources is None:
                self._runner.close()

    def _open(self, origin: Any, name: str, slot: Slot, redactor: "Redactor | None") -> None:
        self._redactor = redactor
        self._resources = self._resources or OpenResources(slot, self._run, redactor)
        with hiding_secrets(redactor):
            self._resources.open(self._handlers(origin).resources[name])

    def _close(self) -> None:
        if self._resources is not None:
            with hiding_secrets(self._redactor):
                self._resources.close()

    def _handlers(self, origin: Any) -> Handlers:
        """Once, so that an edit to the file does not part a handler from its resource's globals."""
        if origin not in self._loaded:
            self._loaded[origin] = load_handlers(*origin)
        return self._loaded[origin]

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return self._runner.run(coroutine, context=copy_context())

    def _send(self, *message: Any) -> None:
        # A full disk under the worker's log must not fail the handler.
        with suppress(OSError):
            sys.stdout.flush()
        with self._sending:
            print(json.dumps(message), file=self._answers, flush=True)


if __name__ == "__main__":
    # Ctrl-C and service managers signal the whole group; the worker decides when its handlers stop.
    # Unlike SIG_IGN, a handler is not passed on to the programs that this one starts.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)
    _Server().serve()
