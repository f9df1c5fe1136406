"""Python's values, kept as JSON without losing their types.

A date or a decimal is stored as text, which is what handlers, marks and people see. Beside its variable, under the
name with `#type` added, lies the *shape* that turns it back for the next script.
"""

import json
import zlib
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from maestro_queues.jsondata import MAX_DEPTH, NotJson, TooLarge, dumps, plain

TYPE_SUFFIX = "#type"

Shape = str | list[Any] | None
"""None for plain JSON, a scalar's type, or a container's type and the shapes of its members."""

_SCALARS: dict[str, Callable[[Any], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "timedelta": lambda seconds: timedelta(seconds=seconds),
    "Decimal": Decimal,
    "UUID": UUID,
}
_SEQUENCES: dict[str, type] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_JSON = (str, int, float, bool, type(None))


def stored(name: str, value: Any) -> dict[str, Any]:
    """The variable, and its shape if it needs one. Raises Invalid for a value that cannot be kept."""
    data, shape = _split(value, f"the variable '{name}'", MAX_DEPTH)
    return with_shape(name, data, shape)


def with_shape(name: str, data: Any, shape: Shape) -> dict[str, Any]:
    return {name: data} if shape is None else {name: data, name + TYPE_SUFFIX: [shape, _checksum(data)]}


def shape_of(values: Mapping[str, Any], name: str) -> Shape:
    """A shape says nothing about a value that a handler or a person has put in its variable since."""
    shape, checksum = values.get(name + TYPE_SUFFIX, (None, 0))
    return shape if shape is not None and checksum == _checksum(values[name]) else None


def live(values: Mapping[str, Any], name: str) -> Any:
    """A copy of a variable, with its Python types."""
    return _joined(json.loads(dumps(values[name])), shape_of(values, name))


def as_json(value: Any, what: str) -> Any:
    return _split(value, what, MAX_DEPTH)[0]


def merged(old: Any, new: Any) -> Any:
    """As Spiff merges data, except that a list replaces a list whole."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


def _checksum(data: Any) -> int:
    return zlib.crc32(dumps(data).encode())


def _split(value: Any, what: str, room: int) -> tuple[Any, Shape]:
    kind = type(value).__name__
    if isinstance(value, _JSON):
        return plain(value, what), None
    if kind in _SCALARS:
        return value.total_seconds() if isinstance(value, timedelta) else plain(value, what), kind
    if not room:
        raise TooLarge(f"{what} is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        members = [_split(each, what, room - 1) for each in value.values()]
        data = dict(zip(plain(dict.fromkeys(value), what), (each for each, _ in members), strict=True))
        shapes = [shape for _, shape in members]
        keys = None if all(type(key) is str for key in value) else list(_split(list(value), what, room - 1))
        return data, ["dict", shapes, keys] if keys or any(shapes) else None
    if isinstance(value, (list, tuple, set, frozenset)):
        ordered = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else value
        members = [_split(each, what, room - 1) for each in ordered]
        kind = next(name for name, sequence in _SEQUENCES.items() if isinstance(value, sequence))
        shapes = [shape for _, shape in members]
        return [each for each, _ in members], [kind, shapes] if kind != "list" or any(shapes) else None
    raise NotJson(f"{what} holds a value of type {kind}, which cannot be saved. Delete it before the script ends.")


def _joined(data: Any, shape: Shape) -> Any:
    if shape is None:
        return data
    if isinstance(shape, str):
        return _SCALARS[shape](data)
    if shape[0] != "dict":
        return _SEQUENCES[shape[0]](map(_joined, data, shape[1]))
    keys = data if shape[2] is None else _joined(*shape[2])
    return dict(zip(keys, map(_joined, data.values(), shape[1]), strict=True))
