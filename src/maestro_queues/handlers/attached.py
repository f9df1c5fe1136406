"""An item's files, as a handler or an outside performer sees them."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, NoReturn, Protocol

from maestro_queues.errors import did_you_mean


class ItemFiles(Protocol):
    def entries(self) -> list[tuple[str, int, str]]:
        """Each file's name, size and place, oldest first."""

    def open(self, place: str) -> IO[bytes]: ...

    def attach(self, name: str, content: IO[bytes]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class AttachedFile:
    name: str
    size: int
    open: Callable[[], IO[bytes]] = field(repr=False)
    """Use it in `with`, to read a large file piece by piece."""

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a copy to this file, or under its own name into this folder. Returns the copy's path."""
        target = Path(path, self.name) if Path(path).is_dir() else Path(path)
        with self.open() as file, target.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        return target


class AttachedFiles(dict[str, AttachedFile]):
    """By name. Of several attempts' files with one name, the latest."""

    def __init__(self, files: Iterable[AttachedFile]) -> None:
        super().__init__((file.name, file) for file in files)

    def __missing__(self, name: str) -> NoReturn:
        raise KeyError(f"The item has no attachment '{name}'.{did_you_mean(name, self)}")


class TroubleWatch:
    """Reports what goes wrong with an item's files. It may come after the work's effect, which must not be repeated."""

    def __init__(self, report: Callable[[str], object]) -> None:
        self._report = report

    @contextmanager
    def over(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._report(f"{consequence}: {error}")
            raise

    def reading(self, find: Callable[[], AttachedFiles]) -> AttachedFiles:
        with self.over("The attachments were not listed"):
            files = find().values()
        return AttachedFiles(
            replace(each, open=self.over(f"The attachment {each.name} was not read")(each.open)) for each in files
        )


def files_of(item: ItemFiles) -> AttachedFiles:
    entries = item.entries()
    return AttachedFiles(AttachedFile(name=name, size=size, open=partial(item.open, at)) for name, size, at in entries)
