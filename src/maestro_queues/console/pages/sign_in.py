"""Signing in and out."""

import secrets
from datetime import timedelta

from starlette.responses import Response

from maestro_queues.access.people import admit
from maestro_queues.access.principal import Forbidden, Principal
from maestro_queues.access.roles import Right
from maestro_queues.access.tokens import Unauthenticated, verify_token
from maestro_queues.console import company_sign_in, sessions
from maestro_queues.console.links import local
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import AnonymousVisit, Visit
from maestro_queues.store.transaction import Actor, Transaction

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
            sessions.signed_in(tx, visit.workspace.project.settings, visit.cookie("session"))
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


@pages.get("/sign-in/company", None)
def go_to_provider(visit: AnonymousVisit) -> Response:
    try:
        address, pending = company_sign_in.begin(visit, local(visit.text("next")))
    except Unauthenticated as error:
        return _form(visit, error)
    response = visit.redirect(address)
    visit.set_cookie(response, "pending", pending, company_sign_in.PENDING_SECONDS)
    return response


@pages.get(company_sign_in.CALLBACK, None)
def return_from_provider(visit: AnonymousVisit) -> Response:
    try:
        response = _enter_as_person(visit)
    except (Unauthenticated, Forbidden) as error:
        response = _form(visit, error)
    visit.set_cookie(response, "pending", "", 0)
    return response


def _enter_as_person(visit: AnonymousVisit) -> Response:
    settings = company_sign_in.settings_of(visit)
    account, target = company_sign_in.finish(visit, visit.cookie("pending"))
    actor = Actor(agent=account.name, machine=visit.request.client.host if visit.request.client else "unknown")
    with visit.workspace.database.write(actor) as tx:
        if (principal := admit(tx, settings, account)) is not None:
            return _enter(visit, tx, principal, target, settings.session)
    hint = "" if account.groups else f" The provider sent no groups in its claim '{settings.groups_claim}'."
    raise Forbidden(f"{account.name} is in no group that has access here. Ask an admin.{hint}")


@pages.post("/sign-out", Right.INBOX)
def sign_out(visit: Visit) -> Response:
    with visit.write() as tx:
        sessions.close_session(tx, visit.cookie("session"))
    response = visit.redirect("/sign-in")
    visit.set_cookie(response, "session", "", 0)
    return response


def _form(visit: AnonymousVisit, error: Exception | None = None) -> Response:
    visitor = visit.cookie("visitor") or secrets.token_urlsafe(32)
    response = visit.page(
        "sign_in.html",
        error=error,
        csrf=sessions.form_key(visitor),
        next=local(visit.text("next")),
        company=visit.workspace.project.settings.sign_in is not None,
    )
    visit.set_cookie(response, "visitor", visitor, None)
    return response


def _enter(
    visit: AnonymousVisit,
    tx: Transaction,
    principal: Principal,
    target: str = "",
    lifetime: timedelta = sessions.SESSION_LIFETIME,
) -> Response:
    sessions.close_session(tx, visit.cookie("session"))
    response = visit.redirect(local(target or visit.text("next")))
    visit.set_cookie(response, "session", sessions.open_session(tx, principal, lifetime), int(lifetime.total_seconds()))
    return response
