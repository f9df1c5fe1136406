"""Signing in and out."""

import secrets

from starlette.responses import Response

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.access.tokens import Unauthenticated, verify_token
from maestro_queues.console import sessions
from maestro_queues.console.links import local
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Knock, Visit
from maestro_queues.store.transaction import Transaction

pages = Pages()


@pages.get("/sign-in", None)
def sign_in_page(knock: Knock) -> Response:
    if not knock.text("code") or knock.request.method != "GET":
        return _form(knock)
    try:
        with knock.workspace.database.write() as tx:
            return _enter(knock, tx, sessions.use_link(tx, knock.text("code")))
    except Unauthenticated as error:
        refusal = error
    try:
        with knock.read() as tx:
            sessions.signed_in(tx, knock.cookie("session"))
    except Unauthenticated:
        return _form(knock, refusal)
    return knock.redirect("/")


@pages.post("/sign-in", None)
def sign_in(knock: Knock) -> Response:
    try:
        with knock.read() as tx:
            principal = verify_token(tx, knock.text("token"))
    except Unauthenticated as error:
        return _form(knock, error)
    with knock.workspace.database.write() as tx:
        return _enter(knock, tx, principal)


@pages.post("/sign-out", Right.READ)
def sign_out(visit: Visit) -> Response:
    with visit.write() as tx:
        sessions.close_session(tx, visit.cookie("session"))
    response = visit.redirect("/sign-in")
    visit.set_cookie(response, "session", "", 0)
    return response


def _form(knock: Knock, error: Exception | None = None) -> Response:
    visitor = knock.cookie("visitor") or secrets.token_urlsafe(32)
    response = knock.page("sign_in.html", error=error, csrf=sessions.form_key(visitor), next=local(knock.text("next")))
    knock.set_cookie(response, "visitor", visitor, None)
    return response


def _enter(knock: Knock, tx: Transaction, principal: Principal) -> Response:
    sessions.close_session(tx, knock.cookie("session"))
    response = knock.redirect(local(knock.text("next")))
    seconds = int(sessions.SESSION_LIFETIME.total_seconds())
    knock.set_cookie(response, "session", sessions.open_session(tx, principal), seconds)
    return response
