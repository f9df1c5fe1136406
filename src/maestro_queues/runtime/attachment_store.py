"""Attachments' contents: stored once for each queue, by their hash, and deleted when nothing names them."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TypeVar

from sqlalchemy import select

from maestro_queues.attachable import LARGEST_FILE, AttachmentTooLarge, checked_name
from maestro_queues.intake.read_only import dispatches
from maestro_queues.queues.attachments import (
    Attachment,
    attach,
    attachments_of,
    due_files,
    forget_file,
    is_named,
    note_upload,
    require_open_to_files,
)
from maestro_queues.queues.item import Item, Upload
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.pause import pause_queue
from maestro_queues.queues.queue import Queue, queue_by_id
from maestro_queues.sentences import Sentence
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.files import S3, Files, FilesUnavailable, files_at, s3_library
from maestro_queues.store.keys import new_key

_Result = TypeVar("_Result")

_OUTAGE_PAUSE_SECONDS = 0.2
_PIECE = 256 * 1024
_SWEPT_AT_ONCE = 20
_SWEEP_SECONDS = 0.1
_STORE_FAILED = "The store of attachments failed, which left item {id} in doubt. Mend it, and resume the queue."
_FEEDING = select(dispatches.c.id).where(dispatches.c.ended_at.is_(None))


class AttachmentStore:
    def __init__(self, database: Callable[[], Database], project: str, location: str) -> None:
        self._database, self._project, self._location = database, project, location

    @property
    def database(self) -> Database:
        """Opened on first use, as a workspace's is."""
        return self._database()

    def require_library(self) -> None:
        """So that a worker which lacks it says so at its start, and fails no item."""
        if self._location.startswith(S3):
            s3_library()

    @cached_property
    def files(self) -> Files:
        return files_at(self._location)

    def upload(self, queue: Queue, name: str, content: IO[bytes], *, in_step: bool = False) -> Upload:
        """Store a content that no item has yet. Call it outside any transaction. A step waits out an outage."""
        checked_name(name)
        digest = hashlib.sha256()
        with tempfile.TemporaryFile() as copy:
            while piece := content.read(_PIECE):
                if copy.tell() + len(piece) > LARGEST_FILE:
                    raise AttachmentTooLarge
                digest.update(piece)
                copy.write(piece)
            # Under the queue's key, so that two databases can share a store without deleting each other's files.
            place = f"{queue.key}/{digest.hexdigest()}"

            def note() -> Upload:
                upload = Upload(key=new_key(), name=name, size=copy.tell(), project=self._project, place=place)
                with self.database.write() as tx:
                    note_upload(tx, queue.id, upload)
                return upload

            upload = _through_outages(note) if in_step else note()
            copy.seek(0)
            self.files.write(place, copy, upload.key)
        return upload

    def sweep(self) -> int:
        """One bounded pass. Returns how many loose files it has dealt with."""
        with self.database.read() as tx:
            keys = due_files(tx, self._project, _FEEDING, _SWEPT_AT_ONCE)
        left = list(keys)
        while left:
            self._delete_some(self.files, left)
            if left:
                time.sleep(_SWEEP_SECONDS)
        return len(keys)

    def _delete_some(self, files: Files, keys: list[str]) -> None:
        """Takes them off the list. Not for long, since uploads and SQLite's other writers wait meanwhile."""
        with self.database.write() as tx:
            until = time.monotonic() + _SWEEP_SECONDS
            while keys:
                if (place := forget_file(tx, key := keys.pop())) is not None:
                    files.delete_partial(place, key)
                    if not is_named(tx, place):
                        files.delete(place)
                if time.monotonic() > until:
                    return

    def sweep_all(self) -> None:
        while self.sweep():
            pass


@dataclass(slots=True)
class StoredItemFiles:
    """A step's way to its item's files. Each change commits by itself, so it stays whatever becomes of the step."""

    store: AttachmentStore
    item: Item
    has_store_failed: bool = False

    def entries(self) -> list[tuple[str, int, str]]:
        return [(each.file_name, each.size, each.place) for each in _through_outages(self._attachments)]

    def open(self, place: str) -> IO[bytes]:
        with self._using_store():
            return self.store.files.open(place)

    def attach(self, name: str, content: IO[bytes]) -> None:
        with self._using_store():
            upload = self.store.upload(_through_outages(self._queue), name, content, in_step=True)
        # After a lost confirmation, the second try finds the same file attached, and changes nothing.
        _through_outages(lambda: self._attach(upload))

    def pause_if_store_failed(self) -> None:
        """For a step that is in doubt over its files. Every item that followed would be, too."""

        def pause() -> None:
            with self.store.database.write() as tx:
                pause_queue(tx, queue_by_id(tx, self.item.queue_id), Sentence(_STORE_FAILED, id=self.item.id))

        if self.has_store_failed:
            _through_outages(pause)

    @contextmanager
    def _using_store(self) -> Iterator[None]:
        try:
            yield
        except (FilesUnavailable, OSError):
            self.has_store_failed = True
            raise

    def _attachments(self) -> list[Attachment]:
        with self.store.database.read() as tx:
            return attachments_of(tx, [self.item.first_attempt])

    def _queue(self) -> Queue:
        with self.store.database.read() as tx:
            # Also before the upload, whose content would otherwise be kept for a day.
            require_open_to_files(get_item(tx, self.item.id))
            return queue_by_id(tx, self.item.queue_id)

    def _attach(self, upload: Upload) -> None:
        with self.store.database.write() as tx:
            attach(tx, get_item(tx, self.item.id, lock=True), upload, may_replace=True)


def _through_outages(transaction: Callable[[], _Result]) -> _Result:
    """The worker waits for the database anyway, and a step that raised instead would be in doubt."""
    while True:
        try:
            return transaction()
        except DatabaseUnavailable:
            time.sleep(_OUTAGE_PAUSE_SECONDS)
