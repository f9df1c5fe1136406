"""Copy a SQLite database while it is in use."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.store.connect import DatabaseUnavailable, parse_url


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


def back_up_attachments(folder: Path, target: Path) -> None:
    """After the database, so that every file which the copy names has been written."""
    try:
        target.mkdir(mode=0o700)
        for file in folder.glob("*/*"):
            # A sweep may delete a file meanwhile.
            with suppress(FileNotFoundError):
                if file.suffix != ".partial":
                    (target / file.parent.name).mkdir(exist_ok=True)
                    shutil.copy2(file, target / file.parent.name)
    except OSError as error:
        raise DatabaseUnavailable(f"The attachments cannot be copied to {target}: {error}") from error
