"""The web application: the routes, and what surrounds them."""

import importlib
import pkgutil
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from maestro_queues.api import routes
from maestro_queues.api.bodies import BodyLimit
from maestro_queues.api.problems import headers_of, problem_of, status_of
from maestro_queues.errors import MaestroError
from maestro_queues.runtime import Workspace


def create_app(workspace: Workspace) -> FastAPI:
    app = FastAPI(title="maestro-queues", version=version("maestro-queues"), docs_url=None, redoc_url=None)
    app.state.workspace = workspace
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    for kind in (MaestroError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.add_middleware(BodyLimit)
    return app


async def _answer_error(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": problem_of(error).model_dump()}, status_of(error), headers_of(error))
