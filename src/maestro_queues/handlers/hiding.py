"""Keep secrets out of what handlers print, log and attach."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import chain
from typing import IO, TYPE_CHECKING, Any, TextIO, cast

from maestro_queues.attachable import LARGEST_FILE, AttachmentTooLarge

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor

_PIECE = 256 * 1024


class _Stream:
    def __init__(self, stream: TextIO, redactor: Redactor) -> None:
        self._stream, self._redactor = stream, redactor

    def write(self, text: str) -> int:
        self._stream.write(self._redactor.text(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def hiding_secrets(redactor: Redactor | None) -> Iterator[None]:
    """Log records are changed as they are made, so that a log file of the user's own is covered too."""
    if not redactor:
        yield
        return
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *args, **named: _redacted(make_record(*args, **named), redactor))
    out, err = (cast(TextIO, _Stream(stream, redactor)) for stream in (sys.stdout, sys.stderr))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    finally:
        logging.setLogRecordFactory(make_record)


@contextmanager
def without_secrets(file: IO[bytes], redactor: Redactor, on_found: Callable[[], object]) -> Iterator[IO[bytes]]:
    """A copy of a file. One that is not text is copied as it is."""
    from maestro_queues.project.redaction import is_text

    beginning = file.read(_PIECE)
    pieces = chain([beginning], iter(partial(file.read, _PIECE), b""))
    with tempfile.TemporaryFile() as copy:
        for piece in redactor.stream(pieces, on_found) if is_text(beginning) else pieces:
            copy.write(piece)
            if copy.tell() > LARGEST_FILE:
                raise AttachmentTooLarge
        copy.seek(0)
        yield copy


def relay_output(pipe: IO[bytes], redactor: Redactor) -> None:
    """To standard error, until every process that writes to the pipe has ended."""
    with pipe:
        for piece in redactor.stream(iter(partial(os.read, pipe.fileno(), _PIECE), b"")):
            # Reading goes on even if nothing can be written, or the writers would be held up.
            with suppress(OSError), open(2, "wb", closefd=False) as errors:
                errors.write(piece)


def _redacted(record: logging.LogRecord, redactor: Redactor) -> logging.LogRecord:
    # A message that cannot be formatted is logging's to report, which it does on standard error.
    with suppress(Exception):
        message = record.getMessage()
        if (safe := redactor.text(message)) != message:
            record.msg, record.args = safe, ()
    if record.exc_info:
        trace = logging.Formatter().formatException(record.exc_info)
        if (safe := redactor.text(trace)) != trace:
            record.exc_info, record.exc_text = None, safe
    return record
