"""The built-in functions of FEEL that we run."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import (
    ROUND_CEILING,
    ROUND_DOWN,
    ROUND_FLOOR,
    ROUND_HALF_DOWN,
    ROUND_HALF_EVEN,
    ROUND_HALF_UP,
    ROUND_UP,
    Decimal,
)
from functools import reduce
from typing import Any, NamedTuple

from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.feel.values import (
    DECIMAL128,
    NOW,
    Months,
    as_text,
    calculate,
    compare,
    day_of,
    describe,
    equal,
    read_any,
    read_as,
    read_duration,
    read_number,
)

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Function(NamedTuple):
    run: Callable[..., Any]
    counts: tuple[int, ...] | None
    """How many arguments it may have. None is any number."""


def _typed(run: Callable[..., Any], *kinds: type | None, counts: tuple[int, ...] = ()) -> Function:
    """A function whose arguments are of these kinds, and whose value is null if one of them is."""

    def call(*arguments: Any) -> Any:
        if any(each is None for each in arguments):
            return None
        return run(*(read_as(kind, each) if kind else each for kind, each in zip(kinds, arguments, strict=False)))

    return Function(call, counts or (len(kinds),))


def _of_list(run: Callable[[list[Any]], Any]) -> Function:
    """It takes a list, or the list's members."""
    return Function(lambda *given: run(given[0] if len(given) == 1 and type(given[0]) is list else list(given)), None)


def _rounding(mode: str, *counts: int) -> Function:
    def run(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
        return number.quantize(Decimal(1).scaleb(-int(places)), mode, DECIMAL128)

    return _typed(run, Decimal, Decimal, counts=counts)


def total(values: list[Any]) -> Any:
    numbers = [read_as(Decimal, each) for each in values]
    return reduce(lambda a, b: calculate("+", a, b), numbers) if numbers else None


def extreme(operator: str, values: list[Any]) -> Any:
    if not values or None in values:
        return None
    # Amounts that JSON holds as text must not be ordered by their first digit.
    numbers = [read_any(each, read_number) if isinstance(each, str) else each for each in values]
    values = numbers if all(isinstance(each, Decimal) for each in numbers) else values
    return reduce(lambda best, each: each if compare(operator, each, best) else best, values)


def all_true(values: list[Any]) -> bool | None:
    truths = [read_as(bool, each) for each in values]
    return False if False in truths else None if None in truths else True


def any_true(values: list[Any]) -> bool | None:
    truths = [read_as(bool, each) for each in values]
    return True if True in truths else None if None in truths else False


def _whole(*numbers: Any) -> list[int]:
    return [int(read_as(Decimal, each)) for each in numbers]


def _date(*parts: Any) -> date:
    return day_of(read_as(date, parts[0])) if len(parts) == 1 else date(*_whole(*parts))


def _time(*parts: Any) -> Any:
    if len(parts) > 1:
        hour, minute, second = _whole(*parts)
        return time(hour, minute, second)
    return parts[0].timetz() if isinstance(parts[0], datetime) else read_as(time, parts[0])


def _date_and_time(day: date, at: time | None = None) -> datetime:
    return day if at is None and isinstance(day, datetime) else datetime.combine(day, at or time())


def _months_between(start: date, end: date) -> Months:
    if day_of(end) < day_of(start):
        return Months(-_months_between(end, start).count)
    return Months((end.year - start.year) * 12 + end.month - start.month - (end.day < start.day))


def _substring(text: str, start: Decimal, length: Decimal | None = None) -> str:
    return text[int(start) - (start > 0) :][: None if length is None else max(int(length), 0)]


def _absolute(value: Any) -> Any:
    if isinstance(value, Months):
        return Months(abs(value.count))
    return abs(value) if isinstance(value, timedelta) else read_as(Decimal, value).copy_abs()


def _modulo(dividend: Decimal, divisor: Decimal) -> Decimal | None:
    if not divisor:
        return None
    rest = DECIMAL128.remainder(dividend, divisor)
    return DECIMAL128.add(rest, divisor) if rest and (rest < 0) != (divisor < 0) else rest


def _duration(text: str) -> Any:
    if isinstance(value := read_any(text, read_duration), str):
        raise EvaluationError(f"{describe(text)} is not a duration, such as P30D, PT2H or P1Y6M.", code="WrongType")
    return value


FUNCTIONS: dict[str, Function] = {
    "not": _typed(lambda truth: not truth, bool),
    "string": _typed(as_text, None),
    "number": _typed(lambda number: number, Decimal),
    "date": _typed(_date, None, None, None, counts=(1, 3)),
    "time": _typed(_time, None, None, None, counts=(1, 3)),
    "date and time": _typed(_date_and_time, date, time, counts=(1, 2)),
    "duration": _typed(_duration, str),
    "years and months duration": _typed(_months_between, date, date),
    "day of week": _typed(lambda day: _WEEKDAYS[day.weekday()], date),
    "today": _typed(lambda: NOW.get().date()),
    "now": _typed(lambda: NOW.get()),
    "decimal": _rounding(ROUND_HALF_EVEN, 2),
    "floor": _rounding(ROUND_FLOOR, 1, 2),
    "ceiling": _rounding(ROUND_CEILING, 1, 2),
    "round up": _rounding(ROUND_UP, 2),
    "round down": _rounding(ROUND_DOWN, 2),
    "round half up": _rounding(ROUND_HALF_UP, 2),
    "round half down": _rounding(ROUND_HALF_DOWN, 2),
    "abs": _typed(_absolute, None),
    "modulo": _typed(_modulo, Decimal, Decimal),
    "sqrt": _typed(lambda number: None if number < 0 else DECIMAL128.sqrt(number), Decimal),
    "string length": _typed(lambda text: Decimal(len(text)), str),
    "upper case": _typed(str.upper, str),
    "lower case": _typed(str.lower, str),
    "substring": _typed(_substring, str, Decimal, Decimal, counts=(2, 3)),
    "contains": _typed(str.__contains__, str, str),
    "starts with": _typed(str.startswith, str, str),
    "ends with": _typed(str.endswith, str, str),
    "list contains": Function(
        lambda values, wanted: None if values is None else any(equal(each, wanted) for each in read_as(list, values)),
        (2,),
    ),
    "count": _typed(lambda values: Decimal(len(values)), list),
    "sum": _of_list(total),
    "mean": _of_list(lambda values: calculate("/", total(values), Decimal(len(values)))),
    "min": _of_list(lambda values: extreme("<", values)),
    "max": _of_list(lambda values: extreme(">", values)),
    "all": _of_list(all_true),
    "any": _of_list(any_true),
}
