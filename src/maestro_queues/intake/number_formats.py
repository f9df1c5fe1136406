"""What a spreadsheet shows for a number under a format such as `00000-000`, `#,##0.00` or `0%`."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from maestro_queues.intake.cells import SheetNumber

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_DIGITS = ("0", "#", "?")
_CONDITION = re.compile(r"\[([<>]=?)(\d{1,20})\]")


@dataclass(frozen=True, kw_only=True)
class _Pattern:
    whole: tuple[str, ...]
    """Digit placeholders, and the literal text before and among them, each behind a quote."""
    least_places: int
    suffix: str
    grouped: bool
    percent: bool
    is_code: bool
    condition: tuple[str, int] | None


def formatted(value: float, number_format: str, days_ahead: int) -> float:
    """The number, with its display if that adds anything. `days_ahead` is that of the workbook's date system."""
    pattern = _section(value, number_format) if abs(value) < 1e15 else None
    if pattern is None:
        return SheetNumber(value, days_ahead=days_ahead) if days_ahead else value
    sign = "-" if value < 0 and pattern is _patterns(number_format)[0] else ""
    is_code = pattern.is_code and value >= 0 and value.is_integer()
    return SheetNumber(value, sign + _show(abs(value), pattern), is_code, days_ahead)


def _section(value: float, number_format: str) -> _Pattern | None:
    patterns = _patterns(number_format)
    if patterns[0] is None or patterns[0].condition is None:
        position = 1 if value < 0 else 2 if value == 0 else 0
        return patterns[position] if position < len(patterns) else patterns[0]
    # The formats for telephone numbers and ZIP+4 codes choose a section by the number's size.
    for pattern in patterns:
        if pattern is None or pattern.condition is None:
            return pattern
        operator, bound = pattern.condition
        if ("=" in operator and value == bound) or (value < bound if "<" in operator else value > bound):
            return pattern
    return None


def _show(value: float, pattern: _Pattern) -> str:
    """Never rounded: where the format hides digits, they are shown all the same."""
    number = Decimal(f"{value:.15g}").scaleb(2 if pattern.percent else 0)
    whole, _, fraction = f"{number:f}".partition(".")
    fraction = fraction.rstrip("0").ljust(pattern.least_places, "0")
    digits = list(f"{int(whole):,}" if pattern.grouped else whole) if whole != "0" else []
    first = next(place for place, token in enumerate(pattern.whole) if token in _DIGITS)
    shown = []
    for place, token in reversed(list(enumerate(pattern.whole))):
        if token not in _DIGITS:
            shown.append(token[1:])
        elif digits:
            shown.append("".join(digits) if place == first else digits.pop())
        elif token == "0":
            shown.append("0")
    return ("".join(reversed(shown)) + (fraction and f".{fraction}") + pattern.suffix).strip()


@lru_cache(maxsize=1024)
def _patterns(number_format: str) -> list[_Pattern | None]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [_pattern(tokens) for tokens in sections]


def _pattern(tokens: list[str]) -> _Pattern | None:
    """None for General and text, and for the formats that rescale a number: exponents, fractions and thousands."""
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if "0" not in tokens and "#" not in tokens:
        return None
    body, after = tokens[: places[-1] + 1], tokens[places[-1] + 1 :]
    if {"E", "e"} & set(body) or {"/", "?"} <= set(body) or after[:1] == [","]:
        return None
    point = body.index(".") if "." in body else len(body)
    whole = [token if token in _DIGITS else '"' + _literal(token) for token in body[:point] if token != ","]
    spaced = any(token not in (*_DIGITS, '" ') for token in whole[places[0] :])
    is_amount = "," in body or "." in body or "%" in tokens
    condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
    return _Pattern(
        whole=tuple(whole if point > places[0] else [*whole, "#"]),
        least_places=body[point:].count("0"),
        suffix="".join(map(_literal, after)),
        grouped="," in body,
        percent="%" in tokens,
        is_code=not is_amount and (body.count("0") > 1 or spaced),
        condition=condition and (condition[1], int(condition[2])),
    )


def _literal(token: str) -> str:
    if token.startswith("["):
        # [$€-407] is a currency with its locale. Other brackets hold a colour or a condition.
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) == 1:
        return token
    return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else ""
