"""A file's bytes as lines of text."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from maestro_queues.intake.problems import BadFile, quoted

_BLOCK = 1024 * 1024
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")


def encoding_of(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(_sample(path), user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


def _sample(path: Path) -> bytes:
    """The first letters beyond ASCII, or the byte-order mark.

    The whole file may be too large to load. And judged whole, UTF-8 with one stray byte would pass for
    Windows-1252 and be garbled, where it should be refused.
    """
    with path.open("rb") as file:
        while (block := file.read(_BLOCK)) and block.isascii():
            pass
        found = _BEYOND_ASCII.search(block)
        rest = (block[found.start() :] if found else b"") + file.read(_BLOCK)
    # End on two bytes of ASCII at an even length, so that no character of UTF-8 or UTF-16 is cut.
    end = next((end for end in range(4, len(rest), 2) if rest[end - 2 : end].isascii()), len(rest))
    return rest[:end] or b" "


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Every kind of line end, inside quotes too, comes out as a line feed."""
    try:
        with path.open("rb") as file, io.TextIOWrapper(file, encoding=encoding) as text:
            yield from chain([text.readline().lstrip("\ufeff")], text)
    except LookupError as error:
        raise BadFile(f"{quoted(encoding)} is not an encoding. Use a name such as utf-8 or windows-1252.") from error
    except UnicodeError as error:
        raise BadFile(
            f"it is not {encoding} text throughout. Save it again as UTF-8, or name its encoding with --encoding."
        ) from error
