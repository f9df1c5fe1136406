"""What the rounds of a multi-instance loop are known by, in an item's record and in idempotency keys."""

import hashlib
import json
from collections import Counter
from typing import Any, NamedTuple

RoundAliases = dict[str, dict[str, dict[str, str]]]
"""By loop and by its occurrence: the key that an element takes in place of its own, on a person's word."""

KEY_PATTERN = r"(?:[0-9a-f]{24}-)?\d+"


class LoopPass(NamedTuple):
    """A loop that has just begun. None of its rounds' requests has been served yet."""

    element: str
    occurrence: str
    own_keys: list[str]
    keys: list[str]
    """With the aliases applied."""
    outer_keys: list[str]
    """Of the rounds that the loop is in, outermost first."""


def keys_by_value(items: list[Any]) -> list[str]:
    """A digest of each element, and how many equal ones came before it. The list may differ in the next attempt."""
    seen: Counter[str] = Counter()
    keys = []
    for item in items:
        digest = value_digest(item)
        keys.append(f"{digest}-{seen[digest]}")
        seen[digest] += 1
    return keys


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(_canonical(value), sort_keys=True).encode()).hexdigest()[:24]


def digest_of(key: str) -> str:
    """The same for equal elements, and for all rounds that have only a number."""
    return key.rpartition("-")[0]


def with_aliases(own_keys: list[str], aliases: dict[str, str]) -> list[str]:
    """If two rounds would share a key, this is not the list that the aliases were given for."""
    keys = [aliases.get(key, key) for key in own_keys]
    return keys if len(set(keys)) == len(keys) else own_keys


def _canonical(value: Any) -> Any:
    """100.0 from one reading of a ledger is the same element as 100 from the next."""
    if isinstance(value, dict):
        return {key: _canonical(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_canonical(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
