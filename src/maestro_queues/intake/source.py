"""The built-in `fetch_source`: the file, or the files, that a dispatcher's `source` names."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from maestro_queues.intake.files import SourceFile, naming, open_file
from maestro_queues.intake.reading import ImportContext, intake_settings
from maestro_queues.intake.rejects import check_rejects_path, write_rejects
from maestro_queues.intake.report import Rejection, Report
from maestro_queues.intake.source_item import as_source_item, with_origin
from maestro_queues.jsondata import NotJson, TooLarge, bounded, checked_text, storable_text
from maestro_queues.project.folder import SETTINGS_FILE, BadProject, Project
from maestro_queues.queues.queue import Queue
from maestro_queues.sentences import public


@dataclass(frozen=True, kw_only=True)
class Source:
    items: list[dict[str, Any]]
    """Source items, as plain JSON. Each remembers its row."""
    rejected: list[Rejection]
    warnings: list[str]

    @property
    def report(self) -> Report:
        """Of the rows that end here. The others are counted when they are added."""
        return Report(read=len(self.rejected), rejected=tuple(self.rejected), warnings=tuple(self.warnings))


def check_source(project: Project, dispatcher: str) -> None:
    """Raise if the dispatcher's file is missing. A glob may match nothing, as long as its folder exists."""
    _paths(project, dispatcher)


def read_source(project: Project, dispatcher: str, queue: Queue | None) -> Source:
    source = Source(items=[], rejected=[], warnings=[])
    paths = _paths(project, dispatcher)
    if not paths:
        source.warnings.append(f"No file matches '{project.dispatcher(dispatcher).source}'.")
    for name, label, file in _open(project, dispatcher, queue, paths):
        source.warnings.extend(f"{label}: {warning}" if label else warning for warning in file.warnings)
        with naming(name):
            for row, item, _, more, _ in file.entries():
                try:
                    if not isinstance(item, str):
                        source.items.append(with_origin(_storable(as_source_item(item)), row, label, more))
                        continue
                except (NotJson, TooLarge) as error:
                    item = str(error)
                source.rejected.append(Rejection(row=row, reason=public(item), file=label))
    return source


def check_source_rejects(project: Project, dispatcher: str, path: Path) -> None:
    """Raise, before the dispatcher starts, if its rejects could not be written there."""
    check_rejects_path(path, list(_paths(project, dispatcher)))
    pattern = str(project.dispatcher(dispatcher).source)
    if path.resolve().match(str(Path(glob.escape(str(project.root)), pattern))):
        raise BadProject(f"{path} matches '{pattern}', so the next dispatch would read it. Name a file elsewhere.")


def write_source_rejects(project: Project, dispatcher: str, queue: Queue | None, report: Report, path: Path) -> None:
    """Write the rows of the dispatcher's files that the report rejects."""
    by_file: dict[str | None, dict[int, Rejection]] = {}
    for rejection in report.rejected:
        by_file.setdefault(rejection.file, {})[rejection.row] = rejection
    files = _open(project, dispatcher, queue, _paths(project, dispatcher))
    write_rejects(path, [(file, by_file.get(label, {})) for _, label, file in files])


def _storable(item: dict[str, Any]) -> dict[str, Any]:
    """The items become part of the instance's state, so one that cannot be stored must stop here."""
    checked_text(item["reference"] or "", "the reference")
    return item | {"specific_data": bounded(item["specific_data"], "the payload")}


def _open(
    project: Project, dispatcher: str, queue: Queue | None, paths: dict[Path, str | None]
) -> Iterator[tuple[str, str | None, SourceFile]]:
    settings = intake_settings(project, queue.name if queue else project.dispatcher(dispatcher).queue or "", dispatcher)
    context = ImportContext.for_queue(queue, settings, project.zone)
    for path, label in paths.items():
        name = label or str(project.dispatcher(dispatcher).source)
        with naming(name):
            file = open_file(path, name, context)
        yield name, label, file


def _paths(project: Project, dispatcher: str) -> dict[Path, str | None]:
    """Each file, with the name that reports give it when the source is a glob."""
    source = project.dispatcher(dispatcher).source
    if source is None:
        raise BadProject(f"The dispatcher '{dispatcher}' has no source in {SETTINGS_FILE}.")
    if (project.root / source).is_file() or not _has_wildcard(source):
        return {project.file(source): None}
    folder = project.root.joinpath(*takewhile(lambda part: not _has_wildcard(part), Path(source).parts))
    if not folder.is_dir():
        raise BadProject(f"{SETTINGS_FILE} names '{source}', but there is no folder {folder}.")
    # Unlike Path.glob, this takes absolute patterns and passes over hidden files. Excel's lock files start with ~$.
    names = sorted(glob.glob(source, root_dir=project.root, recursive=True))  # noqa: PTH207
    found = {project.root / name: storable_text(Path(name).as_posix()) for name in names}
    return {path: label for path, label in found.items() if path.is_file() and not path.name.startswith("~$")}


def _has_wildcard(text: str) -> bool:
    return any(character in text for character in "*?[")
