"""Noticing fields that look like credentials. A payload is stored in the clear and shown to operators."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from maestro_queues.intake.problems import quoted
from maestro_queues.project.field_names import is_sensitive, sensitive_names

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-zñ]+")
_SECRET = re.compile(
    r"\b(\w*password|passwort|kennwort|passwd|passphrase|pwd|senha|contrase[nñ]a|\w*secret|segredo|\w*token|credentials?|cvv"
    r"|(api|access|private) ?key)\b"
)


@lru_cache(maxsize=4096)
def looks_secret(name: str) -> bool:
    return _SECRET.search(" ".join(_WORDS.findall(name)).lower()) is not None


def secret_warnings(payloads: Iterable[dict[str, Any]]) -> tuple[str, ...]:
    names = {name for payload in payloads for name in _names(payload)}
    return tuple(
        f"The field {quoted(name)} looks like a secret. Payloads are stored in the clear: "
        "keep the secret in a vault or the environment, and queue only its name."
        for name in sorted(filter(looks_secret, names))
    )


def masked(value: Any, sensitive: Iterable[str]) -> Any:
    """A copy to show, without the values of sensitive fields or of those that look secret."""
    if isinstance(value, list):
        return [masked(inner, sensitive) for inner in value]
    if not isinstance(value, dict):
        return value
    hidden = sensitive_names(sensitive)
    return {
        key: "•••" if is_sensitive(key, hidden) or looks_secret(key) else masked(inner, hidden)
        for key, inner in value.items()
    }


def _names(value: Any) -> Iterator[str]:
    if type(value) is dict:
        yield from value
    for inner in value.values() if type(value) is dict else value:
        if type(inner) is dict or type(inner) is list:
            yield from _names(inner)
