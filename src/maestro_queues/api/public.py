"""What answers without a token: the health check, and pages that are the same on every server."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import literal, select

from maestro_queues.api import reference
from maestro_queues.api.problems import ErrorReply
from maestro_queues.operations.views import View
from maestro_queues.store.database import Database

router = APIRouter(tags=["Server"])


class ServerHealth(View):
    status: Literal["ok"] = "ok"


@router.get("/healthz", operation_id="check_health", responses={503: {"model": ErrorReply}})
async def check_health(request: Request) -> ServerHealth:
    """200 while the server can reach its database. It needs no token."""
    # Not on the routes' threads, which may all be waiting to write.
    await asyncio.to_thread(_ping, request.app.state.workspace.database)
    return ServerHealth()


@router.get("/docs", include_in_schema=False)
@router.get("/api/v1/docs", include_in_schema=False)
def show_reference(request: Request) -> HTMLResponse:
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    return HTMLResponse(reference.render(request.app.openapi()), headers={"Content-Security-Policy": policy})


def _ping(database: Database) -> None:
    with database.read() as tx:
        tx.execute(select(literal(1)))
