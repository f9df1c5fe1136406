"""A file's bytes as text."""

import io
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from maestro_queues.intake.problems import BadFile, quoted

_LONGEST_LINE = 20 * 1024 * 1024


def encoding_of(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    # One line, since the file may be too large to load. UTF-16's line feed has a second byte.
    with path.open("rb") as file:
        lines = iter(partial(file.readline, _LONGEST_LINE), b"")
        line = next((line for line in lines if not line.isascii()), b" ")
        # A line that was cut may end inside a character.
        line = line.rstrip(bytes(range(128, 256))) if len(line) == _LONGEST_LINE else line
    line += b"\0" * (len(line) % 2)
    return UnicodeDammit(line, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


def assumed_encoding(encoding: str, texts: Iterable[str]) -> str:
    """The bytes cannot say which code page they are in, but a person who sees a word can."""
    words = (word for text in texts if not text.isascii() for word in text.split(" ") if not word.isascii())
    example = f", in which a word reads {quoted(word)}" if (word := next(words, None)) else ""
    return (
        f"The file is not UTF-8, so it was read as {encoding.capitalize()}{example}. "
        "If that is wrong, name its encoding with --encoding (encoding in maestro.toml), such as windows-1250."
    )


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Every kind of line end, inside quotes too, comes out as a line feed."""
    for number, line in enumerate(read_pieces(path, encoding, _LONGEST_LINE), 1):
        if len(line) == _LONGEST_LINE:
            raise BadFile(f"line {number} is longer than 20 MB, the limit for one line.")
        yield line


def read_pieces(path: Path, encoding: str, size: int) -> Iterator[str]:
    """Lines, of which the long ones come in pieces of this size."""
    try:
        with path.open("rb") as file, io.TextIOWrapper(file, encoding=encoding) as text:
            yield text.readline(size).lstrip("\ufeff")
            yield from iter(partial(text.readline, size), "")
    except LookupError as error:
        raise BadFile(f"{quoted(encoding)} is not an encoding. Use a name such as utf-8 or windows-1252.") from error
    except UnicodeError as error:
        raise BadFile(
            f"it is not {encoding} text throughout. Save it again as UTF-8, or name its encoding with --encoding."
        ) from error


def tidy(text: str) -> str:
    """Without what the eye cannot see: surrounding space, and macOS's way of storing accents."""
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b"))
