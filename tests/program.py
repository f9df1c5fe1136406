"""Run `maestro-queues` to its end, in a process of its own. Both ways take `cwd`, `env` and `input`."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.faults.launcher import Program


def run_from_scratch(*arguments, **options):
    """In a new interpreter, which imports what the command needs and nothing more."""
    command = [sys.executable, "-m", "maestro_queues", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


def run_forked(*arguments, cwd=".", env=os.environ, input=""):
    """With its imports done beforehand, since they are most of what a short command costs."""
    with tempfile.TemporaryDirectory() as folder:
        program = Program(arguments, Path(folder, "program"), partial(_enter, Path(cwd).resolve(), input), env)
        try:
            return subprocess.CompletedProcess(arguments, program.wait(), program.out, program.log)
        finally:
            program.kill()


def _enter(folder, text):
    os.chdir(folder)
    reading, writing = os.pipe()
    os.dup2(reading, 0)
    sys.stdin = os.fdopen(0, encoding="utf-8")
    threading.Thread(target=_type, args=[writing, text], daemon=True).start()


def _type(pipe, text):
    with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as stream:
        stream.write(text.encode())
