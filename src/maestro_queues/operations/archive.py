"""Records on disk before retention removes them from the database."""

import gzip
import io
import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from maestro_queues.errors import MaestroError
from maestro_queues.operations.export import json_line
from maestro_queues.queues.attachments import Attachment
from maestro_queues.store.files import ContentMissing, Files, FilesUnavailable, write_whole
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


def copy_attachments(root: Path, files: Files, attachments: Iterable[Attachment]) -> None:
    """Call it outside any transaction, since the store may be slow. A lost file does not hold up the others."""
    lost: dict[int, ContentMissing] = {}
    for each in attachments:
        try:
            if not has_attachment(root, each):
                with files.open(each.place) as content:
                    write_whole(root / _file_of(each), content)
        except ContentMissing as error:
            lost[each.item_id] = error
        except (OSError, FilesUnavailable) as error:
            raise CannotArchive(f"The archive in {root} cannot be written, so nothing was removed: {error}") from error
    if lost:
        raise CannotArchive(
            f"These items stay, since a file of theirs cannot be archived: {', '.join(map(str, lost))}. "
            f"{next(iter(lost.values()))} If it is gone for good, run `items erase` on the item."
        )


def has_attachment(root: Path, attachment: Attachment) -> bool:
    # Unlike Path.exists, this never raises. Writing then says what is wrong with the folder.
    return os.path.exists(root / _file_of(attachment))  # noqa: PTH110


def attachment_record(attachment: Attachment) -> dict[str, Any]:
    """Its part of the item's record."""
    described = {"name": attachment.file_name, "size": attachment.size, "sha256": attachment.sha256}
    return described | {"file": _file_of(attachment)}


def _file_of(attachment: Attachment) -> str:
    return f"attachments/{attachment.sha256}"
