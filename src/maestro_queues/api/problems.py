"""Errors as HTTP answers."""

import logging
import re
from http import HTTPStatus

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from maestro_queues.access.principal import Forbidden
from maestro_queues.access.tokens import Unauthenticated
from maestro_queues.attachable import AttachmentTooLarge
from maestro_queues.errors import Conflict, Invalid, MaestroError, NotFound
from maestro_queues.jsondata import TooLarge, storable_text
from maestro_queues.operations.command import first_mistake
from maestro_queues.operations.comments import NotTheAuthor
from maestro_queues.queues.add import BatchTooLarge
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.files import FilesUnavailable

logger = logging.getLogger(__name__)


class Malformed(Invalid):
    """The request cannot be read at all."""


class Unavailable(MaestroError):
    """Nothing is wrong with the request. Sending it again later may work."""


_STATUSES: list[tuple[type[Exception] | tuple[type[Exception], ...], int]] = [
    (Unauthenticated, 401),
    ((Forbidden, NotTheAuthor), 403),
    (NotFound, 404),
    (Conflict, 409),
    ((TooLarge, BatchTooLarge, AttachmentTooLarge), 413),
    (Malformed, 400),
    ((DatabaseUnavailable, FilesUnavailable, Unavailable), 503),
    ((MaestroError, RequestValidationError), 422),
]
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Problem(BaseModel):
    code: str = Field(description="For programs, such as `duplicate_reference` or `stale_claim`.")
    message: str = Field(description="For people: the cause, and the cure.")


class ErrorReply(BaseModel):
    error: Problem


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)


def headers_of(error: Exception) -> dict[str, str]:
    return dict(error.headers or {}) if isinstance(error, HTTPException) else _HEADERS.get(status_of(error), {})


def problem_of(error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        code, message = "invalid", first_mistake([each | {"loc": each["loc"][1:]} for each in error.errors()])
    elif isinstance(error, HTTPException):
        code = "too_large" if error.status_code == 413 else HTTPStatus(error.status_code).name.lower()
        message = error.detail
    elif isinstance(error, DatabaseUnavailable):
        # Its own message names the database's host and user.
        logger.warning("%s", error)
        code, message = "database_unavailable", "The database cannot be used at the moment. Try again shortly."
    elif isinstance(error, MaestroError):
        code, message = re.sub("(?<!^)(?=[A-Z])", "_", type(error).__name__).lower(), str(error)
    else:
        code, message = "internal_error", "The server failed. Its log has the cause."
    return Problem(code=code, message=storable_text(message, 2000))
