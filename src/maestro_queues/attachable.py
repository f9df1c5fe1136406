"""What may be attached to an item: the rules for a file's name and size, the same on every side of a connection."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from maestro_queues.errors import Invalid

LARGEST_FILE = 100_000_000
LONGEST_NAME = 200
MOST_FILES = 1000
"""For one attempt of an item."""

Content = bytes | bytearray | memoryview | os.PathLike[str] | IO[bytes]

# A robot saves a file under its name. The last two ranges would make `fdp.exe` read as `exe.pdf`.
_NOT_IN_A_NAME = re.compile(r"[/\\:\x00-\x1f\x7f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class AttachmentTooLarge(Invalid):
    def __init__(self) -> None:
        super().__init__(f"The file is larger than {LARGEST_FILE // 10**6} MB, which is the limit for an attachment.")


def checked_name(name: str) -> str:
    if not name.strip(". ") or len(name) > LONGEST_NAME or _NOT_IN_A_NAME.search(name):
        raise Invalid(
            f"An attachment's name is 1 to {LONGEST_NAME} characters, such as invoice.pdf. "
            "It has no folder, colon or control character."
        )
    return name


@contextmanager
def opened(content: Content) -> Iterator[IO[bytes]]:
    """A file that the caller opened is left open."""
    if isinstance(content, bytes | bytearray | memoryview):
        yield io.BytesIO(content)
    elif isinstance(content, os.PathLike):
        with Path(content).open("rb") as file:
            yield file
    elif isinstance(content, io.TextIOBase) or not hasattr(content, "read"):
        # A string could be meant as either.
        raise Invalid("Attach bytes, a Path or a file opened with 'rb'. For a string, use Path(name) or text.encode().")
    else:
        yield content
