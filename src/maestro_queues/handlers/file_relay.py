"""An isolated handler has no database, so its worker reads and stores files for it. Contents pass through a folder."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from maestro_queues.handlers.attached import ItemFiles


@dataclass(frozen=True)
class RelayedFiles:
    """The child's side."""

    ask: Callable[..., Any]

    def entries(self) -> list[tuple[str, int, str]]:
        return list(self.ask("entries"))

    def open(self, place: str) -> IO[bytes]:
        return Path(self.ask("copy", place)).open("rb")

    def attach(self, name: str, content: IO[bytes]) -> None:
        path = self.ask("new_file")
        with Path(path).open("wb") as copy:
            shutil.copyfileobj(content, copy)
        self.ask("attach", name, path)


class FileRelay:
    """The worker's side, for one call. The folder is the worker's, so it goes even if the child is killed."""

    def __init__(self, files: ItemFiles | None) -> None:
        self._files = files
        self._folder: str | None = None

    def answer(self, verb: str, *arguments: str) -> Any:
        assert self._files is not None
        if verb == "entries":
            return self._files.entries()
        if verb == "attach":
            name, path = arguments
            with Path(path).open("rb") as content:
                return self._files.attach(name, content)
        self._folder = self._folder or tempfile.mkdtemp(prefix="maestro-files-")
        with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as copy:
            if verb == "copy":
                with self._files.open(*arguments) as content:
                    shutil.copyfileobj(content, copy)
        return copy.name

    def close(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
