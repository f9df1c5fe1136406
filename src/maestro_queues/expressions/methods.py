"""The methods of text, lists, objects and numbers, under their C# and their JavaScript names.

Each takes its target first. A TypeError or ValueError means that the arguments do not suit it.
"""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, TypeAlias

from maestro_queues.expressions.dates import formatted_date
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import fits, is_number, same, to_number, to_text

Methods: TypeAlias = dict[str, Callable[..., Any]]

IGNORE_CASE = "IgnoreCase"
REMOVE_EMPTY = "RemoveEmptyEntries"


def spelt(methods: Methods) -> Methods:
    """A table whose keys list several names, with one entry for each name."""
    return {name: method for names, method in methods.items() for name in names.split()}


def rounded(number: float, places: int, rounding: str) -> Decimal:
    # Rounding the digits as written gives 2.68 for 2.675, which the nearest binary fraction would not.
    return Decimal(repr(number)).quantize(Decimal(1).scaleb(-places), rounding, Context(prec=400))


def formatted(value: Any, style: str = "") -> str:
    """C#'s `F2`, `N2`, `D5`, `0.00` and `dd/MM/yyyy`, in the invariant culture."""
    if isinstance(value, bool):
        return str(value)
    if style and isinstance(value, str):
        return formatted_date(value, style)
    if style and isinstance(value, (list, dict)):
        raise EvaluationError("a list or an object has no formats.")
    if not style or not is_number(value):
        return to_text(value)
    if standard := re.fullmatch(r"([FND])([0-9]{0,2})", str.upper(style)):
        letter, digits = standard.groups()
        if letter == "D":
            return f"{value:0{int(digits or 1) + (value < 0)}d}"
        return format(rounded(value, int(digits or 2), ROUND_HALF_UP), ",f" if letter == "N" else "f")
    if custom := re.fullmatch(r"(#,##)?0(?:\.(0{1,20}))?", style):
        return formatted(value, f"{'N' if custom[1] else 'F'}{len(custom[2] or '')}")
    raise EvaluationError("the number format is not known. Use F2, N2, D5, 0.00 or #,##0.00.")


def join(values: list[Any], separator: str = ",") -> str:
    texts = [to_text(value) for value in values]
    fits(sum(map(len, texts)) + len(separator) * len(texts))
    return str.join(separator, texts)


def _comparing(test: Callable[[str, str], Any]) -> Callable[..., Any]:
    def compare(text: str, other: str, mode: str = "") -> Any:
        if mode not in ("", IGNORE_CASE):
            raise ValueError(mode)
        return test(text.lower(), str.lower(other)) if mode else test(text, other)

    return compare


def equals(value: Any, other: Any, mode: str = "") -> bool:
    if mode == IGNORE_CASE and isinstance(value, str) and isinstance(other, str):
        return value.lower() == other.lower()
    return same(value, other)


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    fits(len(text) + (text.count(old) if count < 0 else count) * (len(new) - len(old)))
    return text.replace(old, new, count)


def _substring(text: str, start: int, length: int | None = None) -> str:
    end = len(text) if length is None else start + length
    if not 0 <= start <= end <= len(text):
        raise EvaluationError("Substring reaches outside the text.")
    return text[start:end]


def _between(text: str, start: int, end: int | None = None) -> str:
    first, last = sorted((max(start, 0), len(text) if end is None else max(end, 0)))
    return text[first:last]


def _split(text: str, separator: str, options: str = "") -> list[str]:
    if options not in ("", REMOVE_EMPTY):
        raise ValueError(options)
    pieces = list(text) if separator == "" else text.split(separator)
    return [piece for piece in pieces if piece or not options]


def _padding(text: str, width: int, fill: str) -> str:
    fits(width)
    missing = max(width - len(text), 0)
    return (fill * (missing // max(len(fill), 1) + 1))[:missing]


def _position(values: list[Any], wanted: Any) -> int:
    return next((index for index, value in enumerate(values) if same(value, wanted)), -1)


def _filled(values: list[Any]) -> list[Any]:
    if not values:
        raise EvaluationError("the list is empty.")
    return values


def _concat(values: list[Any], other: Any) -> list[Any]:
    more = other if isinstance(other, list) else [other]
    fits(len(values) + len(more))
    return values + more


_ANY = spelt({"ToString": formatted, "toString": lambda value: to_text(value), "Equals": equals})
_SEQUENCE = spelt(
    {
        "slice": lambda values, start=0, end=None: values[start:end],
        "at": lambda values, index: values[index] if -len(values) <= index < len(values) else None,
        "Count": len,
        "Any": lambda values: bool(values),
    }
)
_TEXT = spelt(
    {
        "Contains includes": _comparing(str.__contains__),
        "StartsWith startsWith": _comparing(str.startswith),
        "EndsWith endsWith": _comparing(str.endswith),
        "IndexOf indexOf": _comparing(str.find),
        "LastIndexOf lastIndexOf": _comparing(str.rfind),
        "ToLower ToLowerInvariant toLowerCase": str.lower,
        "ToUpper ToUpperInvariant toUpperCase": str.upper,
        "Trim trim": str.strip,
        "TrimStart trimStart": str.lstrip,
        "TrimEnd trimEnd": str.rstrip,
        "Replace replaceAll": lambda text, old, new: _replace(text, old, new),
        "replace": lambda text, old, new: _replace(text, old, new, 1),
        "Substring": _substring,
        "substring": _between,
        "Split split": _split,
        "PadLeft padStart": lambda text, width, fill=" ": _padding(text, width, fill) + text,
        "PadRight padEnd": lambda text, width, fill=" ": text + _padding(text, width, fill),
        "charAt": lambda text, index: text[index] if 0 <= index < len(text) else "",
        "concat": lambda *texts: join(list(texts), ""),
    }
)
_LIST = spelt(
    {
        "Contains includes": lambda values, wanted: _position(values, wanted) >= 0,
        "IndexOf indexOf": _position,
        "First": lambda values: _filled(values)[0],
        "Last": lambda values: _filled(values)[-1],
        "FirstOrDefault": lambda values: values[0] if values else None,
        "LastOrDefault": lambda values: values[-1] if values else None,
        "Sum": lambda values: sum(map(to_number, values)),
        "Average": lambda values: sum(map(to_number, values)) / len(_filled(values)),
        "Min": lambda values: min(_filled(values)),
        "Max": lambda values: max(_filled(values)),
        "Take": lambda values, count: values[: max(count, 0)],
        "Skip": lambda values, count: values[max(count, 0) :],
        "ToList ToArray": list,
        "Concat concat": _concat,
        "join": join,
    }
)
_OBJECT = spelt({"ContainsKey hasOwnProperty": dict.__contains__, "Count": len, "Any": lambda fields: bool(fields)})
_NUMBER = spelt({"toFixed": lambda number, places=0: formatted(number, f"F{places:d}")})

METHODS: dict[type, Methods] = {
    str: _ANY | _SEQUENCE | _TEXT,
    list: _ANY | _SEQUENCE | _LIST,
    dict: _ANY | _OBJECT,
    int: _ANY | _NUMBER,
    float: _ANY | _NUMBER,
    bool: _ANY,
}
METHOD_NAMES = frozenset(name for methods in METHODS.values() for name in methods)
