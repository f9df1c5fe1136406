"""The files that a source's rows name, for a dispatcher's `attach`. A row may name only what is beneath its folder."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from maestro_queues.attachable import LARGEST_FILE, MOST_FILES, AttachmentTooLarge, checked_name
from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.intake.reading import LINES, Entry
from maestro_queues.project.field_names import fold
from maestro_queues.project.folder import SETTINGS_FILE
from maestro_queues.queues.item import Upload

Uploader = Callable[[str, IO[bytes]], Upload]

_NO_FOLDER = (
    "it names a file to attach (`attach`), and an upload or a pipe has no folder to take that from. "
    "Give the source to the dispatcher or to `maestro-queues add`. To add it without the file, ignore the column."
)


class Attaching(NamedTuple):
    """How a file that is imported by hand gets the files that its queue's dispatchers would attach."""

    columns: tuple[str, ...]
    upload: Uploader


def check_columns(columns: Sequence[str], known: Sequence[str]) -> None:
    """A misspelt column must not send every item on without its file."""
    for column in columns:
        if fold(column) not in map(fold, known):
            raise Invalid(f"`attach` names '{column}', which is no field of its rows.{did_you_mean(column, known)}")


def fields_of(payload: dict[str, Any]) -> list[tuple[str, Any]]:
    """With those of a group's lines."""
    lines = payload[LINES] if isinstance(payload.get(LINES), list) else []
    return [field for each in (payload, *lines) if isinstance(each, dict) for field in each.items()]


def names_a_file(payload: dict[str, Any], columns: Sequence[str]) -> bool:
    return any(_cells(payload, columns))


def _cells(payload: dict[str, Any], columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    wanted = {fold(column): column for column in columns}
    for key, value in fields_of(payload):
        if fold(key) in wanted:
            for cell in value if isinstance(value, list) else [value]:
                if cell is not None and (text := str(cell).strip()):
                    yield wanted[fold(key)], text


def files_named(payload: dict[str, Any], columns: Sequence[str], folder: Path) -> dict[str, Path]:
    """By name. An empty cell names none. A refusal does not quote the cell, which may be sensitive."""
    found: dict[str, Path] = {}
    for column, text in _cells(payload, columns):
        try:
            name, path = _file(text, folder)
        except Invalid as error:
            raise Invalid(f"{column}: {error}") from error
        if found.setdefault(name, path) != path:
            raise Invalid(f"{column}: the item has another file of the same name.")
    if len(found) > MOST_FILES:
        raise Invalid(f"it names more than {MOST_FILES:,} files, which is the limit.")
    return found


def with_files(entry: Entry, columns: Sequence[str], folder: Path | None, upload: Uploader | None) -> Entry:
    """The entry with the files that it names, or rejected. Without `upload`, they are only looked for."""
    if isinstance(item := entry.item, str) or (first := next(_cells(item.specific_data, columns), None)) is None:
        return entry
    if folder is None:
        return entry._replace(item=f"{first[0]}: {_NO_FOLDER}")
    try:
        paths = files_named(item.specific_data, columns, folder)
        return entry._replace(item=replace(item, attachments=tuple(upload_all(paths, upload)))) if upload else entry
    except Invalid as error:
        return entry._replace(item=str(error))


def upload_all(files: dict[str, Path], upload: Uploader) -> list[Upload]:
    uploads = []
    for name, path in files.items():
        try:
            content = path.open("rb")
        except OSError as error:
            raise Invalid(f"a file that it names cannot be read: {error.strerror}.") from error
        with content:
            uploads.append(upload(name, content))
    return uploads


def _file(text: str, folder: Path) -> tuple[str, Path]:
    # Explorer's "Copy as path" adds the quotes.
    written = text.strip('"').replace("\\", "/")
    if written.startswith("//"):
        # Windows would connect to that machine merely to resolve the path.
        raise Invalid("the file is not beneath the source's own folder.")
    try:
        # macOS and Windows spell an accent in different ways.
        for spelling in (written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))):
            path = (folder / spelling).resolve()
            if not path.is_relative_to(folder):
                raise Invalid("the file is not beneath the source's own folder.")
            # A source may lie in the project's folder, beside its database and its secrets.
            if path.name == SETTINGS_FILE or any(part.startswith(".") for part in path.relative_to(folder).parts):
                raise Invalid(f"a hidden file or {SETTINGS_FILE} is never attached.")
            if path.is_file():
                if path.stat().st_size > LARGEST_FILE:
                    raise AttachmentTooLarge
                return checked_name(Path(written).name), path
    except (OSError, ValueError, RuntimeError) as error:
        raise Invalid("this is not a path that can be opened.") from error
    raise Invalid("there is no such file beneath the source's own folder.")
