"""What all of Orchestrator's endpoints share: their paths, their errors, and how their clients repeat requests."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import APIRouter, Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from maestro_queues.api.caller import ApiCaller
from maestro_queues.api.commits import SharedTransaction
from maestro_queues.api.guard import GuardedRoute
from maestro_queues.api.problems import Unavailable, problem_of, status_of
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.jsondata import TooLarge
from maestro_queues.operations.caller import Context
from maestro_queues.operations.client_queues import QueueExists
from maestro_queues.queues.add import MissingReference
from maestro_queues.queues.contract import ContractViolation
from maestro_queues.queues.references import DuplicateReference
from maestro_queues.store.connect import DatabaseUnavailable

PATIENCE_SECONDS = 25.0
"""The Python SDK gives up after 30 seconds, and sends the request again."""

DUPLICATE = "Error creating Transaction. Duplicate Reference."

_PREFIX = re.compile(r"(?:/(?!api/)[^/]+/[^/]+)?(?:/orchestrator_)?(?=/odata/[A-Z])")
_SIGN_IN = re.compile(r"/identity_?/connect/|/api/Account/Authenticate", re.IGNORECASE)
_ADDRESS = re.compile(r"/odata\b|/orchestrator_/")
_CODES: list[tuple[type[Exception] | tuple[type[Exception], ...], int, str]] = [
    (DuplicateReference, 1016, "DuplicateReference"),
    (MissingReference, 1850, "TransactionReferenceRequired"),
    (QueueExists, 1001, "NameAlreadyUsed"),
    (NotFound, 1002, "ItemNotFound"),
    (ContractViolation, 1000, "QueueItemSchemaViolationException"),
    (TooLarge, 1000, "QueueItemContentSizeExceeded"),
    (Exception, 1000, "InvalidRequest"),
]


class OutcomeUnknown(Exception):
    """A 500, which clients do not send again."""


class Prefixes:
    """Routes /{org}/{tenant}/orchestrator_/odata/... and its shorter forms as /odata/..."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (prefix := _PREFIX.match(scope["path"])):
            scope.setdefault("state", {})["asked_path"] = scope["raw_path"].decode("latin-1")
            scope["path"] = scope["path"][prefix.end() :]
        await self._app(scope, receive, send)


def odata_router() -> APIRouter:
    # UiPath's own OpenAPI document describes these.
    return APIRouter(prefix="/odata", route_class=GuardedRoute, include_in_schema=False)


def not_served(request: Request, error: Exception) -> HTTPException | None:
    """The refusal, if no route has taken a request that is meant for Orchestrator."""
    path = request.scope["path"]
    if not isinstance(error, HTTPException) or error.status_code not in (404, 405) or path.startswith("/api/v1/"):
        return None
    if _SIGN_IN.search(path):
        why = "There is no signing in. Send a token from `maestro-queues token create` as Authorization: Bearer."
    elif _ADDRESS.search(path):
        why = (
            "Of Orchestrator's API, this server has only the main endpoints of Queues, QueueItems, QueueDefinitions, "
            "QueueItemComments and QueueItemEvents, spelt in that letter case."
        )
    else:
        return None
    return HTTPException(error.status_code, f"{request.method} {path:.200} is not served. {why}", error.headers)


def error_reply(error: Exception) -> tuple[dict[str, Any], int]:
    status = status_of(error)
    body = {"message": message_of(error), "errorCode": code_of(error)[0], "traceId": uuid.uuid4().hex}
    return body, 400 if status == 422 else status


def code_of(error: Exception) -> tuple[int, str]:
    return next((number, name) for kind, number, name in _CODES if isinstance(error, kind))


def message_of(error: Exception) -> str:
    if isinstance(error, DuplicateReference):
        # Scripts compare the whole message.
        return DUPLICATE
    return str(error) if isinstance(error, OutcomeUnknown) else problem_of(error).message


@contextmanager
def existing(name: str) -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise NotFound(f"{name:.200} does not exist.") from error


def id_from(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        # A Key is shared by all attempts, so a late result under it could land on the wrong one.
        raise Invalid(f"'{text:.50}' is not an Id. Pass the integer Id, not the Key.")
    return int(text)


class CommitDeadline:
    """Work whose client sends it again, with no key, after a time-out or a 503. So neither may follow a commit."""

    def __init__(self, caller: ApiCaller, work: Callable[[Any], Any]) -> None:
        self._give_up, self._work, self._committing = caller.arrived + PATIENCE_SECONDS, work, False

    def __call__(self, within: Context | SharedTransaction) -> Any:
        self._committing = False
        reply = self._work(within)
        # The last writes may be what takes the time.
        within.tx.flush()
        if time.monotonic() > self._give_up:
            raise Unavailable("The server was too busy to answer in time, and changed nothing. Try again.")
        self._committing = True
        return reply

    def __enter__(self) -> "CommitDeadline":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self._committing and isinstance(error, DatabaseUnavailable):
            raise OutcomeUnknown("The database failed during the commit. Check whether the change was made.") from error
