"""The routes of the API. Each checks the token and its role before it reads a byte of the body."""

import hashlib
import time
from collections.abc import Callable, Coroutine
from functools import cached_property
from typing import Any

from fastapi import APIRouter, Depends, Request, Response, params
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.access.tokens import Unauthenticated, digest, verify_token
from maestro_queues.api import bodies
from maestro_queues.api.caller import ApiCaller, Needs
from maestro_queues.api.problems import ErrorReply, Malformed
from maestro_queues.api.unread import Places
from maestro_queues.operations.idempotency import IdempotencyRecord
from maestro_queues.runtime.workspace import Workspace

_LONGEST_ID = 19
LONGEST_KEY = 255
_RECENT_SECONDS = 5
_READ_ON_THE_LOOP = 32 * 1024


def api_router(*tags: str, prefix: str = "/api/v1") -> APIRouter:
    refusals: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": ErrorReply, "description": "The request was refused, and nothing was changed."},
        503: {"model": ErrorReply, "description": "Try again shortly."},
    }
    return APIRouter(
        prefix=prefix,
        tags=list(tags),
        route_class=GuardedRoute,
        dependencies=[Depends(_refuse_unread)],
        responses=refusals,
        generate_unique_id_function=lambda route: route.name,
    )


async def _refuse_unread(request: Request) -> None:
    await request.scope["route"].places.refuse_unread(request)


class GuardedRoute(APIRoute):
    @cached_property
    def places(self) -> Places:
        return Places(self)

    @property
    def right(self) -> Right:
        declared = [each.call.right for each in self.dependant.dependencies if isinstance(each.call, Needs)]
        if len(declared) != 1:
            raise TypeError(f"{self.path} must take one Reader, Feeder, Performer, Operator or Admin.")
        return declared[0]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, right = super().get_route_handler(), self.right
        size = (self.openapi_extra or {}).get("x-max-bytes", bodies.USUAL)
        takes_json = self.body_field is not None and not isinstance(self.body_field.field_info, params.Form)

        async def guarded(request: Request) -> Response:
            state, arrived = request.app.state, time.monotonic()
            principal = await state.tokens.verify(_secret(request), checked_again=right is Right.PERFORM)
            principal.require(right)
            checked = _Checked(request.scope, bodies.limited(request.scope, request.receive, size))
            if takes_json:
                await checked.read_json()
            request.state.caller = ApiCaller(
                principal=principal,
                workspace=state.workspace,
                committer=state.committer,
                actor=principal.actor(request.client.host if request.client else "unknown"),
                arrived=arrived,
                entry_point="the API",
                idempotency=_idempotency(checked, principal),
            )
            return await handle(checked)

        return guarded


class TokenVerifier:
    """Looks tokens up, every time, so that a revoked one is refused at once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._recent: dict[str, tuple[Principal, float]] = {}

    async def verify(self, secret: str, *, checked_again: bool) -> Principal:
        """`checked_again`: the route checks the token in its own transaction, so a recent look-up will do here."""
        recent = self._recent.get(stored := digest(secret))
        if checked_again and recent is not None and time.monotonic() < recent[1]:
            return recent[0]
        principal = await run_in_threadpool(self._look_up, secret)
        self._recent[stored] = (principal, time.monotonic() + _RECENT_SECONDS)
        return principal

    def _look_up(self, secret: str) -> Principal:
        with self._workspace.database.read() as tx:
            return verify_token(tx, secret)


class _Checked(Request):
    """Its JSON is read with care for what `json.loads` would lose, and a large one without stalling the server."""

    content = b""
    _value: Any = None

    async def read_json(self) -> None:
        self.content = body = await self.body()
        if not body:
            return
        if not self.headers.get("content-type", "").partition(";")[0].strip().lower().endswith("json"):
            raise Malformed("The body must be JSON, sent with the header Content-Type: application/json.")
        small = len(body) <= _READ_ON_THE_LOOP
        self._value = bodies.parse_body(body) if small else await run_in_threadpool(bodies.parse_body, body)

    async def json(self) -> Any:
        return self._value


def _secret(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated("Send a token in the header Authorization: Bearer. Make one: maestro-queues token create")
    return secret.strip()


def _idempotency(request: _Checked, principal: Principal) -> IdempotencyRecord | None:
    key = request.headers.get("idempotency-key")
    if key is None or request.method in ("GET", "HEAD"):
        return None
    if not 0 < len(key) <= LONGEST_KEY or not (key.isascii() and key.isprintable()):
        raise Malformed(f"An Idempotency-Key is 1 to {LONGEST_KEY} printable ASCII characters, such as a UUID.")
    fingerprint = hashlib.sha256(ascii((request.method, request.scope["path"], request.scope["query_string"])).encode())
    fingerprint.update(request.content)
    named = request.path_params.get("item_id", "")
    item_id = int(named) if named.isdecimal() and len(named) < _LONGEST_ID else None
    return IdempotencyRecord(token_id=principal.token_id, key=key, fingerprint=fingerprint.hexdigest(), item_id=item_id)
