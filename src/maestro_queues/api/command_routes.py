"""A route made from a command. Its right, parameters, body, answer and description are the command's own."""

import inspect
import re
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import create_model
from pydantic.alias_generators import to_snake

from maestro_queues.api.caller import ApiCaller, Needs, PathId
from maestro_queues.operations.command import Command, Input
from maestro_queues.operations.export import MEDIA_TYPES, Export

_WITHOUT_BODY = ("GET", "DELETE")
_FILES: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}


@dataclass(frozen=True)
class Route:
    """The fields that the path does not name are the query of a GET or a DELETE, and otherwise the body."""

    address: str
    """Such as "GET /queues/{queue}"."""
    command: type[Command[Any]]
    status: int = 200
    _: KW_ONLY
    name: str | None = None
    """The operation's id in the OpenAPI document, if that is not the command's name."""
    body: str | None = None
    """A field that is the whole body."""
    optional_body: bool = False
    extra: dict[str, Any] | None = None

    def add_to(self, router: APIRouter, tag: str) -> None:
        method, path = self.address.split()
        in_path = re.findall(r"{(\w+)}", path)

        def endpoint(caller: ApiCaller, given: Any = None, **values: Any) -> Response:
            if given is not None:
                values |= {self.body: given} if self.body else given.given()
            return self._answer(caller, self.command.parse(values))

        parameters = [
            _parameter("caller", Annotated[ApiCaller, Depends(Needs(self.command.right))]),
            *(_parameter(name, self._path_type(name)) for name in in_path),
            *self._other_fields(method, in_path),
        ]
        # FastAPI learns what a route takes only from its signature.
        vars(endpoint)["__signature__"] = inspect.Signature(parameters)
        vars(endpoint)["command"] = self.command
        is_file = self.command.result_type() is Export
        router.add_api_route(
            path,
            endpoint,
            methods=[method],
            status_code=self.status,
            name=self.name or to_snake(self.command.__name__),
            description=inspect.getdoc(self.command),
            tags=[tag],
            response_model=None if is_file or self.status == 204 else self.command.result_type(),
            response_class=StreamingResponse if is_file else JSONResponse,
            responses=_FILES if is_file else None,
            openapi_extra=self.extra,
        )

    def _answer(self, caller: ApiCaller, command: Command[Any]) -> Response:
        if command.result_type() is Export:
            export: Export = command.run(caller)
            headers = {"Content-Disposition": f'attachment; filename="{export.file_name}"'}
            return StreamingResponse(export.pieces, media_type=export.media_type, headers=headers)
        if self.address.startswith("GET"):
            # No reply is kept for a read, so a long page can be written in one pass.
            return Response(command.to_json_text(command.run(caller)), media_type=JSONResponse.media_type)
        reply = caller.run(command)
        return Response(status_code=204) if self.status == 204 else JSONResponse(reply, self.status)

    def _path_type(self, name: str) -> Any:
        return PathId if self.command.model_fields[name].annotation is int else Annotated[str, Path()]

    def _other_fields(self, method: str, in_path: list[str]) -> list[inspect.Parameter]:
        fields = {name: field for name, field in self.command.model_fields.items() if name not in in_path}
        if self.body is not None:
            field = fields[self.body]
            return [_parameter("given", Annotated[field.annotation, Body(discriminator=field.discriminator)])]
        if not fields:
            return []
        definitions: dict[str, Any] = {name: (field.annotation, field) for name, field in fields.items()}
        # The fields have their descriptions, and pydantic's search for this model's source would be slow and in vain.
        config = {"use_attribute_docstrings": False}
        model: Any = create_model(self.command.__name__, __base__=Input, __cls_kwargs__=config, **definitions)
        model.model_rebuild()
        if method in _WITHOUT_BODY:
            return [_parameter("given", Annotated[model, Query()])]
        return [
            _parameter("given", model | None).replace(default=None)
            if self.optional_body
            else _parameter("given", model)
        ]


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
