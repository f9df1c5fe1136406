"""A failure's cause: its reason without the ids and numbers that differ from item to item."""

import hashlib
import re
from functools import lru_cache

from maestro_queues.jsondata import dumps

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


def cause_of(reason: str, reference: str | None, payload_text: str) -> str:
    """Quoted text is left out only if the payload holds it as a value: a field's name tells causes apart."""
    line = " ".join(reason.strip().partition("\n")[0][:_LONGEST].split())
    if reference and len(reference) > 2 and reference != line and not _DIGIT.search(reference) and reference in line:
        line = re.sub(rf"(?<!\w){re.escape(reference)}(?!\w)", "<id>", line)
    line = _QUOTED.sub(lambda found: "'<value>'" if f":{dumps(found[2])}" in payload_text else found[0], line)
    return _LIST.sub(r"\1", _SIGN.sub("", _WORD.sub(_general, line))) or "(no reason given)"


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
