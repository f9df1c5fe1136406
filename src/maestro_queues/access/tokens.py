"""Create, verify, list and revoke tokens.

A secret is 256 random bits, so one round of SHA-256 is enough to store it, and looking it up by that leaks nothing.
"""

import hashlib
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, bindparam, or_, select, update

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.access.tables import people, tokens
from maestro_queues.errors import Conflict, Invalid, MaestroError, NotFound, did_you_mean
from maestro_queues.jsondata import storable_text
from maestro_queues.queues import history
from maestro_queues.queues.queue import get_queue, list_queues
from maestro_queues.runtime.assignment import Membership, folded
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

NAMES_LOCK = "access/names"
"""Keeps a token and a person from taking one name at the same moment."""
_PREFIX = "mq_"
_NAME = re.compile(r"\w([\w .@+-]{0,62}\w)?")
_ADDRESS = re.compile(r"[^\s@,;<>]{1,64}@[^\s@,;<>]{1,189}")
_LIVE = select(tokens.c.id, tokens.c.name, tokens.c.role, tokens.c.queue_ids, tokens.c.groups, tokens.c.email).where(
    tokens.c.revoked_at.is_(None), or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now"))
)
_BY_DIGEST = _LIVE.where(tokens.c.digest == bindparam("wanted"))
_BY_ID = _LIVE.where(tokens.c.id == bindparam("wanted"))


class Unauthenticated(MaestroError):
    """There is no token, or it is not a live one."""


class UnknownToken(NotFound):
    pass


class TokenExists(Conflict):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class AccessToken:
    id: int
    name: str
    role: Role
    queues: tuple[str, ...] | None
    """None is every queue."""
    groups: list[str]
    email: str | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Issued:
    principal: Principal
    secret: str
    """Stored nowhere: show it once."""


def create_token(
    tx: Transaction,
    name: str,
    role: Role,
    *,
    queues: Collection[str] | None = None,
    lifetime: timedelta | None = None,
    groups: Collection[str] = (),
    email: str | None = None,
) -> Issued:
    """`queues` limits the token to those; None is every queue, present and future."""
    if not _NAME.fullmatch(name):
        raise Invalid("A token's name is 1 to 64 letters and digits, with spaces or . @ + - _ between them.")
    if email is not None and not is_address(email):
        raise Invalid("A mail address is written as ana@example.com.")
    if is_address(name):
        tx.lock(NAMES_LOCK)
        if tx.execute(select(people.c.id).where(people.c.folded_name == folded(name))).first():
            raise TokenExists(f"'{name}' is a person who has signed in, so no token can have that name.")
    secret = _PREFIX + secrets.token_urlsafe(32)
    row = {
        "name": name,
        "folded_name": name.casefold(),
        "digest": digest(secret),
        "role": role.value,
        "queue_ids": None if queues is None else sorted({get_queue(tx, queue).id for queue in queues}),
        "groups": sorted(set(map(check_group, groups))),
        "email": email,
        "created_by": tx.actor.agent,
        "created_at": tx.now,
        "expires_at": None if lifetime is None else tx.now + lifetime,
    }
    stored = tx.execute(tx.insert_new(tokens).returning(tokens), row).first()
    if stored is None:
        raise TokenExists(f"There is already a token '{name}'. Revoke it first, or choose another name.")
    membership = public(f" Its groups: {', '.join(stored.groups)}." if groups else "")
    message = Sentence(
        "The {role} token '{name}' was created.{groups}", role=role, name=public(name), groups=membership
    )
    history.record(tx, "token_created", message, queue_id=None)
    return Issued(principal=_principal(stored), secret=secret)


def verify_token(tx: Transaction, secret: str) -> Principal:
    return _holder(tx, tx.execute(_BY_DIGEST, {"wanted": digest(secret), "now": tx.now}).first())


def principal_of(tx: Transaction, token_id: int) -> Principal:
    """For whatever outlasts one request, such as a sign-in. Raises once the token is revoked or has expired."""
    return _holder(tx, tx.execute(_BY_ID, {"wanted": token_id, "now": tx.now}).first())


def token_holders(tx: Transaction) -> list[Principal]:
    """Of every live token."""
    names = _names_by_address(tx)
    return [_with_names(_principal(row), names) for row in tx.execute(_LIVE, {"now": tx.now})]


def is_address(text: str) -> bool:
    return text.isprintable() and _ADDRESS.fullmatch(text) is not None


def check_group(group: str) -> str:
    """Without an @, so that no person's name can be taken for a group."""
    if not _NAME.fullmatch(group) or "@" in group:
        raise Invalid("A group's name is 1 to 64 letters and digits, with spaces or . + - _ between them.")
    return group


def list_tokens(tx: Transaction, *, revoked: bool = False) -> list[AccessToken]:
    """Oldest first. With `revoked`, those too."""
    names = {queue.id: queue.name for queue in list_queues(tx)}
    found = select(tokens).order_by(tokens.c.id)
    stored = AccessToken.__dataclass_fields__.keys() - {"role", "queues", "groups"}
    return [
        AccessToken(
            role=Role(row.role),
            queues=None if row.queue_ids is None else tuple(names[each] for each in row.queue_ids if each in names),
            groups=row.groups or [],
            **{name: getattr(row, name) for name in stored},
        )
        for row in tx.execute(found if revoked else found.where(tokens.c.revoked_at.is_(None)))
    ]


def revoke_token(tx: Transaction, name: str) -> None:
    """Its next request is refused, and its name is free."""
    live = update(tokens).where(tokens.c.folded_name == storable_text(name).casefold(), tokens.c.revoked_at.is_(None))
    revoked = tx.execute(live.values(revoked_at=tx.now).returning(tokens.c.name)).scalar()
    if revoked is None:
        hint = did_you_mean(name[:64], [token.name for token in list_tokens(tx)])
        raise UnknownToken(f"There is no token '{name:.64}'.{hint}")
    message = Sentence("The token '{name}' was revoked.", name=public(revoked))
    history.record(tx, "token_revoked", message, queue_id=None)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _holder(tx: Transaction, row: Row[Any] | None) -> Principal:
    """Someone with a second token, or a replaced one, still decides only once."""
    principal = _principal(row)
    return principal if principal.email is None else _with_names(principal, _names_by_address(tx))


def _with_names(principal: Principal, names: dict[str, list[str]]) -> Principal:
    return replace(principal, other_names=tuple(names.get(folded(principal.email or ""), ())))


def _names_by_address(tx: Transaction) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for table in (tokens, people):
        for row in tx.execute(select(table.c.name, table.c.email).where(table.c.email != "")):
            names.setdefault(folded(row.email), []).append(row.name)
    return names


def _principal(row: Row[Any] | None) -> Principal:
    if row is None:
        raise Unauthenticated("The token is unknown, revoked or expired. Make one: maestro-queues token create")
    queue_ids = None if row.queue_ids is None else frozenset(row.queue_ids)
    return Principal(
        token_id=row.id,
        name=row.name,
        role=Role(row.role),
        queue_ids=queue_ids,
        groups=tuple(map(Membership, row.groups or ())),
        email=row.email,
    )
