"""Text in a diagram, read as the type that is declared for it."""

import json
import math
from typing import Any

NUMBERS = frozenset({"integer", "number", "double", "float"})
_DOCUMENTS = frozenset({"json", "jsonSchema", "object", "array", "file"})


def typed(text: str | None, kind: str) -> Any:
    """A literal, read as its declared type. One that does not fit the type stays text."""
    if text is None or not (kind == "boolean" or kind in NUMBERS or kind in _DOCUMENTS):
        return text
    if not text.strip():
        return None
    if kind == "boolean":
        return {"true": True, "false": False}.get(text.strip().lower(), text)
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return text
    return text if kind in NUMBERS and type(value) not in (int, float) else value


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
