"""Tokens over HTTP."""

from datetime import datetime

from pydantic import Field

from maestro_queues.access import tokens
from maestro_queues.access.roles import Role
from maestro_queues.api.caller import Admin, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.shapes import Body, Reply
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import parse_duration

router = api_router("Access")


class Identity(Reply):
    name: str
    role: Role
    queues: list[str] | None
    """Null is every queue."""


class Token(Identity):
    id: int
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewToken(Body):
    name: str = Field(examples=["erp-robot"])
    role: Role
    queues: list[str] | None = Field(None, min_length=1, max_length=1000)
    """Leave it out for every queue."""
    expires_in: str | None = Field(None, max_length=100, examples=["90d"])


class Secret(Reply):
    token: str
    """Shown only this once."""


@router.get("/me", response_model=Identity)
def who_am_i(caller: Reader) -> object:
    """The token that made this request."""
    principal = caller.principal
    with caller.read() as tx:
        names = None if principal.queue_ids is None else [queue.name for queue in principal.queues(tx)]
    return {"name": principal.name, "role": principal.role, "queues": names}


@router.get("/tokens", response_model=list[Token])
def list_tokens(caller: Admin, revoked: bool = False) -> object:
    """Every token, without its secret."""
    caller.principal.require_every_queue("manage tokens")
    with caller.read() as tx:
        return [token.as_json() for token in tokens.list_tokens(tx, revoked=revoked)]


@router.post("/tokens", status_code=201)
def create_token(caller: Admin, body: NewToken) -> Secret:
    """The secret is stored nowhere, so a repeat is refused by the token's name, whatever its Idempotency-Key."""
    caller.principal.require_every_queue("manage tokens")
    lifetime = None if body.expires_in is None else parse_duration(body.expires_in)
    with caller.write() as tx:
        return Secret(token=tokens.create_token(tx, body.name, body.role, queues=body.queues, lifetime=lifetime).secret)


@router.delete("/tokens/{name}", status_code=204)
def revoke_token(caller: Admin, name: str) -> None:
    """Its next request is refused."""
    caller.principal.require_every_queue("manage tokens")

    def revoke(tx: Transaction) -> None:
        tokens.revoke_token(tx, name)

    caller.act(revoke)
