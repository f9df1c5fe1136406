"""The difference between two JSON values, found without reading the parts that they share.

A value is never changed in place, so one that is the same object as before is unchanged. A `TrackedDict` is the one
exception, and keeps its own account. A patch keeps the order of keys, and tells 1 from 1.0 and from true.
"""

from typing import Any

from pydantic_core import to_json

Patch = list[Any]
"""Its kind, and then what that kind needs."""

_REPLACE, _APPEND, _MEMBERS, _KEYS = "=", "+", "[", "{"
# A short list is a record, such as a time and a value, whose members change one by one.
_SHORT = 4


class TrackedDict(dict[str, Any]):
    """For what grows by an entry in each round of a loop. Change it only with `put` and `remove`."""

    def __init__(self, entries: dict[str, Any] | None = None) -> None:
        super().__init__(entries or {})
        self.changed: dict[str, None] = {}

    @classmethod
    def inside(cls, holder: dict[str, Any], key: str) -> "TrackedDict":
        """The dict under this key, which is a plain one when it has just been restored."""
        if not isinstance(found := holder[key], cls):
            found = holder[key] = cls(found)
        return found

    def put(self, key: str, value: Any) -> None:
        self[key], self.changed[key] = value, None

    def remove(self, key: str) -> None:
        self.pop(key, None)
        self.changed[key] = None


def replacement(value: Any) -> Patch:
    return [_REPLACE, value]


def difference(old: Any, new: Any) -> Patch | None:
    """None if they are alike."""
    if isinstance(old, TrackedDict):
        return _own_account(old) if new is old else replacement(new)
    if old is new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return _by_key(old, new)
    if isinstance(old, list) and isinstance(new, list):
        return _by_position(old, new)
    return None if type(old) is type(new) and to_json(old) == to_json(new) else replacement(new)


def patched(value: Any, patch: Patch) -> Any:
    """It may change `value` in place."""
    kind, change, *order = patch
    if kind == _REPLACE:
        return change
    if kind == _APPEND:
        value += change
        return value
    if kind == _MEMBERS:
        return [old if each is None else patched(old, each) for old, each in zip(value, change, strict=True)]
    for key, each in change.items():
        if each is None:
            value.pop(key, None)
        else:
            value[key] = patched(value.get(key), each)
    return {key: value[key] for key in order[0]} if order else value


def _own_account(tracked: TrackedDict) -> Patch | None:
    changes = {key: replacement(tracked[key]) if key in tracked else None for key in tracked.changed}
    tracked.changed = {}
    return [_KEYS, changes] if changes else None


def _by_key(old: dict[str, Any], new: dict[str, Any]) -> Patch | None:
    changes: dict[str, Patch | None] = {key: None for key in old if key not in new}
    for key, value in new.items():
        if (patch := difference(old[key], value) if key in old else replacement(value)) is not None:
            changes[key] = patch
    kept = [key for key in old if key in new]
    if kept != list(new)[: len(kept)]:
        return [_KEYS, changes, list(new)]
    return [_KEYS, changes] if changes else None


def _by_position(old: list[Any], new: list[Any]) -> Patch | None:
    if len(old) == len(new) <= _SHORT:
        changes = [difference(*pair) for pair in zip(old, new, strict=True)]
        return [_MEMBERS, changes] if any(changes) else None
    if len(old) > len(new) or to_json(old) != to_json(new[: len(old)]):
        return replacement(new)
    return [_APPEND, new[len(old) :]] if len(new) > len(old) else None
