"""A file's bytes as lines of text."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from maestro_queues.intake.problems import BadFile, quoted

_BLOCK = 64 * 1024
_SAMPLE = 1024 * 1024


def encoding_of(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(_sample(path), user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


def _sample(path: Path) -> bytes:
    """The first block, and those with more than ASCII: a file may be too large to load, and its first accent late."""
    sample = b""
    with path.open("rb") as file:
        while len(sample) < _SAMPLE and (block := file.read(_BLOCK)):
            # End on ASCII, two bytes at a time, so that no character of UTF-8 or UTF-16 is cut.
            while not block[-2:].isascii() and len(block) < 4 * _BLOCK and (more := file.read(2)):
                block += more
            if not (sample and block.isascii()):
                sample += block
    return sample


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
