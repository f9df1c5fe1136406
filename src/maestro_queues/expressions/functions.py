"""The static functions and constants of plain expressions, such as `string.Format` and `Math.Round`."""

import json
import math
import re
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP
from typing import Any

from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.methods import (
    IGNORE_CASE,
    REMOVE_EMPTY,
    Methods,
    equals,
    formatted,
    join,
    rounded,
    spelt,
)
from maestro_queues.expressions.values import to_number, to_text
from maestro_queues.jsondata import dumps, plain

FORMAT_SLOT = re.compile(r"\{(?P<index>[0-9]{1,3}) *(?:, *(?P<width>-?[0-9]{1,4}) *)?(?::(?P<style>[^{}]*))?\}")


def format_pieces(layout: str) -> list[str]:
    """The slots of a `string.Format` layout, its doubled braces, and the text between them."""
    return [piece for piece in re.split(r"(\{\{|\}\}|\{[0-9][^{}]*\})", layout) if piece]


def is_slot(piece: str) -> bool:
    return piece[0] == "{" and piece[1:2].isdecimal()


def _parse_json(text: Any) -> Any:
    # Maestro hands over a caught error as JSON text, which its files parse. Here it is an object already.
    return text if isinstance(text, dict) else plain(json.loads(text))


def _format(layout: str, *values: Any) -> str:
    def fill(piece: str) -> str:
        slot = FORMAT_SLOT.fullmatch(piece)
        if slot is None and is_slot(piece):
            raise EvaluationError("a slot of the format is not like {0}, {0,8} or {0:N2}.")
        if slot is None:
            return piece[0] if piece in ("{{", "}}") else piece
        if int(slot[1]) >= len(values):
            raise EvaluationError(f"the format has a slot {{{slot[1]}}}, and no value for it.")
        text, width = formatted(values[int(slot[1])], slot["style"] or ""), int(slot["width"] or 0)
        return text.ljust(-width) if width < 0 else text.rjust(width)

    return join([fill(piece) for piece in format_pieces(layout)], "")


def _join(separator: str, *values: Any) -> str:
    members = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    return join([formatted(each) for each in members], separator)


def _round(number: Any, places: int | str = 0, rounding: str = ROUND_HALF_EVEN) -> int | float:
    if isinstance(places, str):
        return _round(number, 0, places)
    result = rounded(to_number(number), places, rounding)
    return float(result) if places > 0 else int(result)


def _whole(text: Any) -> int:
    number = to_number(text)
    if number != int(number):
        raise EvaluationError("a whole number is needed.")
    return int(number)


def _boolean(value: Any) -> bool:
    if not isinstance(value, str):
        return value is not None and to_number(value) != 0
    if value.strip().lower() not in ("true", "false"):
        raise EvaluationError("the text is neither true nor false.")
    return value.strip().lower() == "true"


_STRING: Methods = {
    "Format": _format,
    "Join": _join,
    "Concat": lambda *values: _join("", *values),
    "Equals": equals,
    "IsNullOrEmpty": lambda text: text is None or text == "",
    "IsNullOrWhiteSpace": lambda text: not to_text(text).strip(),
}

FUNCTIONS = spelt(
    {
        **{f"string.{name} String.{name}": function for name, function in _STRING.items()},
        "Math.Abs Math.abs": lambda number: abs(to_number(number)),
        "Math.Floor Math.floor": lambda number: math.floor(to_number(number)),
        "Math.Ceiling Math.ceil": lambda number: math.ceil(to_number(number)),
        "Math.Truncate Math.trunc parseInt": lambda number: math.trunc(to_number(number)),
        "Math.Round": _round,
        "Math.round": lambda number: math.floor(to_number(number) + 0.5),
        "Math.Min Math.min": lambda *numbers: min(map(to_number, numbers)),
        "Math.Max Math.max": lambda *numbers: max(map(to_number, numbers)),
        "Math.Pow Math.pow": lambda base, power: math.pow(to_number(base), to_number(power)),
        "Math.Sqrt Math.sqrt": lambda number: math.sqrt(to_number(number)),
        "Convert.ToInt32 Convert.ToInt64": lambda value: _round(0 if value is None else value),
        "Convert.ToDouble Convert.ToDecimal Number": lambda value: 0 if value is None else to_number(value),
        "Convert.ToBoolean bool.Parse": _boolean,
        "Convert.ToString": lambda value: formatted(value),
        "String": to_text,
        "int.Parse long.Parse Int32.Parse Int64.Parse": _whole,
        "double.Parse decimal.Parse Double.Parse Decimal.Parse parseFloat": to_number,
        "JSON.stringify JsonConvert.SerializeObject": dumps,
        "JSON.parse JsonConvert.DeserializeObject": _parse_json,
        "Array.isArray": lambda value: isinstance(value, list),
        "Object.keys": lambda fields: list(dict.keys(fields)),
        "Object.values": lambda fields: list(dict.values(fields)),
    }
)

_CULTURES = ("Ordinal", "InvariantCulture", "CurrentCulture")
CONSTANTS: dict[str, Any] = {
    "string.Empty": "",
    "String.Empty": "",
    "Math.PI": math.pi,
    "Environment.NewLine": "\n",
    "MidpointRounding.AwayFromZero": ROUND_HALF_UP,
    "MidpointRounding.ToEven": ROUND_HALF_EVEN,
    "StringSplitOptions.None": "",
    "StringSplitOptions.RemoveEmptyEntries": REMOVE_EMPTY,
    **{f"StringComparison.{culture}": "" for culture in _CULTURES},
    **{f"StringComparison.{culture}IgnoreCase": IGNORE_CASE for culture in _CULTURES},
}

# The last few have no members here. Naming them turns `DateTime.Now` into an error, where it would read as null.
CLASSES = frozenset(name.partition(".")[0] for name in (*FUNCTIONS, *CONSTANTS) if "." in name) | {
    "DateTime",
    "DateTimeOffset",
    "Guid",
    "Regex",
    "TimeSpan",
}
