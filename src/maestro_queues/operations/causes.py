"""A failure's cause: its reason without the ids and numbers that differ from item to item."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from sqlalchemy import Row, case, or_, select

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Role
from maestro_queues.jsondata import dumps
from maestro_queues.operations.conditions import PAYLOAD_TEXT
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.read_only import items
from maestro_queues.store.transaction import Transaction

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
_AT_ONCE = 2000
_QUOTES = or_(items.c.failure_reason.contains("'"), items.c.failure_reason.contains('"'))
_FAILURES = select(
    *(items.c[name] for name in ("id", "reference", "failure_type", "failure_reason", "ended_at")),
    case((_QUOTES, PAYLOAD_TEXT), else_="").label("payload_text"),
).where(items.c.failure_type.is_not(None))
# A cause and its key are the same for every reader, so they are made from what the most limited one is shown.
_ANYONE = Principal(token_id=0, name="anyone", role=Role.VIEWER, queue_ids=frozenset())


def with_causes(tx: Transaction, ids: list[int]) -> Iterator[tuple[Row[Any], str]]:
    """Each of these items that has a failure, with its cause."""
    viewer = Viewer(tx, _ANYONE)
    for first in range(0, len(ids), _AT_ONCE):
        some = ids[first : first + _AT_ONCE]
        masks = viewer.masks(some)
        for row in tx.execute(_FAILURES.where(items.c.id.in_(some)).order_by(items.c.id.desc())).all():
            mask, payload = masks[row.id], row.payload_text
            if payload and mask.own.names:
                payload = dumps(mask.own.value(json.loads(payload)))
            yield row, cause_of(mask.text(row.failure_reason), mask.own.optional(row.reference), payload)


def cause_keys(tx: Transaction, ids: list[int]) -> dict[int, str]:
    return {row.id: cause_key(row.failure_type, cause) for row, cause in with_causes(tx, ids)}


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
