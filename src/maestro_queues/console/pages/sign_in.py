"""Signing in and out."""

import secrets

from starlette.responses import Response

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.access.tokens import Unauthenticated, verify_token
from maestro_queues.console import sessions
from maestro_queues.console.links import local
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import AnonymousVisit, Visit
from maestro_queues.store.transaction import Transaction

pages = Pages()


@pages.get("/sign-in", None)
def sign_in_page(visit: AnonymousVisit) -> Response:
    if not visit.text("code") or visit.request.method != "GET":
        return _form(visit)
    try:
        with visit.workspace.database.write() as tx:
            return _enter(visit, tx, sessions.use_link(tx, visit.text("code")))
    except Unauthenticated as error:
        refusal = error
    try:
        with visit.read() as tx:
            sessions.signed_in(tx, visit.cookie("session"))
    except Unauthenticated:
        return _form(visit, refusal)
    return visit.redirect("/")


@pages.post("/sign-in", None)
def sign_in(visit: AnonymousVisit) -> Response:
    try:
        with visit.read() as tx:
            principal = verify_token(tx, visit.text("token"))
    except Unauthenticated as error:
        return _form(visit, error)
    with visit.workspace.database.write() as tx:
        return _enter(visit, tx, principal)


@pages.post("/sign-out", Right.INBOX)
def sign_out(visit: Visit) -> Response:
    with visit.write() as tx:
        sessions.close_session(tx, visit.cookie("session"))
    response = visit.redirect("/sign-in")
    visit.set_cookie(response, "session", "", 0)
    return response


def _form(visit: AnonymousVisit, error: Exception | None = None) -> Response:
    visitor = visit.cookie("visitor") or secrets.token_urlsafe(32)
    response = visit.page("sign_in.html", error=error, csrf=sessions.form_key(visitor), next=local(visit.text("next")))
    visit.set_cookie(response, "visitor", visitor, None)
    return response


def _enter(visit: AnonymousVisit, tx: Transaction, principal: Principal) -> Response:
    sessions.close_session(tx, visit.cookie("session"))
    response = visit.redirect(local(visit.text("next")))
    seconds = int(sessions.SESSION_LIFETIME.total_seconds())
    visit.set_cookie(response, "session", sessions.open_session(tx, principal), seconds)
    return response
