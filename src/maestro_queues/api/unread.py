"""Refuse what a route would not read. FastAPI passes over it, and an ignored `dry_run` or filter does real harm."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

from fastapi import Request, params
from fastapi.routing import APIRoute
from pydantic import BaseModel

from maestro_queues.api.bodies import parse_body
from maestro_queues.errors import Invalid, did_you_mean

_QUERY, _FORM, _JSON = "the query", "the form", "the JSON body"
# Many clients send one of these with every POST.
_EMPTY_BODIES = (b"", b"{}", b"null")


class Places:
    """Where each of a route's fields belongs. The keys of a JSON body are checked by its model."""

    def __init__(self, route: APIRoute) -> None:
        is_form = route.body_field is not None and isinstance(route.body_field.field_info, params.Form)
        self._types = {
            "the path": _types_of(route.dependant.path_params),
            _QUERY: _types_of(route.dependant.query_params),
            _FORM if is_form else _JSON: _types_of(route.dependant.body_params),
        }
        self._takes_body = route.body_field is not None or "requestBody" in (route.openapi_extra or {})
        self._command = getattr(route.endpoint, "command", None)

    async def refuse_unread(self, request: Request) -> None:
        if request.scope["query_string"]:
            query = request.query_params
            repeated = {name: values for name in self._types[_QUERY] if len(values := query.getlist(name)) > 1}
            if repeated and self._command is not None:
                # For its own refusal, which is the same at every entry point.
                self._command.parse(repeated | request.path_params)
            self._check(_QUERY, query.multi_items())
        if _FORM in self._types:
            self._check(_FORM, (await request.form()).multi_items())
        elif not self._takes_body and (body := (await request.body()).strip()) not in _EMPTY_BODIES:
            if body.startswith(b"{"):
                self._check(_JSON, parse_body(body).items())
            else:
                cure = f"Its fields go in the query: {', '.join(self._types[_QUERY])}." if self._types[_QUERY] else ""
                raise Invalid(f"This route takes no body. {cure or 'Leave it out.'}")

    def _check(self, place: str, given: Iterable[tuple[str, object]]) -> None:
        types, first = self._types[place], dict[str, object]()
        for name, value in given:
            if name not in types:
                raise Invalid(self._explain(name[:80], place))
            if first.setdefault(name, value) != value and not _is_list(types[name]):
                raise Invalid(f"{name}: It takes one value, and {place} has several.")

    def _explain(self, name: str, place: str) -> str:
        homes = {each: home for home, types in self._types.items() for each in types}
        if name in homes:
            example = f", as in ?{name}=VALUE" if homes[name] == _QUERY else ""
            return f"'{name}' is not read from {place}. Send it in {homes[name]}{example}."
        known = f" In {place}, this route takes {', '.join(self._types[place]) or 'none'}."
        return f"There is no such field as '{name}'.{did_you_mean(name, homes) or known}"


def _types_of(fields: Iterable[Any]) -> Mapping[str, Any]:
    """By name. A model stands for its fields."""
    types: dict[str, Any] = {}
    for field in fields:
        annotation = field.field_info.annotation
        models = [each for each in (annotation, *get_args(annotation)) if _is_model(each)]
        inner = {each.alias or name: each.annotation for model in models for name, each in model.model_fields.items()}
        types |= inner if models else {field.alias: annotation}
    return types


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple, set, frozenset) or any(map(_is_list, get_args(annotation)))
