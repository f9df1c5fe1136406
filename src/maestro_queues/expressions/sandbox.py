"""Child processes that run JavaScript.

QuickJS's own time limit does not stop its built-in functions, so the only sure limit is to kill the
process. A child serves one caller at a time, and a caller that finds none free starts another: an
endless script holds up its own step only. A child exits when its standard input closes, which
happens however the parent ends.
"""

import atexit
import contextlib
import importlib.util
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any, cast

from maestro_queues.errors import Invalid
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.jsondata import plain, storable_text

_CORES = os.cpu_count() or 1
_MOST_IDLE = 2 * _CORES
# Most scripts take less time than starting a process does, so a short wait usually saves one.
_PATIENCE = 0.1
_MEGABYTE = 1024 * 1024


class _Child:
    def __init__(self) -> None:
        library = importlib.util.find_spec("quickjs")
        if library is None or library.origin is None:
            raise EvaluationError("JavaScript needs the package quickjs-ng, which is not installed.")
        program = Path(__file__).with_name("sandbox_child.py")
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(program), str(Path(library.origin).parent.parent)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # Dates must not depend on which machine took the item.
            env={**os.environ, "TZ": "UTC"},
        )
        self._jobs = cast(IO[bytes], self.process.stdin)
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # A thread reads, because Windows cannot wait on a pipe with a time-out.
        threading.Thread(target=self._listen, name="javascript-replies", daemon=True).start()

    def _listen(self) -> None:
        with cast(IO[bytes], self.process.stdout) as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    def ask(self, job: bytes, seconds: float) -> bytes:
        self._jobs.write(job)
        self._jobs.flush()
        reply = self._replies.get(timeout=seconds)
        if not reply.endswith(b"\n"):
            raise BrokenPipeError("its process ended")
        return reply

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self._jobs.close()


class Sandbox:
    def __init__(self) -> None:
        self._idle: queue.LifoQueue[_Child] = queue.LifoQueue(_MOST_IDLE)
        self._children: set[_Child] = set()

    def run(self, code: str, names: dict[str, Any], *, seconds: float, megabytes: int) -> Any:
        """Call the function that `code` evaluates to, with `names` as its globals."""
        header = json.dumps({"code": code, "memory": megabytes * _MEGABYTE})
        job = f"{header}\t{json.dumps(names, default=plain)}\n".encode()
        try:
            reply = self._ask(job, seconds)
        except queue.Empty:
            message = f"the script ran for more than {seconds:g} s, and was stopped."
            raise EvaluationError(message, code="ScriptTimeout") from None
        except OSError as error:
            raise EvaluationError(f"the script could not be run: {error}.", code="ScriptError") from error
        return _result(reply, megabytes)

    def close(self) -> None:
        for child in self._children.copy():
            self._discard(child)

    def _ask(self, job: bytes, seconds: float) -> bytes:
        child = self._take()
        try:
            reply = child.ask(job, seconds)
        except BaseException:
            self._discard(child)
            raise
        try:
            self._idle.put_nowait(child)
        except queue.Full:
            self._discard(child)
        return reply

    def _take(self) -> _Child:
        with contextlib.suppress(queue.Empty):
            while True:
                child = self._idle.get(block=len(self._children) >= _CORES, timeout=_PATIENCE)
                if child.process.poll() is None:
                    return child
                self._discard(child)
        child = _Child()
        self._children.add(child)
        return child

    def _discard(self, child: _Child) -> None:
        self._children.discard(child)
        child.kill()


def _result(line: bytes, megabytes: int) -> Any:
    try:
        reply = json.loads(line)
        if "error" not in reply:
            return plain(reply.get("value"), "the result")
    except Invalid as error:
        raise EvaluationError(str(error), code="ScriptError") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise EvaluationError("the result cannot be read as JSON.", code="ScriptError") from error
    code, message, detail = (storable_text(reply["error"].get(key, "")) for key in ("code", "message", "detail"))
    # QuickJS throws null when it lacks the memory even for an error.
    if (code, message) in (("InternalError", "out of memory"), ("ScriptError", "null")):
        raise EvaluationError(f"the script needs more than {megabytes} MB of memory.", code="ScriptOutOfMemory")
    raise EvaluationError(message, code=code, detail=detail)


_by_process: dict[int, Sandbox] = {}


def shared_sandbox() -> Sandbox:
    # A forked process must not talk to its parent's children.
    pid = os.getpid()
    return _by_process.get(pid) or _by_process.setdefault(pid, Sandbox())


atexit.register(lambda: shared_sandbox().close())
