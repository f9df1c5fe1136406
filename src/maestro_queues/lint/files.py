"""Finds the diagrams under the paths given, and the projects that they belong to."""

# os.path answers False where pathlib raises, as for a name that is too long or a folder that is closed.
# ruff: noqa: PTH112, PTH113

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from maestro_queues.diagram.dependencies import DIAGRAM_SUFFIXES, SKIPPED_FOLDERS, Folder, split_reference
from maestro_queues.diagram.document import DiagramError, read_bytes
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import DiagramRole
from maestro_queues.diagram.reader import read_diagram
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.expressions.python_text import Language
from maestro_queues.lint.case import Case
from maestro_queues.lint.checking import cases_of, lint_cases, unreadable
from maestro_queues.lint.finding import Finding
from maestro_queues.lint.proof.prover import MAX_STATES

if TYPE_CHECKING:
    from maestro_queues.lint.uses import Use

_SETTINGS = "maestro.toml"


@dataclass(frozen=True, kw_only=True)
class Checked:
    file: str
    diagram: Diagram | None
    """None for a DMN file, and when the file could not be read."""
    findings: list[Finding]


def lint_paths(
    paths: Iterable[Path | str],
    role: DiagramRole | None = None,
    *,
    max_states: int = MAX_STATES,
    language: Language = "maestro",
) -> list[Checked]:
    """Check files and folders. Raises NotFound if there is no diagram among them.

    `role` and `language` are for the diagrams that no project gives one.
    """
    references = [split_reference(str(path)) for path in paths]
    given, projects = [Path(file) for file, _ in references], _Projects()
    chosen = {_real(Path(file)): process for file, process in references}
    files: dict[Path, Path] = {}
    for path in given:
        for file in _files(path, projects):
            files.setdefault(_real(file), file)
    if not projects.broken and not any(map(os.path.lexists, files)):
        where = ", ".join(str(path) + ("" if os.path.lexists(path) else " (which does not exist)") for path in given)
        raise NotFound(f"No diagram was found in {where}. Name a .bpmn file, or a folder that holds one.")

    @cache
    def cases(real: Path) -> list[Case]:
        file, process = files.get(real) or _nearby(real), chosen.get(real)
        diagram = read_diagram(file, file.as_posix(), process=process, language=language)
        uses = [use for use in projects.uses_of(real) if process in (None, use.process or diagram.process_id)]
        return cases_of(diagram, role, uses, _folder(real, file, uses), max_states)

    @cache
    def called_by(real: Path) -> set[Path]:
        with suppress(DiagramError):
            return {_real(Path(each.name)) for case in cases(real) for each in case.diagram.called.values()} - {real}
        return set()

    @cache
    def findings(real: Path) -> list[Finding]:
        return lint_cases(cases(real))

    tables = {real: files.pop(real) for real in list(files) if real.suffix.lower() == ".dmn"}

    def decided_by(real: Path) -> set[Path]:
        with suppress(DiagramError):
            return {_real(Path(each.file)) for case in cases(real) for each in case.diagram.decisions.values()}
        return set()

    checked = []
    told: set[object] = set()
    for real, file in files.items():
        try:
            diagram = cases(real)[0].diagram
        except DiagramError as error:
            checked.append(Checked(file=file.as_posix(), diagram=None, findings=[unreadable(error)]))
            continue
        # A process that is only called has no role of its own, so it is checked as part of its callers.
        others = () if projects.uses_of(real) else dict.fromkeys((*files, *projects.paths()))
        callers = [each for each in others if real in called_by(each) and each not in called_by(real)]
        through = (each for caller in callers for each in findings(caller) if _real(Path(each.file)) == real)
        found = {
            (_real(Path(e.file)), e.rule, e.element, e.message): e for e in (through if callers else findings(real))
        }
        checked.append(Checked(file=diagram.name, diagram=diagram, findings=[found[k] for k in found if k not in told]))
        told |= found.keys()
    # A table that a task runs has been checked with that task, in its language and with its suppressions.
    decided = {table for real in files for table in decided_by(real)} if tables else set()
    for real in (each for each in tables if each not in decided):
        in_python = (home := _project_folder(real)) and any(
            u.settings.language == "python" for u in projects.load(home)
        )
        checked.append(_check_table(tables[real], "python" if in_python else language))
    return [*(Checked(file=each.file, diagram=None, findings=[each]) for each in projects.broken), *checked]


def _check_table(file: Path, language: Language) -> Checked:
    from maestro_queues.lint.decision_tables import lint_decisions

    name = file.as_posix()
    try:
        return Checked(file=name, diagram=None, findings=lint_decisions(read_bytes(file, name), name, language))
    except DiagramError as error:
        return Checked(file=name, diagram=None, findings=[unreadable(error)])


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _folder(real: Path, file: Path, uses: list[Use]) -> Folder:
    home = uses[0].project.root if uses else _project_folder(real)
    return Folder(home, shown_as=_nearby(home)) if home else Folder(real.parent, is_project=False, shown_as=file.parent)


def _project_folder(file: Path) -> Path | None:
    return next((folder for folder in file.parents if os.path.isfile(folder / _SETTINGS)), None)


def _files(path: Path, projects: _Projects) -> Iterator[Path]:
    if path.name == _SETTINGS and os.path.isfile(path):
        yield from (_nearby(use.path) for use in projects.load(path.parent))
    elif not os.path.isdir(path):
        yield path
    refused: list[OSError] = []
    for folder, subfolders, names in os.walk(path, onerror=refused.append) if os.path.isdir(path) else ():
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in SKIPPED_FOLDERS)
        drawn = (name for name in sorted(names) if name.lower().endswith((*DIAGRAM_SUFFIXES, ".dmn")))
        yield from (Path(folder, name) for name in drawn if not name.startswith("."))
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

    def paths(self) -> list[Path]:
        return [use.path for uses in self._loaded.values() for use in uses]

    def uses_of(self, file: Path) -> list[Use]:
        if home := _project_folder(file):
            self.load(home)
        return [use for uses in self._loaded.values() for use in uses if use.path == file]
