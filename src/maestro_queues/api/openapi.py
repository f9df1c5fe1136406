"""The OpenAPI document, with what the guard adds to each route."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts

from maestro_queues.access.roles import roles_with
from maestro_queues.api.guard import LONGEST_KEY, GuardedRoute

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text, such as a UUID. The same request under the same key acts once, for 24 hours.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY},
}


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for context in iter_route_contexts(app.routes):
        route = context.original_route
        if isinstance(route, GuardedRoute) and route.include_in_schema:
            for method in route.methods or ():
                operation = document["paths"][context.path_format][method.lower()]
                operation |= {"security": [{"token": []}], "x-roles": [role.value for role in roles_with(route.right)]}
                if method != "GET":
                    operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)
    return document
