"""Users' values as JSON that both databases store and return unchanged."""

import dataclasses
import json
import math
import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from maestro_queues.errors import Invalid

MAX_BYTES = 256 * 1024
MAX_DEPTH = 64

# PostgreSQL refuses NUL in text, and half of a surrogate pair has no UTF-8 form.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class NotJson(Invalid):
    """A value that JSON cannot hold."""


class TooLarge(Invalid):
    """A value beyond the limits of size or depth."""


def dumps(value: object) -> str:
    """Compact JSON for a value that is already plain."""
    return _ENCODER.encode(value)


def plain(value: object, what: str = "the value", *, wrapping: int = 0) -> Any:
    """A copy made only of JSON's types. Dates, decimals, paths and UUIDs become text.

    `wrapping` is how many levels may lie around a payload inside the value.
    """
    return _plain(value, what, MAX_DEPTH + wrapping)


def bounded(value: object, what: str) -> Any:
    """`plain`, and no larger than a payload may be."""
    result = plain(value, what)
    size = len(dumps(result).encode())
    if size > MAX_BYTES:
        raise TooLarge(
            f"{what} is {math.ceil(size / 1024)} KB, and the limit is {MAX_BYTES // 1024} KB. "
            "Keep large content elsewhere, and pass its path or id."
        )
    return result


def checked_text(text: str, what: str) -> str:
    """Text that is data, so it is stored whole or not at all."""
    if ("\x00" in text or not text.isascii()) and (found := _UNSTORABLE.search(text)):
        name = "a NUL character" if found.group() == "\x00" else "a broken Unicode character"
        raise NotJson(f"{what} holds {name}, which cannot be stored.")
    return text


def storable_text(text: str, limit: int = 10_000) -> str:
    """Text that is commentary (a reason, a log line), so it is mended rather than refused."""
    if len(text) <= limit and not _UNSTORABLE.search(text):
        return text
    return _UNSTORABLE.sub("\ufffd", text if len(text) <= limit else text[: limit - 1] + "…")


def _plain(value: object, what: str, room: int) -> Any:
    if type(value) is str:
        return checked_text(value, what)
    if value is None or type(value) is bool:
        return value
    if isinstance(value, Enum):
        return _plain(value.value, what, room)
    if isinstance(value, int):
        # Python refuses to print integers of more than 4,300 digits.
        if value.bit_length() > 14_000:
            raise TooLarge(f"{what} holds a number with thousands of digits.")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise NotJson(f"{what} holds {value}, which is not a JSON number.")
        return float(value)
    if isinstance(value, (dict, list, tuple, Mapping)):
        if room == 0:
            raise TooLarge(f"{what} is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(value, (list, tuple)):
            return [_plain(element, what, room - 1) for element in value]
        copy = {_key(key, what): _plain(element, what, room - 1) for key, element in value.items()}
        if len(copy) != len(value):
            raise NotJson(f"{what} has two keys that are the same as text.")
        return copy
    if isinstance(value, (date, time)):
        return value.isoformat()
    if isinstance(value, (str, Decimal, UUID, PurePath)):
        return checked_text(str(value), what)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, what, room)
    raise NotJson(f"{what} holds a value of type {type(value).__name__}, which JSON cannot hold.")


def _key(key: object, what: str) -> str:
    if type(key) is str:
        return checked_text(key, what)
    text = _plain(key, what, MAX_DEPTH)
    if isinstance(text, (list, dict)):
        raise NotJson(f"{what} has a key of type {type(key).__name__}; JSON keys are text.")
    return text if isinstance(text, str) else dumps(text)
