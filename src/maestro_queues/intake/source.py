"""The built-in `fetch_source`: read the files that a dispatcher's `source` names, and give them to its dispatch.

Reading stores only the files that rows name, and may happen twice. Taking what was read is part of the
instance's checkpoint.
"""

import hashlib
import socket
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from maestro_queues.errors import Invalid, MaestroError, NotFound
from maestro_queues.intake.dispatch_files import add_file, files_of, keep_rows, same_rows
from maestro_queues.intake.dispatches import record_dispatch
from maestro_queues.intake.files import naming, open_file
from maestro_queues.intake.moving import Move, digest_of, why_left
from maestro_queues.intake.named_files import Uploader, check_columns, fields_of, files_named, upload_all
from maestro_queues.intake.reading import Entry, ImportContext, intake_settings
from maestro_queues.intake.report import RefusedFile, Rejection, Report, check_rejected
from maestro_queues.intake.source_item import as_source_item, with_origin
from maestro_queues.intake.source_paths import Version, is_pattern, source_names, version_of, wait_until_still
from maestro_queues.intake.written import Layout, RowCopier, WrittenRow
from maestro_queues.jsondata import NotJson, TooLarge, bounded, checked_text, storable_text
from maestro_queues.project.folder import Project
from maestro_queues.queues.attachments import keep_for_rows
from maestro_queues.queues.item import Upload
from maestro_queues.queues.queue import Queue
from maestro_queues.sentences import public
from maestro_queues.store.transaction import Transaction


@dataclass(kw_only=True)
class ReadFile:
    path: Path
    version: Version | None
    name: str
    label: str | None
    """Its name in reports, when the source is a glob."""
    layout: Layout | None = None
    rows: list[WrittenRow] = field(default_factory=list)
    rows_digest: str | None = None
    good: list[tuple[Entry, dict[str, Any]]] = field(default_factory=list)
    """Each with its source item."""
    bad: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    refusal: MaestroError | None = None
    move: Move | None = None
    uploads: dict[int, list[Upload]] = field(default_factory=dict)
    """The files that each row names."""

    @property
    def report(self) -> Report:
        return Report(
            read=len(self.bad),
            rejected=tuple(Rejection(row=row, reason=public(why), file=self.label) for row, why in self.bad.items()),
            warnings=tuple(f"{self.label}: {warning}" if self.label else warning for warning in self.warnings),
            refused=(RefusedFile(file=self.name, reason=public(self.refusal)),) if self.refusal else (),
        )


@dataclass(frozen=True, kw_only=True)
class Source:
    files: list[ReadFile]
    warnings: list[str]

    @property
    def items(self) -> list[dict[str, Any]]:
        """Source items, as plain JSON. Each remembers its row."""
        return [
            with_origin(item, entry.row, file.label, entry.more) for file in self.files for entry, item in file.good
        ]

    @property
    def report(self) -> Report:
        """Of the rows that end here. The others are counted when they are added."""
        return Report.total([Report(warnings=tuple(self.warnings)), *(file.report for file in self.files)])

    @property
    def error(self) -> MaestroError | None:
        """The step fails if the one file that the source names is refused. Of a glob's files, each stands alone."""
        return next((file.refusal for file in self.files if file.label is None), None)


def check_source(project: Project, dispatcher: str) -> None:
    """Raise if a file or a folder is missing that must be there."""
    source_names(project, dispatcher)


def read_source(
    project: Project,
    dispatcher: str,
    queue: Queue | None,
    *,
    now: datetime | None = None,
    live: bool = False,
    cancelled: Callable[[], bool] = lambda: False,
    upload: Uploader | None = None,
) -> Source:
    """Only a `live` reading waits for files to hold still, and lets them be moved afterwards.

    Without `upload`, the files that rows name are only looked for.
    """
    section, names = project.dispatcher(dispatcher), source_names(project, dispatcher)
    settings = intake_settings(project, queue.name if queue else section.queue or "", dispatcher)
    context = ImportContext.for_queue(queue, settings, project.zone, now)
    # The diagram may add these rows to any queue, so no message may quote a field that one of them hides.
    elsewhere = (name for each in project.settings.queues.values() for name in each.sensitive)
    context = replace(context, sensitive=(*context.sensitive, *elsewhere))
    source = Source(files=[], warnings=[] if names else [f"No file matches '{section.source}'."])
    paths, labelled = {project.root / name: name for name in names}, is_pattern(project, str(section.source))
    still = wait_until_still(paths, section.settle, cancelled) if live else {path: version_of(path) for path in paths}
    for path, given in paths.items():
        name = storable_text(Path(given).as_posix())
        file = ReadFile(path=path, version=still.get(path), name=name, label=name if labelled else None)
        if path in still:
            try:
                with naming(name):
                    if live and (section.move_to or section.quarantine):
                        file.move = Move(
                            path=given,
                            digest=digest_of(path) or "",
                            machine=socket.gethostname(),
                            move_to=section.move_to,
                            quarantine=section.quarantine,
                        )
                    _read(file, context, source.files, beside_others=len(paths) > 1)
                    if section.attach:
                        _attach(file, section.attach, upload)
            except (Invalid, NotFound) as error:
                file = ReadFile(path=path, version=file.version, name=name, label=file.label, move=file.move)
                file.refusal = error.with_traceback(None)
        if path in still and version_of(path) == file.version:
            source.files.append(file)
        elif path.exists():
            source.warnings.append(f"{name} is still being written, and is left for the next run.")
    return source


