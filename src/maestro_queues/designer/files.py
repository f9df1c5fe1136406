"""The diagram files of one project. The designer reads and writes through this class, and so reaches no others."""

import hashlib
import os
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from maestro_queues.designer.xml_text import decode, encode
from maestro_queues.diagram.dependencies import DIAGRAM_SUFFIXES, SKIPPED_FOLDERS
from maestro_queues.diagram.document import MAX_BYTES
from maestro_queues.errors import Conflict, Invalid, NotFound

_SUFFIXES = (*DIAGRAM_SUFFIXES, ".dmn")


@dataclass(frozen=True, kw_only=True)
class Stored:
    text: str
    version: str
    """The hash of its bytes."""


class DiagramFiles:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._saving = threading.Lock()

    def names(self) -> list[str]:
        found = []
        for folder, subfolders, names in os.walk(self.root):
            subfolders[:] = [each for each in subfolders if not _is_hidden(each)]
            found += [Path(folder, name).relative_to(self.root).as_posix() for name in names]
        return sorted(filter(self.may_hold, found))

    def may_hold(self, name: str) -> bool:
        """Both the name and, if it is a link, the file behind it must be a diagram's inside the project."""
        if "\0" in name or not _is_diagram(Path(name)):
            return False
        real = Path(os.path.realpath(self.root / name))
        return real.is_relative_to(self.root) and _is_diagram(real.relative_to(self.root))

    def path(self, name: str) -> Path:
        if not self.may_hold(name):
            raise Invalid(f"'{name:.200}' is not a .bpmn or .dmn file inside the project, outside its hidden folders.")
        return Path(os.path.realpath(self.root / name))

    def read(self, name: str) -> Stored:
        if (source := self._bytes(name)) is None:
            raise NotFound(f"There is no file {name} in the project.")
        return Stored(text=decode(source), version=_version(source))

    def version(self, name: str) -> str | None:
        return None if (source := self._bytes(name)) is None else _version(source)

    def write(self, name: str, text: str, version: str | None) -> Stored:
        """`version` is that of the file which was opened, or None for a new one. Any other file stays as it is."""
        path, source = self.path(name), encode(text)
        if len(source) > MAX_BYTES:
            raise Invalid("The diagram is larger than 10 MB, which is the limit.")
        with self._saving:
            try:
                if version is None:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("xb") as file:
                        file.write(source)
                elif self.version(name) != version or (stored := self.read(name)).text != text:
                    self._replace(name, source, version)
                else:
                    return stored
            except FileExistsError as error:
                raise Conflict(f"There is a file {name} already. Choose another name.") from error
            except OSError as error:
                raise Invalid(f"{name} cannot be written: {error.strerror}.") from error
        return Stored(text=decode(source), version=_version(source))

    def _replace(self, name: str, source: bytes, version: str) -> None:
        """A worker that starts meanwhile, or a full disk, never meets half a diagram."""
        path = self.path(name)
        draft = path.with_name(f".{path.name}.{os.getpid()}.saving")
        try:
            with draft.open("xb") as file:
                file.write(source)
                file.flush()
                os.fsync(file.fileno())
            if self.version(name) != version:
                raise Conflict(f"{name} has changed on disk since it was opened, so it was not overwritten.")
            shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _bytes(self, name: str) -> bytes | None:
        try:
            with self.path(name).open("rb") as file:
                source = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Invalid(f"{name} cannot be read: {error.strerror}.") from error
        if len(source) > MAX_BYTES:
            raise Invalid(f"{name} is larger than 10 MB, the limit for a diagram.")
        return source


def is_decision(name: str) -> bool:
    return name.lower().endswith(".dmn")


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SKIPPED_FOLDERS


def _is_diagram(relative: Path) -> bool:
    return relative.name.lower().endswith(_SUFFIXES) and not any(map(_is_hidden, relative.parts))


def _version(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
