"""Add the console's routes to the web application."""

import importlib
import pkgutil

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from maestro_queues.access.roles import Right
from maestro_queues.console import pages
from maestro_queues.console.assets import serve_asset
from maestro_queues.console.routing import answer
from maestro_queues.console.visit import Visit
from maestro_queues.errors import NotFound
from maestro_queues.runtime.workspace import Workspace


def mount_console(app: FastAPI, workspace: Workspace) -> None:
    app.state.workspace = workspace
    app.add_route("/static/{name}", serve_asset, include_in_schema=False)
    for module in pkgutil.iter_modules(pages.__path__):
        app.router.routes.extend(importlib.import_module(f"{pages.__name__}.{module.name}").pages.routes)
    for_programs = app.router.default

    async def unknown_address(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive) if scope.get("method") == "GET" else None
        from_browser = request is not None and request.headers.get("sec-fetch-dest") == "document"
        reply = await answer(request, _no_such_page, Right.INBOX) if request and from_browser else for_programs
        await reply(scope, receive, send)

    app.router.default = unknown_address


def _no_such_page(visit: Visit) -> Response:
    raise NotFound("There is no page at this address.")
