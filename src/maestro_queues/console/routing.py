"""What surrounds every page: the sign-in, the role, the check on forms, the headers and the error page."""

import hmac
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Scope

from maestro_queues.access.principal import Forbidden
from maestro_queues.access.roles import Right
from maestro_queues.access.tokens import Unauthenticated
from maestro_queues.api import bodies
from maestro_queues.api.problems import status_of
from maestro_queues.console.links import address
from maestro_queues.console.sessions import form_key, signed_in
from maestro_queues.console.visit import AnonymousVisit, Visit
from maestro_queues.errors import MaestroError

logger = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FORM_BYTES = 4 * 1024 * 1024
"""Room for the largest payload, indented and percent-encoded."""
_Page = TypeVar("_Page", bound=Callable[[Any], Response])


class _PageRoute(Route):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """A browser that opens a form's address gets the page for an unknown address, and not the API's JSON."""
        match, found = super().matches(scope)
        return (Match.NONE, {}) if match is Match.PARTIAL and scope["method"] == "GET" else (match, found)


@dataclass(frozen=True)
class Pages:
    """One module's routes. A page whose right is None is open to anyone, and is given an `AnonymousVisit`."""

    routes: list[Route] = field(default_factory=list)

    def get(self, path: str, right: Right | None = Right.READ) -> Callable[[_Page], _Page]:
        return self._route("GET", path, right, takes_file=False)

    def post(self, path: str, right: Right | None, *, takes_file: bool = False) -> Callable[[_Page], _Page]:
        return self._route("POST", path, right, takes_file)

    def _route(self, method: str, path: str, right: Right | None, takes_file: bool) -> Callable[[_Page], _Page]:
        def register(page: _Page) -> _Page:
            async def endpoint(request: Request) -> Response:
                return await answer(request, page, right, takes_file)

            self.routes.append(
                _PageRoute(path, endpoint, methods=[method], name=page.__name__, include_in_schema=False)
            )
            return page

        return register


async def answer(
    request: Request, page: Callable[[Any], Response], right: Right | None, takes_file: bool = False
) -> Response:
    visit = AnonymousVisit(request=request, form=FormData())
    try:
        if right is not None:
            visit = known = await run_in_threadpool(_admit, visit)
            if request.scope["path"] == "/" and not known.principal.may(right):
                return visit.redirect("/tasks")
            known.principal.require(right)
        if request.method == "POST":
            visit = replace(visit, form=await _read_form(request, takes_file))
            _check_origin(visit)
        response = await run_in_threadpool(page, visit)
    except Unauthenticated:
        here = address(quote(request.scope["path"]), request.query_params.multi_items())
        response = visit.redirect(address("/sign-in", next=here if request.method == "GET" and here != "/" else ""))
    except Exception as error:
        if not isinstance(error, MaestroError | HTTPException):
            logger.exception("The console failed on %s %r.", request.method, request.scope["path"])
        response = await run_in_threadpool(_error_page, visit, error)
    finally:
        await visit.form.close()
    # An attachment brings a stricter policy of its own.
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _admit(visit: AnonymousVisit) -> Visit:
    with visit.read() as tx:
        principal = signed_in(tx, visit.workspace.project.settings, visit.cookie("session"))
    return Visit(request=visit.request, form=visit.form, principal=principal)


async def _read_form(request: Request, takes_file: bool) -> FormData:
    receive = request.receive if takes_file else bodies.limited(request.scope, request.receive, _FORM_BYTES)
    return await Request(request.scope, receive).form(max_files=int(takes_file), max_part_size=_FORM_BYTES)


def _check_origin(visit: AnonymousVisit) -> None:
    # Another port of this host can set cookies for it, but cannot make a browser call its form same-origin.
    if visit.request.scope["path"] == "/sign-out" and visit.request.headers.get("sec-fetch-site") == "same-origin":
        # A tab that is older than the sign-in has the key of an earlier one, and must still be able to leave.
        return
    foreign = visit.request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    cookie = visit.cookie("session" if isinstance(visit, Visit) else "visitor")
    if foreign or not cookie or not hmac.compare_digest(visit.text("csrf").encode(), form_key(cookie).encode()):
        raise Forbidden("This form is out of date, or came from another site. Reload the page, and send it again.")


def _error_page(visit: AnonymousVisit, error: Exception) -> Response:
    status = status_of(error)
    # The frame around a page reads the database, which may be what failed.
    framed = isinstance(visit, Visit) and status < 500
    shown = visit if framed else AnonymousVisit(request=visit.request, form=FormData())
    return shown.page("problem.html", error=error, status=status, framed=framed)
