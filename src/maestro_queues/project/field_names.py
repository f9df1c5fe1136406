"""Comparing fields' names as people type them, and which of them a `sensitive` list covers."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache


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
