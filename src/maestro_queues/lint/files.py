"""Finds the diagrams under the paths given, and the projects that they belong to."""

# os.path answers False where pathlib raises, as for a name that is too long or a folder that is closed.
# ruff: noqa: PTH112, PTH113

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from maestro_queues.diagram.document import DiagramError
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import DiagramRole
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.lint.checking import lint_diagram, unreadable
from maestro_queues.lint.finding import Finding
from maestro_queues.lint.proof.prover import MAX_STATES

if TYPE_CHECKING:
    from maestro_queues.lint.uses import Use

_SETTINGS = "maestro.toml"
SUFFIXES = (".bpmn", ".bpmn2", ".bpmn.xml", ".bpmn20.xml")
SKIPPED_FOLDERS = ("node_modules", "site-packages", "__MACOSX")


@dataclass(frozen=True, kw_only=True)
class Checked:
    file: str
    diagram: Diagram | None
    """None when the file could not be read."""
    findings: list[Finding]


def lint_paths(
    paths: Iterable[Path | str], role: DiagramRole | None = None, *, max_states: int = MAX_STATES
) -> list[Checked]:
    """Check files and folders. Raises NotFound if there is no diagram among them."""
    given, projects = [Path(path) for path in paths], _Projects()
    files: dict[Path, Path] = {}
    for path in given:
        for file in _files(path, projects):
            files.setdefault(Path(os.path.realpath(file)), file)
    if not projects.broken and not any(map(os.path.lexists, files)):
        where = ", ".join(str(path) + ("" if os.path.lexists(path) else " (which does not exist)") for path in given)
        raise NotFound(f"No diagram was found in {where}. Name a .bpmn file, or a folder that holds one.")
    checked = []
    for real, file in files.items():
        try:
            diagram = read_diagram(file, file.as_posix())
        except DiagramError as error:
            checked.append(Checked(file=error.name, diagram=None, findings=[unreadable(error)]))
            continue
        findings = lint_diagram(diagram, role, uses=projects.uses_of(real), max_states=max_states)
        checked.append(Checked(file=diagram.name, diagram=diagram, findings=findings))
    return [*(Checked(file=each.file, diagram=None, findings=[each]) for each in projects.broken), *checked]


def _files(path: Path, projects: _Projects) -> Iterator[Path]:
    if path.name == _SETTINGS and os.path.isfile(path):
        yield from (_nearby(use.path) for use in projects.load(path.parent))
    elif not os.path.isdir(path):
        yield path
    refused: list[OSError] = []
    for folder, subfolders, names in os.walk(path, onerror=refused.append) if os.path.isdir(path) else ():
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in SKIPPED_FOLDERS)
        yield from (Path(folder, n) for n in sorted(names) if n.lower().endswith(SUFFIXES) and not n.startswith("."))
        if _SETTINGS in names:
            yield from _files(Path(folder, _SETTINGS), projects)
    # A folder that cannot be listed becomes a finding, and does not pass for empty.
    yield from (Path(error.filename) for error in refused)


def _nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


class _Projects:
    def __init__(self) -> None:
        self._loaded: dict[Path, list[Use]] = {}
        self.broken: list[Finding] = []

    def load(self, folder: Path) -> list[Use]:
        folder = folder.resolve()
        if folder not in self._loaded:
            # Imported here, since a lone diagram has no settings to validate.
            from maestro_queues.lint.uses import uses_in
            from maestro_queues.project.folder import load_project

            self._loaded[folder] = []
            try:
                self._loaded[folder] = uses_in(load_project(folder))
            except MaestroError as error:
                file, message = folder / _SETTINGS, str(error)
                message = message.removeprefix(f"{file}: ").replace(str(file), _SETTINGS)
                name = _nearby(file).as_posix()
                self.broken.append(
                    Finding(file=name, line=1, element=None, rule="bad-project", severity="error", message=message)
                )
        return self._loaded[folder]

    def uses_of(self, file: Path) -> list[Use]:
        if home := next((folder for folder in file.parents if os.path.isfile(folder / _SETTINGS)), None):
            self.load(home)
        return [use for uses in self._loaded.values() for use in uses if use.path == file]
