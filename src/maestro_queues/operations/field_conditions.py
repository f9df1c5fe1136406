"""A condition on one payload field, such as currency=EUR or amount>=100."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from maestro_queues.errors import Invalid
from maestro_queues.jsondata import dumps

NUMBER = re.compile(r"-?[0-9]{1,400}(?:\.[0-9]{1,400})?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
# A name may hold < or >, so they are signs only where there is no =.
_SIGNS = (re.compile(r"[<>!]?="), re.compile(r"[<>]"))


@dataclass(frozen=True)
class FieldCondition:
    path: str
    sign: str
    text: str

    @staticmethod
    def parse(written: str) -> "FieldCondition":
        sign = next(filter(None, (each.search(written) for each in _SIGNS)), None)
        if sign is None or not (path := written[: sign.start()].strip()):
            raise Invalid(
                f"Write the payload condition '{written:.80}' as FIELD=VALUE, such as customer.city=Recife. "
                "The other signs are !=, <, <=, > and >=."
            )
        text = written[sign.end() :].strip()
        if sign[0] in _ORDERS and not (NUMBER.fullmatch(text) or _DATE.fullmatch(text)):
            raise Invalid(f"In '{written:.80}', {sign[0]} needs a number such as 1200.5, or a date such as 2026-07-10.")
        return FieldCondition(path, sign[0], text)

    def holds(self, payload: dict[str, Any]) -> bool:
        """A payload that lacks the field meets no condition on it."""
        values = list(_at(payload, self.path))
        if self.sign == "!=":
            return bool(values) and not any(map(self._equals, values))
        return any(map(self._equals if self.sign == "=" else self._is_in_order, values))

    def _equals(self, value: Any) -> bool:
        if type(value) in (int, float):
            return NUMBER.fullmatch(self.text) is not None and Decimal(self.text) == Decimal(repr(value))
        return as_text(value) == self.text

    def _is_in_order(self, value: Any) -> bool:
        compare, written = _ORDERS[self.sign], as_text(value)
        if _DATE.fullmatch(self.text):
            day = _DATE.match(written)
            return day is not None and compare(day[0], self.text)
        is_number = type(value) in (int, float) or NUMBER.fullmatch(written) is not None
        return is_number and compare(Decimal(written), Decimal(self.text))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _at(value: Any, path: str | None) -> Iterator[Any]:
    """A list stands for each of its elements, and a field's name may itself hold a dot."""
    if isinstance(value, list):
        for inner in value:
            yield from _at(inner, path)
    elif path is None:
        yield value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if path == key or path.startswith(f"{key}."):
                yield from _at(inner, None if path == key else path[len(key) + 1 :])
