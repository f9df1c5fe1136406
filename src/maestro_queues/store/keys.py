"""Identifiers made without asking the database."""

import os
import time

SHORT_KEY = 18
"""This much of a key is its time, which tells it from others and is found through their index."""
_LOWEST, _HIGHEST = "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"


def new_key() -> str:
    """A version 7 UUID. Its leading time keeps an index on it compact, and sorts keys by age."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    head = f"{milliseconds:012x}7{rest * 4096 // 1_000_000:03x}"
    tail = f"{int.from_bytes(os.urandom(8)) >> 2 | 1 << 63:x}"
    return f"{head[:8]}-{head[8:12]}-{head[12:]}-{tail[:4]}-{tail[4:]}"


def keys_beginning(prefix: str) -> tuple[str, str]:
    """The first and the last that there could be. Both are whole keys, since a collation may pass over hyphens."""
    return prefix + _LOWEST[len(prefix) :], prefix + _HIGHEST[len(prefix) :]
