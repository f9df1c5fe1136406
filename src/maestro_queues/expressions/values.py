"""What the operators do with JSON values. Where C# and JavaScript would disagree, the result is an error."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from maestro_queues.errors import did_you_mean
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.jsondata import dumps

MAX_TEXT = 16 * 1024 * 1024

_SIZES = frozenset({"Count", "Length", "length"})
_NUMERAL = re.compile(r"\s*[-+]?(?:[0-9]{1,300}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*")


def is_number(value: Any) -> bool:
    return type(value) is int or type(value) is float


def describe(value: Any) -> str:
    """The kind of a value. Messages never hold the value itself, which may be a sensitive field."""
    if value is None:
        return "null"
    return {bool: "a boolean", int: "a number", float: "a number", str: "text", list: "a list"}.get(
        type(value), "an object"
    )


def step(target: Any, key: Any) -> Any:
    """`target[key]`, or null for a missing field or index. Only data is reached, never a Python attribute."""
    if type(key) is not str:
        if not is_number(key) or key != int(key):
            raise EvaluationError(f"an index is text or a whole number, not {describe(key)}.")
        key = int(key)
        if isinstance(target, (list, str)):
            return target[key] if 0 <= key < len(target) else None
    if isinstance(target, (dict, Mapping)):
        name = str(key)
        return len(target) if name == "Count" and name not in target else target.get(name)
    if isinstance(target, (list, str)) and key in _SIZES:
        return len(target)
    # Maestro hands some objects over as JSON text, such as the error that starts an event subprocess.
    if isinstance(target, str) and target.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(target).get(key)
    # These are the members of C#'s nullable values.
    if key == "HasValue":
        return target is not None
    if target is None or (key == "Value" and not isinstance(target, list)):
        return target
    # Null would make the comparison around it false, and send the item down the default branch.
    cure = did_you_mean(str(key)[:80], ("Length", "Count", "Value", "HasValue")) or " For dates and the like, use =js:"
    raise EvaluationError(f"{describe(target)} has no member '{key!s:.80}'.{cure}")


def truth(value: Any) -> bool:
    """A value as a condition. An unset variable is false; the text "false" must not pass for true."""
    if value is True or value is False:
        return value
    if value is None:
        return False
    raise EvaluationError(f"true or false is needed, not {describe(value)}. Compare the value with == or !=.")


def to_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is float and value.is_integer() and abs(value) < 1e21:
        return str(int(value))
    return dumps(value)


def to_number(value: Any) -> int | float:
    if isinstance(value, (int, float)):
        return +value
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return int(value) if value.strip().lstrip("+-").isdigit() else _finite(float(value))
    raise EvaluationError(f"a number is needed, not {describe(value)}{' like this' * isinstance(value, str)}.")


def fits(length: int) -> None:
    """Refuse a text before it is built: a loop that doubles one would exhaust the worker's memory."""
    if length > MAX_TEXT:
        raise EvaluationError(f"the result would be longer than {MAX_TEXT:,} characters.")


def same(left: Any, right: Any) -> bool:
    """Equality without conversion. Python's own would find `true` equal to 1."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    return bool(left == right) and (type(left) is bool) == (type(right) is bool)


def equal(left: Any, right: Any) -> bool:
    if type(left) is str:
        return left == right if type(right) is str else _unlike(left, right)
    return _unlike(right, left) if type(right) is str else same(left, right)


def _unlike(text: str, other: Any) -> bool:
    # Answering "no" to "5" == 5 would send an item down the wrong branch without a word.
    if type(other) is bool and text.strip().lower() == to_text(other):
        raise EvaluationError("text is compared with a boolean. Convert it with Convert.ToBoolean(...).")
    if is_number(other) and _NUMERAL.fullmatch(text) and float(text) == other:
        raise EvaluationError("text is compared with a number. Convert it with Convert.ToDecimal(...).")
    return False


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: Any, right: Any) -> bool:
        if (is_number(left) and is_number(right)) or (type(left) is str and type(right) is str):
            return compare(left, right)
        if left is None or right is None:
            return False
        raise _mismatch("compared with", left, right)

    return ordered


def _arithmetic(verb: str, compute: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def computed(left: Any, right: Any) -> Any:
        if not (is_number(left) and is_number(right)):
            raise _mismatch(verb, left, right)
        try:
            return _finite(compute(left, right))
        except ZeroDivisionError:
            raise EvaluationError("it divides by zero.") from None
        except OverflowError:
            raise EvaluationError("the number is too large.") from None

    return computed


def _mismatch(verb: str, left: Any, right: Any) -> EvaluationError:
    cure = ""
    if left is None or right is None:
        cure = " Give an unset value a default with ??."
    elif str in (type(left), type(right)):
        cure = " Convert text with Convert.ToDecimal(...)."
    return EvaluationError(f"{describe(left)} cannot be {verb} {describe(right)}.{cure}")


def _finite(number: int | float) -> int | float:
    if not -1e308 < number < 1e308:
        raise EvaluationError("the number is too large.")
    return number


def _divide(left: float, right: float) -> float:
    return left // right if type(left) is type(right) is int and left % right == 0 else left / right


def _remainder(left: float, right: float) -> float:
    # The sign follows the dividend, as in C# and JavaScript.
    rest = abs(left) % abs(right)
    return -rest if left < 0 else rest


_sum = _arithmetic("added to", operator.add)


def _add(left: Any, right: Any) -> Any:
    if type(left) is str or type(right) is str:
        left, right = to_text(left), to_text(right)
        fits(len(left) + len(right))
        return left + right
    return _sum(left, right)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "+": _add,
    "-": _arithmetic("reduced by", operator.sub),
    "*": _arithmetic("multiplied by", operator.mul),
    "/": _arithmetic("divided by", _divide),
    "%": _arithmetic("divided by", _remainder),
}
