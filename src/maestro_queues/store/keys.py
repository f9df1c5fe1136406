"""Identifiers made without asking the database."""

import os
import time


def new_key() -> str:
    """A version 7 UUID. Its leading time keeps an index on it compact, and sorts keys by age."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    head = f"{milliseconds:012x}7{rest * 4096 // 1_000_000:03x}"
    tail = f"{int.from_bytes(os.urandom(8)) >> 2 | 1 << 63:x}"
    return f"{head[:8]}-{head[8:12]}-{head[12:]}-{tail[:4]}-{tail[4:]}"
