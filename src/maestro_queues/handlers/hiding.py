"""Keep secrets out of what this process prints and logs while handlers run."""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any, TextIO, cast

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor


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
