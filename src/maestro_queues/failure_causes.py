"""A failure's cause: its reason without the values, ids and numbers that differ from item to item."""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

_LONGEST = 300
_QUOTED = re.compile(r"""(?<!\w)(['"])(.{1,200}?)\1(?!\w)""")
_WORD = re.compile(r"\w+(?:(?:[-.,:/@+]|://)\w+)*")
_NUMBER = re.compile(r"\d[\d.,]*(?:ms|s|m|h|d|[KMG]B)?")
_TIME = re.compile(r"\d{1,4}[-/]\d\d?[-/]\d{1,4}(?:T.*)?|\d\d?:\d\d.*")
_URL = re.compile(r"\w+://[^/]*")
_DIGIT = re.compile(r"\d")
# A 401 and a 503 have different cures, so these numbers stay.
_STATUS_BEFORE = re.compile(r"(?:http|status|status code|answered)\W{0,3}$", re.IGNORECASE)
_STATUS = re.compile(r"[1-5]\d\d")
_SIGN = re.compile(r"(?<![\w>])-(?=<n>)")
_LIST = re.compile(r"(<\w+>)(?:,? \1)+")
# A value that begins within the part that is kept may end well beyond it.
_SEARCHED = 2000
# A shorter value, unquoted, is too likely to be a word of the reason itself.
_SHORTEST_VALUE = 3
_LETTER = re.compile(r"[^\W\d_]")


def stored_cause(failure_type: str, reason: str, reference: str | None, payload: Any) -> str:
    """What like failures share. Only a digest is stored, as the text may quote what is or will be sensitive."""
    return cause_key(failure_type, cause_of(reason, reference, payload))


def cause_of(reason: str, reference: str | None, payload: Any) -> str:
    """Text is left out only if the payload holds it as a value: a field's name tells causes apart."""
    line = " ".join(reason.strip().partition("\n")[0][:_SEARCHED].split())
    values = {value for text in _texts(payload) if (value := " ".join(text.split())) in line}
    names = {value: "<value>" for value in values if _is_name(value)}
    if reference and _is_name(reference) and reference in line:
        names[reference] = "<id>"
    names.pop(line, None)
    line = _QUOTED.sub(lambda found: "'<value>'" if found[2] in values else found[0], line)
    if names:
        longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        whole = rf"(?<![\w<])(?<!\w[-.@/])(?:{longest_first})(?![-.@/]?\w)"
        line = re.sub(whole, lambda found: names[found[0]], line)
    return _LIST.sub(r"\1", _SIGN.sub("", _WORD.sub(_general, line[:_LONGEST]))) or "(no reason given)"


@lru_cache(maxsize=1024)
def cause_key(failure_type: str, cause: str) -> str:
    """A short name for a group, to filter by."""
    return hashlib.sha256(f"{failure_type}:{cause}".encode()).hexdigest()[:10]


def _general(found: re.Match[str]) -> str:
    word = found[0]
    if word.isalpha():
        return word
    if server := _URL.match(word):
        return server[0] + "/…" * (server[0] != word)
    if "@" in word:
        return "<email>"
    if not _DIGIT.search(word):
        return word
    if _NUMBER.fullmatch(word):
        is_status = _STATUS.fullmatch(word) and _STATUS_BEFORE.search(
            found.string, max(0, found.start() - 16), found.start()
        )
        return word if is_status else "<n>"
    return "<time>" if _TIME.fullmatch(word) else "<id>"


def _is_name(value: str) -> bool:
    """Numbers, ids and addresses are left to `_general`, which treats them alike whether a payload has them or not."""
    if len(value) < _SHORTEST_VALUE or not _LETTER.search(value):
        return False
    return (word := _WORD.fullmatch(value)) is None or _general(word) == value


def _texts(payload: Any) -> Iterator[str]:
    pending = [payload]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
