"""Finds the process that a call activity names."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from maestro_queues.diagram.dependencies import DIAGRAM_SUFFIXES, Folder
from maestro_queues.diagram.document import DiagramError, children, local_name, parse_document
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Node


class Callee(NamedTuple):
    file: str
    """Its path in the project. That of the outermost diagram is empty."""
    process: str
    name: str

    @property
    def target(self) -> str:
        return f"{self.file}#{self.process}"


def called_name(node: Node, diagram: Diagram, bindings: Mapping[str, Any]) -> str | None:
    """What a call names, if that is known before a run."""
    if not node.may_call:
        return None
    element = local_name(node.attributes.get("calledElement", "").strip()) or None
    return element if node.is_bare else diagram.fixed_text(node.setting("name") or "", bindings) or element


class Callees:
    """The processes that one diagram can call. Other files are read only if its own lacks the process."""

    def __init__(self, source: bytes, folder: Folder | None) -> None:
        self._folder = folder
        self.sources = {"": source}

    def named(self, wanted: str, caller: str) -> list[Callee]:
        """The nearest matches: in the caller's file, else in that file's folder, else anywhere in the project."""
        if found := _matching(wanted, self._declared(caller)):
            return found
        found = _matching(wanted, self._everywhere)
        home = PurePosixPath(caller or self._own_file).parent
        found = [each for each in found if PurePosixPath(each.file).parent == home] or found
        return list(dict.fromkeys(each._replace(file="") if self._is_own(each.file) else each for each in found))

    def _is_own(self, file: str) -> bool:
        return self.sources[file] == self.sources[""]

    @property
    def _own_file(self) -> str:
        return next((each.file for each in self._everywhere if self._is_own(each.file)), "")

    @cached_property
    def _everywhere(self) -> list[Callee]:
        found = []
        for name in self._folder.names(DIAGRAM_SUFFIXES) if self._folder else ():
            # Somebody's unfinished draft must not keep every other diagram from loading.
            with suppress(DiagramError):
                assert self._folder is not None
                self.sources[name] = self._folder.read(name)
                found += self._declared(name)
        return found

    def _declared(self, file: str) -> list[Callee]:
        processes = children(parse_document(self.sources[file], file), "process")
        drawn = (each for each in processes if children(each, "startEvent")) if len(processes) > 1 else processes
        return [Callee(file, each.get("id", "process"), each.get("name", "").strip()) for each in drawn]


def _matching(wanted: str, callees: list[Callee]) -> list[Callee]:
    """By id, else by name, else by file."""
    return (
        [each for each in callees if wanted in (each.process, each.target)]
        or [each for each in callees if wanted == each.name]
        or [each for each in callees if wanted in (each.file, PurePosixPath(each.file).name.partition(".")[0])]
    )
