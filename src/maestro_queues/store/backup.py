"""Copy a SQLite database, and its attachments, while it is in use."""

import os
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.store.connect import DatabaseUnavailable, parse_url
from maestro_queues.store.files import ContentMissing, Files, FilesUnavailable, FolderFiles


def back_up(database_url: str, target: Path) -> None:
    """Write one consistent moment of the database to a new file, which appears whole or not at all."""
    url = parse_url(database_url)
    if url.drivername != "sqlite":
        raise Invalid("This copies SQLite databases. Back up PostgreSQL with its own pg_dump.")
    if not Path(url.database or "").is_file():
        raise NotFound(f"There is no database at {url.database}.")
    if target.exists():
        raise Conflict(f"{target} already exists. Choose another name, or remove it first.")
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The copy is as private as the database.
        partial.touch(0o600)
        with closing(sqlite3.connect(url.database or "")) as source, closing(sqlite3.connect(partial)) as copy:
            # One step reads one snapshot; in several, each commit by a worker would restart the copy.
            source.backup(copy, pages=-1)
        shutil.copymode(url.database or "", partial)
        partial.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise DatabaseUnavailable(f"The backup {target} cannot be written: {error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def contents_named(backup: Path, project: str) -> dict[str, bool]:
    """The key of each content that a backup names, and whether this project's store must have it.

    The copy is read as it is: opening it as a database would migrate it.
    """
    with closing(sqlite3.connect(backup)) as copy:
        if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'attachments'").fetchone():
            return {}
        uploads = {place: False for (place,) in copy.execute("SELECT place FROM loose_files")}
        attached = copy.execute("SELECT place, max(project = ?) FROM attachments GROUP BY place", (project,))
        return uploads | {place: bool(is_own) for place, is_own in attached}


def back_up_attachments(files: Files, contents: Mapping[str, bool], target: Path) -> int:
    """Returns how many of those that the store must have were not there."""
    missing = 0
    try:
        target.mkdir(mode=0o700)
    except OSError as error:
        raise FilesUnavailable(f"{target} cannot be made: {error.strerror}.") from error
    copies = FolderFiles(target)
    for key, is_required in contents.items():
        try:
            with files.open(key) as content:
                copies.write(key, content)
        except ContentMissing:
            missing += is_required
    return missing