def take_source(tx: Transaction, dispatch_id: int, source: Source) -> Source:
    """Record what was read, and return the part of it that no other dispatch has taken."""
    labels = {file.label for file in files_of(tx, dispatch_id)}
    taken = Source(files=[], warnings=list(source.warnings))
    for file in source.files:
        if (file.label or "") in labels:
            # The diagram reads its source in a loop.
            again = next(label for number in count(2) if (label := f"{file.name} ({number})") not in labels)
            file = replace(file, name=again, label=again)
        if file.move is not None and (why := why_left(tx, file.move)):
            file = ReadFile(path=file.path, version=None, name=file.name, label=file.label, refusal=Invalid(why))
        try:
            with tx.savepoint():
                _take(tx, dispatch_id, file)
            taken.files.append(file)
        except _TakenElsewhere:
            taken.warnings.append(f"{file.name} was taken by another dispatch, or has changed since it was read.")
    record_dispatch(tx, dispatch_id, taken.report)
    return taken


class _TakenElsewhere(Exception):
    pass


def _take(tx: Transaction, dispatch_id: int, file: ReadFile) -> None:
    rows_id = same_rows(tx, file.rows_digest) if file.rows_digest else None
    columns = {"rows_id": rows_id, "rows_digest": file.rows_digest, "offered": len(file.good)}
    move = file.move.columns(refused=file.refusal is not None) if file.move else {}
    refusal = file.refusal and public(file.refusal)
    file_id = add_file(tx, dispatch_id, file.label, file.name, file.layout, refusal=refusal, **columns, **move)
    # In this order: another dispatch's claim ends only after its file has gone.
    if file_id is None or (file.move and version_of(file.path) != file.version):
        raise _TakenElsewhere
    if rows_id is None:
        keep_rows(tx, file_id, file.rows)
    keep_for_rows(tx, dispatch_id, file.label or "", file.uploads)


def _read(file: ReadFile, context: ImportContext, earlier: list[ReadFile], *, beside_others: bool) -> None:
    opened = open_file(file.path, file.name, context)
    file.layout, file.warnings = Layout.of(opened, context.settings.encoding), list(opened.warnings)
    for entry in opened.entries():
        try:
            if isinstance(entry.item, str):
                file.bad |= dict.fromkeys(entry.rows, entry.item)
            else:
                file.good.append((entry, _storable(as_source_item(entry.item))))
        except (NotJson, TooLarge) as error:
            file.bad |= dict.fromkeys(entry.rows, str(error))
        check_rejected(len(file.bad))
    # The rejects of all the files share one, so their numbers must share a notation.
    first = next((each.layout for each in earlier if each.layout and each.layout.header), file.layout)
    mark = ("," if first.delimiter == ";" else ".") if beside_others else None
    file.rows = list(RowCopier(opened, mark).rest(entry for entry, _ in file.good))
    file.rows_digest = hashlib.sha256(ascii((file.name, file.layout, file.rows)).encode()).hexdigest()


def _attach(file: ReadFile, columns: tuple[str, ...], upload: Uploader | None) -> None:
    """A row whose file cannot be attached is rejected."""
    rows, file.good, folder = file.good, [], file.path.parent.resolve()
    if rows:
        named = {key for _, item in rows for key, _ in fields_of(item["specific_data"])}
        check_columns(columns, [*named, *filter(None, (file.layout and file.layout.keys) or ())])
    for entry, item in rows:
        try:
            paths = files_named(item["specific_data"], columns, folder)
            if paths and upload is not None:
                uploads = file.uploads[entry.row] = upload_all(paths, upload)
                if file.move is not None and file.move.move_to:
                    for path, each in zip(paths.values(), uploads, strict=True):
                        file.move.take_along(entry.row, path.relative_to(folder), each.place.rpartition("/")[2])
            file.good.append((entry, item))
        except Invalid as error:
            file.bad |= dict.fromkeys(entry.rows, str(error))
    check_rejected(len(file.bad))


def _storable(item: dict[str, Any]) -> dict[str, Any]:
    """The items become part of the instance's state, so one that cannot be stored must stop here."""
    checked_text(item["reference"] or "", "the reference")
    return item | {"specific_data": bounded(item["specific_data"], "the payload")}
