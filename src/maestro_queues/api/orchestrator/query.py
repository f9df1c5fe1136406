"""OData's query options, and the page that answers them."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import tzinfo
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import PlainTextResponse
from sqlalchemy import ColumnElement, Row, Select, func, select

from maestro_queues.api.orchestrator.filters import BadQuery, Filter, Property, find_property
from maestro_queues.errors import did_you_mean
from maestro_queues.store.transaction import Transaction

Record = dict[str, Any]

PAGE = 1000
"""The Python SDK never asks for a second page, so the first is as large as Orchestrator's has ever been."""

_OPTIONS = ("$filter", "$orderby", "$top", "$skip", "$select", "$count", "$expand")
_EXPANSION = re.compile(r"(\w+)\s*(?:\(\s*\$?select=([^()=;]*)\))?", re.IGNORECASE)
_OUTER_COMMA = re.compile(r",(?![^(),]*(?:,[^(),]*){0,50}\))")
_ORDER = re.compile(r"([A-Za-z/]+)(?:\s+(asc|desc))?", re.IGNORECASE)


class Query:
    def __init__(
        self,
        request: Request,
        properties: Mapping[str, Property],
        zone: tzinfo,
        expandable: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """`expandable` gives the fields of each record that `$expand` may name."""
        self._request, self._properties = request, properties
        self._options: dict[str, str] = {}
        for key, value in request.query_params.multi_items():
            option = "$" + key.lower().removeprefix("$")
            if option in self._options:
                raise BadQuery(f"The option {key:.100} is repeated.")
            if key.startswith("$") and option not in _OPTIONS:
                raise BadQuery(f"The option {key:.100} is not supported. These are: {', '.join(_OPTIONS)}.")
            if option in _OPTIONS and value.strip():
                self._options[option] = value.strip()
        self.filter = Filter(self._options["$filter"], properties, zone) if "$filter" in self._options else None
        self._top, self._skip = self._number("$top"), self._number("$skip") or 0
        if self._options.get("$count", "true").lower() not in ("true", "false"):
            raise BadQuery("$count is true or false.")
        self.expanded = _expansions(self._options.get("$expand"), expandable or {})

    def page(
        self,
        tx: Transaction,
        rows: Select[Any],
        fields: Collection[str],
        shown: Callable[[Sequence[Row[Any]]], list[Record]],
    ) -> Record | PlainTextResponse:
        """`rows` selects all that the caller may see, and `shown` makes a record with these `fields` of each."""
        wanted = self._selected(fields)
        if self.filter is not None:
            rows = rows.where(self.filter.condition())
        counted = select(func.count()).select_from(rows.with_only_columns(self._properties["Id"].column).subquery())
        if self._request.scope["path"].endswith("/$count"):
            return PlainTextResponse(str(tx.execute(counted).scalar_one()))
        size = PAGE if self._top is None else min(self._top, PAGE)
        found = tx.execute(rows.order_by(*self._order()).offset(self._skip).limit(size + 1)).all()
        page: Record = {}
        if self._options.get("$count", "true").lower() == "true":
            page["@odata.count"] = tx.execute(counted).scalar_one()
        page["value"] = [self._narrowed(record, wanted) for record in shown(found[:size])]
        if len(found) > size and (self._top is None or self._top > size):
            rest = self._options | {"$skip": self._skip + size} | ({"$top": self._top - size} if self._top else {})
            link = self._request.url.replace(path=self._request.state.asked_path)
            page["@odata.nextLink"] = str(link.replace(query=urlencode(rest, safe="$", quote_via=quote)))
        return page

    def orders_by(self, name: str) -> bool:
        return any(term.lower().split()[:1] == [name.lower()] for term in self._listed("$orderby"))

    def one(self, record: Record) -> Record:
        return self._narrowed(record, self._selected(record))

    def _narrowed(self, record: Record, wanted: Sequence[str]) -> Record:
        inner = {
            name: record[name] and {each: record[name][each] for each in fields}
            for name, fields in self.expanded.items()
        }
        return {name: record[name] for name in wanted} | inner

    def _selected(self, fields: Collection[str]) -> list[str]:
        names = self._listed("$select")
        return list(fields) if not names or names == ["*"] else _spelled(names, fields, "$select")

    def _order(self) -> list[ColumnElement[Any]]:
        terms: dict[str, ColumnElement[Any]] = {}
        for text in [*self._listed("$orderby"), "Id"]:
            if (term := _ORDER.fullmatch(text)) is None:
                raise BadQuery(f"$orderby takes properties, each with asc or desc, and not '{text:.100}'.")
            sortable = {name: each for name, each in self._properties.items() if each.kind != "content"}
            found = find_property(sortable, term[1], "$orderby")
            column = found.column if found.order is None else found.order
            descending = (term[2] or "").lower() == "desc"
            ordered = column.desc() if descending else column.asc()
            # The databases disagree about where nulls go. Where there are none, saying so would cost the index.
            if getattr(column, "nullable", True):
                ordered = ordered.nulls_last() if descending else ordered.nulls_first()
            terms.setdefault(term[1].lower(), ordered)
        return list(terms.values())

    def _listed(self, option: str) -> list[str]:
        return [part.strip() for part in self._options[option].split(",")] if option in self._options else []

    def _number(self, option: str) -> int | None:
        if option in self._options and not re.fullmatch("[0-9]{1,15}", self._options[option]):
            raise BadQuery(f"{option} is a whole number, 0 or more.")
        return int(self._options[option]) if option in self._options else None


def _expansions(text: str | None, expandable: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """Each record that is named, with the fields that are wanted of it."""
    expanded = {}
    for part in _OUTER_COMMA.split(text) if text else ():
        if (found := _EXPANSION.fullmatch(part.strip())) is None:
            raise BadQuery(f"$expand takes names, each perhaps with ($select=...), and not '{part:.100}'.")
        [name] = _spelled([found[1]], expandable, "$expand")
        fields = [each.strip() for each in (found[2] or "*").split(",")]
        expanded[name] = list(expandable[name]) if fields == ["*"] else _spelled(fields, expandable[name], "$select")
    return expanded


def _spelled(names: list[str], known: Collection[str], option: str) -> list[str]:
    spelling = {name.lower(): name for name in known}
    for name in names:
        if name.lower() not in spelling:
            raise BadQuery(f"'{name:.100}' cannot be used in {option}.{did_you_mean(name[:100], known)}")
    return [spelling[name.lower()] for name in names]
