"""Call a handler, and turn whatever it does into plain JSON or a StepFailure."""

import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from maestro_queues.errors import Invalid
from maestro_queues.handlers.outcomes import BusinessError, StepFailure, TechnicalError, code_of
from maestro_queues.handlers.task import LogLevel, Task
from maestro_queues.jsondata import plain, storable_text

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor

Await = Callable[[Coroutine[Any, Any, Any]], Any]
"""Runs a coroutine to its end."""

# A list of source items, or a dict of variables, lies around a payload.
_WRAPPING = 4

_current: ContextVar[Task | None] = ContextVar("maestro_task", default=None)


class TaskLog(logging.Handler):
    """Copies what is logged during a handler's call to the log of its item."""

    def emit(self, record: logging.LogRecord) -> None:
        if (task := _current.get()) is None or record.levelno < logging.INFO:
            return
        level: LogLevel = "ERROR" if record.levelno >= logging.ERROR else "INFO"
        if record.levelname in ("WARNING", "SUCCESS"):
            level = "WARNING" if record.levelname == "WARNING" else "SUCCESS"
        try:
            task.log(self.format(record), level)
        except Exception:
            self.handleError(record)


_TASK_LOG = TaskLog()
_capturing: list[None] = []


def _root_is_enabled_for(level: int) -> bool:
    """Lets a handler's `logging.info(...)` through. Lowering the root's level would let in every library's too."""
    root = logging.getLogger()
    return logging.Logger.isEnabledFor(root, level) or (level >= logging.INFO and _current.get() is not None)


@contextmanager
def capturing_logs() -> Iterator[None]:
    """Several workers in one process share the one logging handler, so that no line is kept twice."""
    _capturing.append(None)
    root = logging.getLogger()
    root.addHandler(_TASK_LOG)
    vars(root)["isEnabledFor"] = _root_is_enabled_for
    try:
        yield
    finally:
        _capturing.pop()
        if not _capturing:
            root.removeHandler(_TASK_LOG)
            vars(root).pop("isEnabledFor", None)


def invoke(function: Callable[[Task], Any], task: Task, run: Await) -> Any:
    """Raises only BusinessError or TechnicalError, with text that can be stored."""
    token = _current.set(task)
    try:
        result = function(task)
        if not isinstance(result, dict):
            if isinstance(result, (Awaitable, AsyncIterator)):
                result = wait_for(result, run)
            if isinstance(result, Iterator):
                result = list(takewhile(lambda _: not task.cancelled, result))
        return _storable(result)
    except BaseException as error:  # sys.exit() in a handler must not end the worker.
        raise as_failure(error, task._redactor) from None
    finally:
        _current.reset(token)


def wait_for(pending: Awaitable[Any] | AsyncIterator[Any], run: Await) -> Any:
    result = run(_finish(pending))
    if isinstance(result, _Raised):
        raise result.error
    return result


def _storable(result: Any) -> Any:
    try:
        return plain(result, "the result", wrapping=_WRAPPING)
    except Invalid as error:
        message = f"The handler finished, but {error}"
        raise TechnicalError(message, code="InvalidResult", detail="Its work may have taken effect.") from None


class _Raised:
    def __init__(self, error: BaseException) -> None:
        self.error = error


async def _finish(result: Awaitable[Any] | AsyncIterator[Any]) -> Any:
    try:
        return await result if isinstance(result, Awaitable) else [element async for element in result]
    except (SystemExit, KeyboardInterrupt) as error:  # asyncio would stop the loop that other handlers share.
        return _Raised(error)


def as_failure(error: BaseException, redactor: "Redactor | None") -> StepFailure:
    """Secrets are taken out before the text is shortened, which could cut one in two."""
    name, redact = type(error).__name__, redactor.text if redactor else str
    frames = error.__traceback__ and error.__traceback__.tb_next
    trace = redact("".join(traceback.format_exception(type(error), error, frames)))
    try:
        text = str(error)
    except Exception:
        text = ""
    code, detail = code_of(error), ""
    if isinstance(error, StepFailure):
        # A subclass may not have called our __init__.
        code, detail = str(getattr(error, "code", code)), str(getattr(error, "detail", ""))
    elif text:
        text = f"{name}: {text}"
    text, code, detail = map(redact, (text, code, detail))
    kind = BusinessError if isinstance(error, BusinessError) else TechnicalError
    if kind is TechnicalError:
        detail = detail or trace[-20_000:]
    return kind(storable_text(text or name), code=storable_text(code, 200), detail=storable_text(detail, 100_000))
