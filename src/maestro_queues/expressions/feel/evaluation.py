"""Gives parsed FEEL its value."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.feel.functions import all_true, any_true
from maestro_queues.expressions.feel.parser import Term
from maestro_queues.expressions.feel.values import Range, calculate, compare, equal, member, read_as

Scope = Mapping[str, Any]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Whatever fails inside is an EvaluationError that says where."""
    try:
        yield
    except EvaluationError as error:
        raise EvaluationError(f"{place}: {error}", code=error.code) from error
    except ArithmeticError as error:
        raise EvaluationError(f"{place}: a number or a date is out of range.") from error
    except (ValueError, RecursionError) as error:
        raise EvaluationError(f"{place}: {error}.") from error


def evaluate(term: Term, scope: Scope) -> Any:
    kind, value, parts = term
    match kind:
        case "constant":
            return value
        case "name":
            return scope[value]
        case "if":
            return evaluate(parts[1] if read_as(bool, evaluate(parts[0], scope)) else parts[2], scope)
        case "and" | "or":
            return _connective(kind == "or", parts, scope)
        case "in":
            subject = evaluate(parts[0], scope)
            return any_true([passes(test, subject, scope) for test in parts[1:]])
        case "for" | "some" | "every":
            if (members := read_as(list, evaluate(parts[0], scope))) is None:
                return None
            results = [evaluate(parts[1], {**scope, value: each}) for each in members]
            return results if kind == "for" else any_true(results) if kind == "some" else all_true(results)
        case "context":
            entries: dict[str, Any] = {}
            for key, part in zip(value, parts, strict=True):
                entries[key] = evaluate(part, {**scope, **entries})
            return entries
    return _applied(kind, value, [evaluate(part, scope) for part in parts])


def _applied(kind: str, value: Any, operands: list[Any]) -> Any:
    match kind:
        case "compare":
            return compare(value, *operands)
        case "calculate":
            return calculate(value, *operands)
        case "call":
            return value.run(*operands)
        case "member":
            return member(operands[0], value)
        case "index":
            members = operands[0] if isinstance(operands[0], list) else operands
            return members[value - (value > 0)] if 0 < abs(value) <= len(members) else None
        case "range":
            return Range(operands[0], operands[1], *value)
    assert kind == "list"
    return operands


def _connective(decisive: bool, parts: tuple[Term, ...], scope: Scope) -> bool | None:
    """It stops at the first part that settles it, so that one part can guard the next."""
    result: bool | None = not decisive
    for part in parts:
        truth: bool | None = read_as(bool, evaluate(part, scope))
        if truth is decisive:
            return decisive
        result = None if truth is None else result
    return result


def passes(test: Term, subject: Any, scope: Scope) -> bool | None:
    """Whether a value passes a unary test. None where FEEL says that it is unknown."""
    kind, operator, parts = test
    if kind == "anything":
        return True
    if kind in ("one of", "none of"):
        found = any_true([passes(each, subject, scope) for each in parts])
        return found if kind == "one of" or found is None else not found
    value = evaluate(parts[0], scope)
    if kind == "is":
        return compare(operator, subject, value)
    return all_true([value]) if kind == "holds" else _matches(subject, value)


def _matches(subject: Any, value: Any) -> bool | None:
    if isinstance(value, Range):
        above = compare(">=" if value.has_low else ">", subject, value.low)
        return all_true([above, compare("<=" if value.has_high else "<", subject, value.high)])
    if isinstance(value, list) and not isinstance(subject, list):
        return any_true([_matches(subject, each) for each in value])
    return equal(subject, value)
