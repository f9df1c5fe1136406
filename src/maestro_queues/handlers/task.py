"""What a handler is given. Everything in it is the handler's own copy."""

import hashlib
import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from maestro_queues.attachable import Content, opened
from maestro_queues.handlers.attached import AttachedFiles, ItemFiles, TroubleWatch, files_of
from maestro_queues.handlers.hiding import without_secrets
from maestro_queues.handlers.resources import Resources
from maestro_queues.jsondata import dumps

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor

LogLevel = Literal["INFO", "WARNING", "ERROR", "SUCCESS"]
NoteKind = LogLevel | Literal["progress"]
Report = NoteKind | Literal["file_trouble"]


@dataclass(frozen=True, kw_only=True)
class TaskItem:
    id: int
    queue: str
    reference: str | None
    priority: str
    deadline: datetime | None
    attempt: int
    """Counts from 1."""
    postponements: int
    _payload: dict[str, Any] = field(repr=False)
    source: dict[str, Any] | None = None
    """`{dispatch, file, row}`, if a dispatch added it."""

    @cached_property
    def specific_data(self) -> dict[str, Any]:
        return dict(_copy(self._payload))


@dataclass(kw_only=True)
class Task:
    element: str
    """The step's id in the diagram."""
    name: str
    type: str | None
    instance_id: str
    _item: TaskItem | None = field(repr=False)
    _work: str = field(repr=False)
    _shared: dict[str, Any] = field(repr=False)
    _note: Callable[[Report, str], None] | None = field(default=None, repr=False)
    _redactor: "Redactor | None" = field(default=None, repr=False)
    _files: ItemFiles | None = field(default=None, repr=False)
    _has_read_key: bool = field(default=False, repr=False)
    resources: Resources = field(default_factory=Resources, repr=False)
    """What its slot has open, by name. These are no copies."""
    cancelled: bool = False
    """Becomes True when the result is no longer wanted: a time-out, a boundary event, an operator or a shutdown."""

    @property
    def item(self) -> TaskItem:
        if self._item is None:
            raise AttributeError(f"The step '{self.element}' is not in a performer, so it has no item.")
        return self._item

    @cached_property
    def vars(self) -> dict[str, Any]:
        """The instance's variables by id. To change one, return it."""
        return dict(_copy(self._shared["vars"]))

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """The step's input rows, evaluated."""
        return dict(_copy(self._shared["inputs"]))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """A typed step's context rows, such as a job's name and folder."""
        return dict(_copy(self._shared["settings"]))

    @cached_property
    def bindings(self) -> dict[str, Any]:
        """By id and by name, with the values of secrets."""
        return dict(deepcopy(self._shared["bindings"]))

    @cached_property
    def iterator(self) -> Any:
        """`{"item": ..., "loopCounter": ...}` inside a multi-instance activity, else None."""
        return _copy(self._shared["iterator"])

    @cached_property
    def error(self) -> dict[str, Any] | None:
        """On an error path, what was caught: `code`, `message`, `detail`, `element` and so on. Else None."""
        error: dict[str, Any] | None = _copy(self._shared["error"])
        return error

    @property
    def idempotency_key(self) -> str:
        """The same for this step of this item through recoveries, retries and postponements."""
        self._has_read_key = True
        return hashlib.sha256(self._work.encode()).hexdigest()[:32]

    @property
    def attachments(self) -> AttachedFiles:
        """The item's files by name, those of earlier attempts included."""
        return self._watch.reading(partial(files_of, self._item_files))

    def attach(self, name: str, content: Content) -> None:
        """Store bytes, a Path's file or an open file with the item. It stays even if the step then fails."""
        with self._watch.over(f"The attachment {name} was not stored"), opened(content) as file:
            if not self._redactor:
                self._item_files.attach(name, file)
                return
            name = self._redactor.text(name)
            warning = f"The attachment {name} held a secret's value, which is stored as [secret]."
            with without_secrets(file, self._redactor, cache(lambda: self.log(warning, "WARNING"))) as safe:
                self._item_files.attach(name, safe)

    @property
    def _watch(self) -> TroubleWatch:
        return TroubleWatch(lambda text: self._note and self._note("file_trouble", text))

    @property
    def _item_files(self) -> ItemFiles:
        if self._files is None:
            raise AttributeError(f"The step '{self.element}' is not in a performer, so it has no item to hold files.")
        return self._files

    def progress(self, text: str) -> None:
        """Show a short line on the item while it is in progress."""
        if self._note is not None:
            self._note("progress", str(text))

    def log(self, message: str, level: LogLevel = "INFO") -> None:
        """Add a line to the item's log. Python's `logging` reaches it too."""
        if self._note is None:
            return
        # A wrong level must not fail a step that has had its effect.
        known = next((each for each in get_args(LogLevel) if each == str(level).upper()), None)
        self._note(known or "INFO", str(message) if known else f"{level}: {message}")


def _copy(value: Any) -> Any:
    return json.loads(dumps(value))
