"""Comparing fields' names as people type them, and which of them a `sensitive` list covers."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The name without its letter case, accents, spaces, hyphens and underscores."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(c for c in letters if c not in "_-" and unicodedata.category(c) not in ("Mn", "Zs", "Cc", "Cf"))


def sensitive_names(names: Iterable[str]) -> frozenset[str]:
    """Names match at any depth, so `customer.tax_id` hides every `tax_id`."""
    return frozenset(fold(part) for name in names for part in (name, name.rpartition(".")[2]))


def is_sensitive(field: str, names: frozenset[str]) -> bool:
    """`field` is a name or a dotted path, and `names` come from `sensitive_names`."""
    return fold(field) in names or ("." in field and any(fold(part) in names for part in field.split(".")))


def sensitive_fields(value: Any, names: frozenset[str]) -> Iterator[dict[str, Any]]:
    """Each sensitive field at any depth, as an object of its own."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [{key: inner}] if is_sensitive(key, names) else sensitive_fields(inner, names)
    elif isinstance(value, list):
        for inner in value:
            yield from sensitive_fields(inner, names)
