"""Sign-ins. Each names a token or a person, which is looked up on every request, so revoking either ends them all."""

import hmac
import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select

from maestro_queues.access.people import principal_of_person
from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import Unauthenticated, create_token, digest, list_tokens, principal_of
from maestro_queues.console.tables import sign_ins
from maestro_queues.project.settings import Settings
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Transaction

SESSION_LIFETIME = timedelta(days=7)
LINK_LIFETIME = timedelta(hours=1)
FIRST_TOKEN = "first-admin"


def sign_in_link(workspace: Workspace, base_url: str) -> str | None:
    """A link that signs in once, as an admin. None once a link has been used, or if another token exists."""
    with workspace.database.write() as tx:
        tx.lock("console/first-start")
        tokens = list_tokens(tx, revoked=True)
        first = next((token for token in tokens if token.name.casefold() == FIRST_TOKEN), None)
        if any(token.revoked_at is None and token is not first for token in tokens):
            return None
        if first is None:
            token_id = create_token(tx, FIRST_TOKEN, Role.ADMIN).principal.token_id
        elif first.revoked_at is None and _drop_unused_link(tx):
            token_id = first.id
        else:
            return None
        return f"{base_url.rstrip('/')}/sign-in?code={_issue(tx, 'link', LINK_LIFETIME, token_id=token_id)}"


def use_link(tx: Transaction, code: str) -> Principal:
    live = (sign_ins.c.digest == digest(code), sign_ins.c.kind == "link", sign_ins.c.expires_at > tx.now)
    token_id = tx.execute(delete(sign_ins).where(*live).returning(sign_ins.c.token_id)).scalar()
    if token_id is None:
        raise Unauthenticated("That link has been used, or has expired. Sign in with a token.")
    return principal_of(tx, token_id)


def open_session(tx: Transaction, principal: Principal, lifetime: timedelta) -> str:
    """Returns the cookie's value, of which only a digest is stored."""
    tx.execute(delete(sign_ins).where(sign_ins.c.kind == "session", sign_ins.c.expires_at <= tx.now))
    return _issue(tx, "session", lifetime, token_id=principal.token_id or None, person_id=principal.person_id)


def signed_in(tx: Transaction, settings: Settings, cookie: str) -> Principal:
    live = (sign_ins.c.digest == digest(cookie), sign_ins.c.kind == "session", sign_ins.c.expires_at > tx.now)
    session = tx.execute(select(sign_ins).where(*live)).first()
    if session is None:
        raise Unauthenticated("Sign in first.")
    if session.person_id is not None:
        return principal_of_person(tx, settings.sign_in, session.person_id)
    return principal_of(tx, session.token_id)


def close_session(tx: Transaction, cookie: str) -> None:
    tx.execute(delete(sign_ins).where(sign_ins.c.digest == digest(cookie)))


def form_key(cookie: str) -> str:
    """What a form must send back. Another site can make a browser send the cookie, but cannot work this out."""
    return hmac.new(cookie.encode(errors="replace"), b"form", "sha256").hexdigest()


def _drop_unused_link(tx: Transaction) -> bool:
    return bool(tx.execute(delete(sign_ins).where(sign_ins.c.kind == "link")).rowcount)


def _issue(tx: Transaction, kind: str, lifetime: timedelta, **holder: int | None) -> str:
    secret = secrets.token_urlsafe(32)
    row = {"digest": digest(secret), "kind": kind, "expires_at": tx.now + lifetime, **holder}
    tx.execute(insert(sign_ins), row)
    return secret
