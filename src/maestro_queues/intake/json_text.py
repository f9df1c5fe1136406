"""Parsing JSON without its silent losses: a repeated key, NaN, a number rounded to fit a float."""

import json
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any

from maestro_queues.errors import Invalid
from maestro_queues.intake.problems import BadValue, quoted


class CarefulDecoder(json.JSONDecoder):
    """Notes a loss in `flaws` and reads on, so that one bad item does not hide where the next begins."""

    def __init__(self) -> None:
        super().__init__(object_pairs_hook=self._object, parse_float=self._float, parse_constant=self._constant)
        self.flaws: list[str] = []

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        value = dict(pairs)
        if len(value) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            self.flaws.append(f"has the key {quoted(key)} twice")
        return value

    def _float(self, text: str) -> float:
        number = float(text)
        try:
            # Some programs print every float with 17 digits: their 0.10000000000000001 is 0.1.
            exact = repr(number) == text or Decimal(text) in (Decimal(repr(number)), _printed_long(number))
        except InvalidOperation:
            exact = False
        if not exact:
            self.flaws.append("holds a number with more digits than a JSON number keeps. Round it, or quote it")
        return number

    def _constant(self, name: str) -> None:
        self.flaws.append(f"holds {name}, which is not a JSON number")


def _printed_long(number: float) -> Decimal | None:
    return Decimal(f"{number:.17g}") if abs(number) < 1e12 else None


def parse_json(text: str) -> Any:
    decoder = CarefulDecoder()
    try:
        value = decoder.decode(text)
    except json.JSONDecodeError as error:
        raise BadValue(f"is not valid JSON ({error.msg}: character {error.pos + 1})") from error
    except (RecursionError, ValueError) as error:
        raise BadValue("is nested too deeply, or holds a number with thousands of digits") from error
    if decoder.flaws:
        raise BadValue(decoder.flaws[0])
    return value


def typed_value(text: str, what: str) -> Any:
    """What starts like JSON must be JSON. Anything else that is not JSON is text."""
    try:
        return parse_json(text)
    except BadValue as error:
        if text.lstrip().startswith(("{", "[", '"')) or not isinstance(error.__cause__, json.JSONDecodeError):
            raise Invalid(f"{what} {error}.") from error
        return text
