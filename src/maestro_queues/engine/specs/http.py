"""HTTP tasks. The engine builds the request, and the host sends it."""

import re
from typing import Any

from maestro_queues.diagram.http import http_fields
from maestro_queues.diagram.model import Node
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at
from maestro_queues.engine.requests import HttpCall
from maestro_queues.engine.specs.tasks import HandledTask
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.urls import Url
from maestro_queues.engine.withholding import Outgoing, ValueOf
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import to_text

_WORD = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class HttpTask(HandledTask):
    def load(self, node: Node, loading: Loading) -> None:
        fields, compiler = http_fields(node), loading.compiler
        url = to_text(fields.url)
        compiler.template(url)
        self.url = Url(url)
        self.method = compiler.template(fields.method)
        self.headers = compiler.template(fields.headers)
        self.query = compiler.template(fields.query)
        self.body = compiler.template(fields.body)
        self.outgoing = Outgoing(self.url, self.headers, self.query, self.body)
        self.reads_code = "code" in self.rows.fields_read()

    def begin(self, token: Token) -> None:
        names = names_at(token)
        method = to_text(self.method.evaluate(names)).strip().upper() or "GET"
        if not _WORD.fullmatch(method):
            raise self._invalid("has a method that is not a word such as GET or POST.")
        if withheld := self.outgoing.withhold(names):
            token.top.ask(token, HttpCall, method=method, url="", withheld=withheld)
        else:
            token.top.ask(token, HttpCall, method=method, **self.request_fields(lambda part: part.evaluate(names)))

    def request_fields(self, value_of: ValueOf) -> dict[str, Any]:
        headers = {name: to_text(value) for name, value in self._fields(value_of(self.headers), "headers").items()}
        for name, value in headers.items():
            if not _WORD.fullmatch(name) or _CONTROL.search(value):
                raise self._invalid(
                    f"cannot send the header {name!r:.80}: it holds a line break or another bad character."
                )
        return {
            "url": value_of(self.url),
            "headers": headers,
            "query": self._fields(value_of(self.query), "parameters"),
            "body": value_of(self.body),
        }

    def resume(self, token: Token, result: Any) -> bool | None:
        if self.reads_code and isinstance(result, dict):
            result = {"code": result.get("statusCode"), **result}
        self.report_refusal(token, result)
        return super().resume(token, result)

    def _fields(self, evaluated: Any, what: str) -> dict[str, Any]:
        fields = evaluated or {}
        # Text is not parsed here: JSON glued together from item data would let that data add fields.
        if not isinstance(fields, dict):
            raise self._invalid(f'needs its {what} as a JSON object, such as {{"name": "=vars.value"}}.')
        return {name: value for name, value in fields.items() if value is not None}

    def _invalid(self, reason: str) -> EvaluationError:
        return EvaluationError(f"'{self.node.label}' {reason}", code="InvalidRequest")
