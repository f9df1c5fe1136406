"""Records on disk before retention removes them from the database."""

import gzip
import io
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from maestro_queues.errors import MaestroError
from maestro_queues.operations.export import json_line
from maestro_queues.queues.attachments import Attachment
from maestro_queues.store.files import Files, FilesUnavailable, write_whole
from maestro_queues.store.keys import new_key


class CannotArchive(MaestroError):
    """Nothing is removed until the archive can be written."""


def write_archive(root: Path, kind: str, now: datetime, records: Iterable[dict[str, Any]]) -> Path:
    """A new file, whole or absent, and on the disk itself when this returns. Only its owner can read it."""
    folder = root / f"{now:%Y-%m-%d}"
    path = folder / f"{kind}-{new_key()}.jsonl.gz"
    content = gzip.compress("".join(f"{json_line(record)}\n" for record in records).encode(), compresslevel=3)
    try:
        write_whole(path, io.BytesIO(content))
    except OSError as error:
        raise CannotArchive(f"The archive in {root} cannot be written, so nothing was removed: {error}") from error
    return path


def archive_attachment(root: Path, files: Files, attachment: Attachment) -> dict[str, Any]:
    """Copy its content, and return its part of the item's record."""
    file = f"attachments/{attachment.sha256}"
    try:
        if not (root / file).exists():
            with files.open(attachment.place) as content:
                write_whole(root / file, content)
    except (OSError, FilesUnavailable) as error:
        raise CannotArchive(f"The archive in {root} cannot be written, so nothing was removed: {error}") from error
    return {"name": attachment.file_name, "size": attachment.size, "sha256": attachment.sha256, "file": file}
