"""What a version of a diagram depends on besides its own file, and the folder in which that is looked for.

The dependencies are part of a version's digest, and are stored with it. So an instance finishes on the files that it
began with, whatever has been edited since.
"""

import os
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from maestro_queues.diagram.document import read_bytes
from maestro_queues.expressions.python_text import Language

DIAGRAM_SUFFIXES = (".bpmn", ".bpmn2", ".bpmn.xml", ".bpmn20.xml")
SKIPPED_FOLDERS = ("node_modules", "site-packages", "__MACOSX")


@dataclass(frozen=True, kw_only=True, slots=True)
class Dependencies:
    process: str | None = None
    """The process of the diagram's own file that runs, if one was asked for."""
    targets: Mapping[str, str] = field(default_factory=dict)
    """What each step runs in place of a handler, as `file#id`. The diagram's own file has the empty name."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The other files, by their path in the project."""
    language: Language = "maestro"

    def __bool__(self) -> bool:
        return bool(self.process or self.targets or self.files) or self.language != "maestro"

    def adding(self, targets: Mapping[str, str], files: Mapping[str, bytes]) -> Self:
        return replace(self, targets={**self.targets, **targets}, files={**self.files, **files})

    def as_json(self) -> dict[str, Any]:
        """The same for equal dependencies, in whatever order they were found."""
        files = {name: b64encode(self.files[name]).decode() for name in sorted(self.files)}
        targets = dict(sorted(self.targets.items()))
        return {"process": self.process, "targets": targets, "files": files, "language": self.language}

    @classmethod
    def from_json(cls, stored: dict[str, Any] | None) -> Self:
        if stored is None:
            return cls()
        files = {name: b64decode(text) for name, text in stored["files"].items()}
        return cls(process=stored["process"], targets=stored["targets"], files=files, language=stored["language"])


@dataclass(frozen=True, slots=True)
class Folder:
    """Where a diagram's steps find the files that they name: its project, or else just the folder that it is in."""

    root: Path
    is_project: bool = True
    shown_as: Path = Path()
    """What messages put before a file's name."""

    def names(self, suffixes: tuple[str, ...]) -> list[str]:
        found = []
        for folder, subfolders, names in os.walk(self.root):
            entered = (each for each in subfolders if not each.startswith(".") and each not in SKIPPED_FOLDERS)
            subfolders[:] = entered if self.is_project else ()
            files = (Path(folder, n) for n in names if n.lower().endswith(suffixes) and not n.startswith("."))
            found += [file.relative_to(self.root).as_posix() for file in files if file.is_file()]
        return sorted(found)

    def read(self, name: str) -> bytes:
        """Raises DiagramError."""
        return read_bytes(self.root / name, self.label(name))

    def label(self, name: str) -> str:
        return (self.shown_as / name).as_posix()


@dataclass(frozen=True, kw_only=True)
class WithDraft(Folder):
    """The project's files, with one of them as it is being drawn. That one may be new."""

    name: str
    source: bytes

    def names(self, suffixes: tuple[str, ...]) -> list[str]:
        own = [self.name] if self.name.lower().endswith(suffixes) else []
        return sorted({*Folder.names(self, suffixes), *own})

    def read(self, name: str) -> bytes:
        return self.source if name == self.name else Folder.read(self, name)


def split_reference(reference: str, folder: Path = Path()) -> tuple[str, str | None]:
    """`file.bpmn#ProcessId` as the file and the process. A file that has a `#` in its name is still a file."""
    file, _, process = reference.rpartition("#")
    # Unlike pathlib, os.path answers False for a name that is too long.
    is_file = not file or os.path.lexists(folder / reference) or "/" in process
    return (reference, None) if is_file else (file, process or None)
