"""Runs each trial in a process of its own, where the project's code is imported afresh and can be stopped."""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any

from maestro_queues.errors import Conflict, Invalid

_PATIENCE_SECONDS = 120


class Trials:
    """One at a time: a new trial ends the last. The two processes exchange lines of JSON."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._folder = tempfile.TemporaryDirectory(prefix="maestro-design-", ignore_cleanup_errors=True)
        self._speaking = threading.Lock()

    def start(self, plan: dict[str, Any]) -> dict[str, Any]:
        self.stop()
        # -P keeps a project's own json.py or queue.py from standing in for Python's.
        command = [sys.executable, "-P", "-m", "maestro_queues.designer.trial_process", self._folder.name]
        with self._speaking:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        return self.answer(plan)

    def answer(self, message: dict[str, Any]) -> dict[str, Any]:
        with self._speaking:
            process = self._process
            if process is None or process.poll() is not None:
                raise Conflict("That run has ended. Start another.")
            assert process.stdin is not None and process.stdout is not None
            limit = threading.Timer(_PATIENCE_SECONDS, process.kill)
            limit.start()
            try:
                print(json.dumps(message), file=process.stdin, flush=True)
                line = process.stdout.readline()
            except OSError:
                line = ""
            finally:
                limit.cancel()
        if not line:
            raise Invalid(f"The run was stopped, crashed or took over {_PATIENCE_SECONDS} s. See the terminal.")
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise Invalid(reply["error"])
        return reply

    def stop(self) -> None:
        if (process := self._process) is not None:
            process.kill()
            # Leaving the block closes its pipes, and waits for it.
            with self._speaking, suppress(OSError), process:
                self._process = None

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()
