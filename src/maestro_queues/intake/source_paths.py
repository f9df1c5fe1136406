"""Which files a dispatcher's `source` names, and when they hold still."""

import glob
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from maestro_queues.intake.rejects import check_rejects_path
from maestro_queues.project.folder import SETTINGS_FILE, BadProject, Project

_LOOK_EVERY_SECONDS = 0.1
# A file that is written without end must not keep the others out.
_MOST_SETTLE_PERIODS = 15


class Version(NamedTuple):
    size: int
    changed: int
    inode: int


def version_of(path: Path) -> Version | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return Version(status.st_size, status.st_mtime_ns, status.st_ino)


def source_names(project: Project, dispatcher: str) -> list[str]:
    """From the project's folder. Raises if a file or folder is missing that must be there."""
    settings = project.dispatcher(dispatcher)
    if (source := settings.source) is None:
        raise BadProject(f"The dispatcher '{dispatcher}' has no source in {SETTINGS_FILE}.")
    away = [(project.root / each).resolve() for each in (settings.move_to, settings.quarantine) if each]
    pattern = is_pattern(project, source)
    if not pattern and not away:
        project.file(source)
        return [source]
    folder = project.root.joinpath(*takewhile(lambda part: not _has_wildcard(part), Path(source).parent.parts))
    if not folder.is_dir():
        raise BadProject(f"{SETTINGS_FILE} names '{source}', but there is no folder {folder}.")
    if any(folder.resolve() == each for each in away):
        raise BadProject(f"The dispatcher '{dispatcher}' would move files to the folder that it reads. Name another.")
    inside = [each for each in away if each.is_relative_to(folder.resolve())]
    # Unlike Path.glob, this takes absolute patterns and passes over hidden files. Excel's lock files start with ~$.
    names = sorted(glob.glob(source, root_dir=project.root, recursive=True)) if pattern else [source]  # noqa: PTH207
    return [
        name
        for name in names
        if (path := project.root / name).is_file()
        and not path.name.startswith("~$")
        and not any(path.parent.resolve().is_relative_to(each) for each in inside)
    ]


def is_pattern(project: Project, source: str) -> bool:
    return _has_wildcard(source) and not (project.root / source).is_file()


def wait_until_still(paths: Iterable[Path], settle: timedelta, cancelled: Callable[[], bool]) -> dict[Path, Version]:
    """Those that have not changed for `settle`, each as it is then. One that goes on changing is left out."""
    period, began = settle.total_seconds(), time.monotonic()
    seen: dict[Path, tuple[Version, float]] = {}
    while True:
        now, earlier, seen = time.monotonic(), seen, {}
        for path in paths:
            if (version := version_of(path)) is None:
                continue
            if path not in earlier:
                # A time in the future is another machine's clock. Then only watching tells.
                seen[path] = version, now - max(0, time.time() - version.changed / 1e9)
            else:
                seen[path] = earlier[path] if earlier[path][0] == version else (version, now)
        still = {path: version for path, (version, since) in seen.items() if now - since >= period}
        if len(still) == len(seen) or now - began >= period * _MOST_SETTLE_PERIODS or cancelled():
            return still
        time.sleep(_LOOK_EVERY_SECONDS)


def check_source_rejects(project: Project, dispatcher: str, path: Path) -> None:
    """Raise, before the dispatcher starts, if its rejects could not be written there."""
    if (pattern := project.dispatcher(dispatcher).source) is None:
        check_rejects_path(path, [])
        return
    check_rejects_path(path, [project.root / name for name in source_names(project, dispatcher)])
    if path.resolve().match(str(Path(glob.escape(str(project.root)), pattern))):
        raise BadProject(f"{path} matches '{pattern}', so the next dispatch would read it. Name a file elsewhere.")


def _has_wildcard(text: str) -> bool:
    return any(character in text for character in "*?[")
