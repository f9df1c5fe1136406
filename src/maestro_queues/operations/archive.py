"""Records on disk before retention removes them from the database."""

import gzip
import os
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from maestro_queues.errors import MaestroError
from maestro_queues.operations.export import json_line
from maestro_queues.store.keys import new_key


class CannotArchive(MaestroError):
    """Nothing is removed until the archive can be written."""


def write_archive(root: Path, kind: str, now: datetime, records: Iterable[dict[str, Any]]) -> Path:
    """A new file, whole or absent, and on the disk itself when this returns. Only its owner can read it."""
    folder = root / f"{now:%Y-%m-%d}"
    path = folder / f"{kind}-{new_key()}.jsonl.gz"
    content = gzip.compress("".join(f"{json_line(record)}\n" for record in records).encode(), compresslevel=3)
    try:
        new_folders = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=folder, suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as out:
                out.write(content)
                out.flush()
                os.fsync(out.fileno())
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)
        for changed in (folder, *(each.parent for each in new_folders)):
            _flush_folder(changed)
    except OSError as error:
        raise CannotArchive(f"The archive in {root} cannot be written, so nothing was removed: {error}") from error
    return path


def _flush_folder(folder: Path) -> None:
    # A file's name is stored in its folder. Windows cannot open one, and its file system journals names itself.
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
