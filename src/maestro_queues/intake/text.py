"""A file's bytes as text."""

import io
import unicodedata
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from maestro_queues.intake.problems import BadFile, quoted


def encoding_of(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    # One line, since the file may be too large to load. UTF-16's line feed has a second byte.
    with path.open("rb") as file:
        line = next((line for line in file if not line.isascii()), b" ")
    line += b"\0" * (len(line) % 2)
    return UnicodeDammit(line, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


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


def tidy(text: str) -> str:
    """Without what the eye cannot see: surrounding space, and macOS's way of storing accents."""
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b"))
