"""Telling whether two items are the same work, and where they differ, without keeping either one's data.

A fingerprint outlasts retention. So each field leaves only 16 bits, which is enough to name the field that changed and
too few to recover a value from. The digest of the whole item is what decides.

Fingerprints are stored, so a change here would make every stored item differ from its own row.
"""

import json
import re
from hashlib import blake2b
from typing import Any
from zlib import crc32

from maestro_queues.jsondata import dumps
from maestro_queues.queues.item import NewItem, Priority

_CENTS = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]?0")
_CONTROL = "\t"
"""Sets a control field's name apart from a payload's field of that name."""
_MOST_COLUMNS = 50


def fingerprint(item: NewItem) -> str:
    fields = _canonical(item.specific_data)
    nested = {name: value for name, value in fields.items() if not isinstance(value, str)}
    for name, value in nested.items():
        fields[name] = dumps(value)
    if item.priority is not Priority.NORMAL:
        fields[_CONTROL + "priority"] = item.priority.value
    for name, moment in (("deadline", item.deadline), ("postpone", item.postpone_until)):
        if moment is not None:
            fields[_CONTROL + name] = str(int(moment.timestamp()))
    whole = blake2b(ascii(sorted(fields.items())).encode(), digest_size=10).hexdigest()
    # Of a group's lines, the column that changed says more than the list's name does.
    for name, value in nested.items():
        if columns := _columns(value):
            del fields[name]
            fields |= {f"{name}.{key}": dumps([line.get(key) for line in value]) for key in columns}
    return whole + dumps({name: crc32(text.encode(errors="replace")) & 0xFFFF for name, text in fields.items()})


def differences(first: str, second: str) -> list[str]:
    """The names of the fields that differ. Empty only if the items are the same."""
    if first[:20] == second[:20]:
        return []
    one, other = json.loads(first[20:]), json.loads(second[20:])
    return [name.removeprefix(_CONTROL) for name in one | other if one.get(name) != other.get(name)] or [
        "specific_data"
    ]


def _columns(value: Any) -> list[str]:
    """The fields of a list of objects, if they are few enough to be a table's."""
    if not isinstance(value, list) or not all(isinstance(line, dict) for line in value):
        return []
    names = sorted({name for line in value for name in line})
    return names if len(names) <= _MOST_COLUMNS else []


def _canonical(value: Any) -> Any:
    """The same text for a workbook's 10.5 and for the "10.50" of the CSV saved from it. Empty for a blank."""
    if isinstance(value, str):
        if value[-1:] == "0" and _CENTS.fullmatch(value):
            return value.rstrip("0").rstrip(".")
        return value.lower() if value in ("TRUE", "FALSE", "True", "False") else value
    if isinstance(value, dict):
        return {name: inner for name in sorted(value) if (inner := _canonical(value[name])) != ""}
    if isinstance(value, list):
        return [_canonical(inner) for inner in value]
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else repr(value).removesuffix(".0")
