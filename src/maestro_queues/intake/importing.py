"""Importing one file into a queue: the path that `add`, the API and the console's upload share."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from itertools import islice
from pathlib import Path
from typing import IO

from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.accounts import rejects_of
from maestro_queues.intake.batch import Preview, check_all_or_nothing, store
from maestro_queues.intake.cursor import advance_cursor, find_cursor, finish_cursor, open_cursor, pass_over
from maestro_queues.intake.dispatch_files import add_file, keep_rows, with_source
from maestro_queues.intake.dispatches import (
    answered_already,
    close_dispatch,
    get_dispatch,
    open_dispatch,
    record_dispatch,
)
from maestro_queues.intake.files import SourceFile, naming, on_disk, open_file
from maestro_queues.intake.named_files import Attaching, check_columns, with_files
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.rejects import check_rejects_path, write_rejects
from maestro_queues.intake.report import Report, check_rejected
from maestro_queues.intake.secrets import masked
from maestro_queues.intake.table import Table
from maestro_queues.intake.written import Layout, RowCopier
from maestro_queues.jsondata import storable_text
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.add import check_item
from maestro_queues.queues.attachments import keep_for_rows
from maestro_queues.queues.item import NewItem, Upload
from maestro_queues.queues.queue import Queue
from maestro_queues.sentences import public
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor

BATCH_ROWS = 5_000
"""Small enough that workers sharing a SQLite file never wait long for its write lock."""
_BATCH_BYTES = 8 * 1024 * 1024
_SAMPLE = 10

Progress = Callable[[int, int], None]
"""Called with the rows done, and the rows in all."""


@dataclass(frozen=True, kw_only=True)
class Imported:
    report: Report
    dispatch_id: int | None
    """None after a dry run."""
    sample: tuple[tuple[int, NewItem], ...]
    """The first valid rows with their items, to show how the file was understood. Secrets are masked."""


def import_file(
    database: Database,
    queue: Queue,
    source: Path | IO[bytes],
    *,
    name: str | None = None,
    settings: IntakeSettings | None = None,
    zone: tzinfo = UTC,
    all_or_nothing: bool = False,
    dry_run: bool = False,
    rejects: Path | None = None,
    progress: Progress | None = None,
    actor: Actor | None = None,
    trigger: str = "add",
    request_key: str | None = None,
    announce: Callable[[Imported], None] | None = None,
    attaching: Attaching | None = None,
) -> Imported:
    """Whatever refuses the file as a whole is raised before anything is stored.

    Until `announce` has returned, another import of the same file resumes this one. After that, one with the same
    `request_key` adds nothing, and is given this one's report.
    """
    name = name or (str(source) if isinstance(source, Path) else "standard input")
    with database.read() as tx:
        context = ImportContext.for_queue(queue, settings or IntakeSettings(), zone, tx.now)
    with naming(name), on_disk(source) as path:
        if rejects is not None:
            check_rejects_path(rejects, [path])
        run = _Import(database, queue, path, name, context, all_or_nothing, progress)
        if attaching is not None:
            run.attach(attaching, path.parent.resolve() if path == source else None)
        dispatch_id = None
        if dry_run:
            run.preview()
        else:
            dispatch_id = run.store(actor, trigger, request_key)
        report = Report.total([Report(warnings=tuple(run.file.warnings)), *run.reports])
        if rejects is not None:
            rows = RowCopier(run.file).rest() if report.rejected else iter(())
            write_rejects(rejects, [rejects_of(None, run.layout, rows, report, whole=all_or_nothing)])
    imported = Imported(report=report, dispatch_id=dispatch_id, sample=tuple(run.sample))
    if announce is not None:
        announce(imported)
    run.finish(actor)
    return imported


class _Import:
    def __init__(
        self,
        database: Database,
        queue: Queue,
        path: Path,
        name: str,
        context: ImportContext,
        all_or_nothing: bool,
        progress: Progress | None,
    ) -> None:
        self._database, self._queue, self._path, self._name = database, queue, path, name
        self._all_or_nothing, self._progress = all_or_nothing, progress
        self._version = _version(path)
        with path.open("rb") as file:
            self._fingerprint = f"{queue.id}/{hashlib.file_digest(file, 'sha256').hexdigest()}"
        self.file: SourceFile = open_file(path, name, context)
        if isinstance(self.file, Table):
            self.file.check_columns(needs_reference=queue.policy.unique_reference != "off")
            self._fingerprint += f"/{self.file.grid.sheet}"
        if context.settings.group_by:
            self._fingerprint += f"/by {context.settings.group_by}"
        if all_or_nothing:
            check_all_or_nothing(self.file.count)
            self._fingerprint += "/all-or-nothing"
        self.layout = Layout.of(self.file, context.settings.encoding)
        self._cursor: int | None = None
        self._attaching: Attaching | None = None
        self._folder: Path | None = None
        self.reports: list[Report] = []
        self.sample: list[tuple[int, NewItem]] = []

    def attach(self, attaching: Attaching, folder: Path | None) -> None:
        """The queue may also have sources that name no files, so one that lacks the field is not refused."""
        self._attaching, self._folder = attaching, folder
        if fields := [*filter(None, self.layout.keys or ())]:
            try:
                check_columns(attaching.columns, fields)
            except Invalid as error:
                self.file.warnings.append(f"A dispatcher of this queue attaches files, but {error}")

    def store(self, actor: Actor | None, trigger: str, request_key: str | None) -> int:
        write, queue, name = self._database.write, self._queue, storable_text(self._name, 1000)
        key = request_key and f"{request_key}/{self._fingerprint}"
        with write(actor) as tx:
            if key and (first := answered_already(tx, key)):
                self.reports.append(get_dispatch(tx, first).report)
                return first
            cursor = self._cursor = open_cursor(tx, self._fingerprint)
            dispatch = open_dispatch(
                tx, dispatcher=None, queue_id=queue.id, source=name, trigger=trigger, cursor_id=cursor, request_key=key
            )
            record_dispatch(tx, dispatch, Report(warnings=tuple(self.file.warnings)))
            rows_id = add_file(tx, dispatch, None, name, self.layout)
        assert rows_id is not None
        try:
            copier = RowCopier(self.file)
            for batch in self._batches():
                rows = copier.up_to(batch)
                batch = [with_source(entry, dispatch, name) for entry in self._with_files(batch, uploading=True)]
                with write(actor) as tx:
                    earlier, fresh = pass_over(tx, cursor, batch, lock=True)
                    report = earlier + store(tx, queue, fresh, all_or_nothing=self._all_or_nothing)
                    if self._all_or_nothing and report.rejected:
                        # Nothing went in, so these verdicts must not bind the next run.
                        finish_cursor(tx, cursor, but=dispatch)
                    elif fresh:
                        advance_cursor(tx, cursor, fresh[-1].row)
                    record_dispatch(tx, dispatch, report)
                    keep_rows(tx, rows_id, rows)
                    if self._attaching is not None:
                        keep_for_rows(tx, dispatch, "", _uploads_of(batch))
                self.reports.append(report)
            rest = copier.rest()
            while rows := list(islice(rest, BATCH_ROWS)):
                with write(actor) as tx:
                    keep_rows(tx, rows_id, rows)
        except BaseException as error:
            # The database may be what failed. The run that resumes this one closes the record in any case.
            with suppress(MaestroError), write(actor) as tx:
                close_dispatch(tx, dispatch, public(error if isinstance(error, MaestroError) else "Interrupted."))
            raise
        with write(actor) as tx:
            close_dispatch(tx, dispatch)
        return dispatch

    def finish(self, actor: Actor | None) -> None:
        if self._cursor is not None:
            with self._database.write(actor) as tx:
                finish_cursor(tx, self._cursor)

    def preview(self) -> None:
        preview = Preview(self._queue)
        with self._database.read() as tx:
            cursor = find_cursor(tx, self._fingerprint)
        for batch in self._batches():
            batch = self._with_files(batch, uploading=False)
            with self._database.read() as tx:
                earlier, fresh = pass_over(tx, cursor, batch, lock=False)
                self.reports.append(earlier + preview.of(tx, fresh, all_or_nothing=self._all_or_nothing))

    def _with_files(self, batch: Sequence[Entry], *, uploading: bool) -> Sequence[Entry]:
        if self._attaching is None:
            return batch
        columns, upload = self._attaching
        return [with_files(entry, columns, self._folder, upload if uploading else None) for entry in batch]

    def _batches(self) -> Iterator[Sequence[Entry]]:
        total, done, entries = self.file.count, 0, self.file.entries()
        size = max(1, min(BATCH_ROWS, _BATCH_BYTES * total // max(1, self.file.size)))
        while True:
            if self._progress is not None:
                self._progress(done, total)
            batch = list(islice(entries, total if self._all_or_nothing else size))
            if not batch:
                return
            if _version(self._path) != self._version:
                raise BadFile(f"it changed while it was being read, after {done:,} rows. Wait until it is complete.")
            check_rejected(sum(len(report.rejected) for report in self.reports))
            self._take_sample(batch)
            yield batch
            done += sum(len(entry.rows) for entry in batch)

    def _take_sample(self, batch: Sequence[Entry]) -> None:
        for entry in batch[: 10 * _SAMPLE]:
            row, item = entry.row, entry.item
            if len(self.sample) < _SAMPLE and not isinstance(item, str):
                with suppress(Invalid):
                    shown = masked(check_item(self._queue, item).specific_data, self._queue.policy.sensitive)
                    self.sample.append((row, replace(item, specific_data=shown)))


def _uploads_of(batch: Sequence[Entry]) -> dict[int, Sequence[Upload]]:
    return {row: item.attachments for row, item, *_ in batch if not isinstance(item, str) and item.attachments}


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
