"""The web application: the routes, and what surrounds them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version

from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from maestro_queues.api import openapi, orchestrator, public
from maestro_queues.api.bodies import BodyLimit
from maestro_queues.api.commits import GroupCommitter
from maestro_queues.api.guard import TokenVerifier
from maestro_queues.api.long_poll import LongPoll
from maestro_queues.api.problems import headers_of, problem_of, status_of
from maestro_queues.api.routes import attachments, batches, diagrams, operations, performing
from maestro_queues.errors import MaestroError
from maestro_queues.operations.idempotency import expire_replies
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.database import Database
from maestro_queues.store.watch import watching
from maestro_queues.worker.duties import Duties, Duty

_INTRODUCTION = (
    "Send `Authorization: Bearer TOKEN` with every request. `maestro-queues token create` makes a token. "
    "A change sent again with the same `Idempotency-Key` header acts once. "
    'An error is `{"error": {"code", "message"}}`. Times are ISO 8601, and answers give them in UTC.'
)


def create_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(
        title="maestro-queues",
        version=version("maestro-queues"),
        description=_INTRODUCTION,
        docs_url=None,
        redoc_url=None,
        lifespan=_running,
    )
    app.state.workspace = workspace
    app.state.tokens = TokenVerifier(workspace)
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    # Routes are tried in order, and nearly every request is a performer's.
    for router in (
        performing.router,
        batches.router,
        operations.router,
        operations.metrics_router,
        attachments.router,
        diagrams.router,
        public.router,
        *orchestrator.ROUTERS,
    ):
        app.include_router(router)
    for kind in (
        MaestroError,
        RequestValidationError,
        HTTPException,
        ClientDisconnect,
        orchestrator.OutcomeUnknown,
        Exception,
    ):
        app.add_exception_handler(kind, _answer_error)
    app.add_middleware(BodyLimit)
    app.add_middleware(orchestrator.Prefixes)
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    database: Database = app.state.workspace.database
    app.state.long_poll = long_poll = LongPoll()
    app.state.end_waits = app.state.long_poll.close
    app.state.proofs = CapacityLimiter(1)

    def expire() -> int:
        with database.write() as tx:
            return expire_replies(tx)

    duties = Duties([Duty(name="expire idempotency keys", every=60, run=expire)])
    with GroupCommitter(database) as app.state.committer, watching(database, long_poll.announce), duties:
        yield


async def _answer_error(request: Request, error: Exception) -> Response:
    if (refusal := orchestrator.not_served(request, error)) or request.scope["path"].startswith("/odata/"):
        return JSONResponse(*orchestrator.error_reply(refusal or error), headers_of(error))
    return JSONResponse({"error": problem_of(error).model_dump()}, status_of(error), headers_of(error))
