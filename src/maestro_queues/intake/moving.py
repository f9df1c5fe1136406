"""Move a drop folder's file away once its rows are committed, or once it is refused.

A file system cannot join a transaction, so each step leaves enough behind for any later pass to take the next:

1. `taken`: the commit that gives a file's rows to the diagram also stores a *claim* on its path and bytes. While the
   claim stands, no other dispatch takes that file.
2. `due`: set by the commit of its last row, or of its refusal.
3. The file is renamed to a hidden name in its own folder, which no source matches. Then `moving` is committed, and the
   claim ends: whatever has the old name now is a new file.
4. The files that its rows had attached go to `move_to`, each unless it has changed or its row was rejected.
5. The hidden file goes to its folder, under a name that is free, and the state is cleared.

A file that was added in part, and has no quarantine to go to, is `left`: its claim stands for as long as it lies there.
"""

import errno
import hashlib
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from sqlalchemy import Row, Select, case, func, select, update

from maestro_queues.intake.tables import dispatch_files, dispatch_rows, dispatches
from maestro_queues.jsondata import storable_text
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.database import Database
from maestro_queues.store.files import write_whole
from maestro_queues.store.transaction import Actor, Transaction

_FILES = dispatch_files.c
_DONE = {"claim": None, "move": None, "move_state": None, "move_problem": None}


@dataclass(frozen=True, kw_only=True)
class Move:
    """Paths are as maestro.toml has them, so that any checkout of the project can carry it out."""

    path: str
    digest: str
    machine: str
    move_to: str | None
    quarantine: str | None
    attached: list[tuple[int, str, str]] = field(default_factory=list)
    """A row, a file that it names, and that file's digest."""

    def take_along(self, row: int, path: Path, digest: str) -> None:
        """`path` is from the source's folder."""
        self.attached.append((row, os.fsencode(path.as_posix()).hex(), digest))

    @property
    def claim(self) -> str:
        return hashlib.sha256(os.fsencode(f"{self.path}\n{self.digest}")).hexdigest()

    def columns(self, *, refused: bool) -> dict[str, Any]:
        # A path need not be valid UTF-8.
        move = asdict(self) | {"path": os.fsencode(self.path).hex()}
        claim = self.claim if (self.quarantine if refused else self.move_to) else None
        return {"move": move, "claim": claim, "move_state": "due" if refused else "taken"}


def digest_of(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None


def why_left(tx: Transaction, move: Move) -> str | None:
    return tx.execute(select(_FILES.refusal).where(_FILES.claim == move.claim, _FILES.move_state == "left")).scalar()


def count_tried(tx: Transaction, dispatch_id: int, by_label: Mapping[str, int]) -> None:
    """The diagram has added, skipped or rejected so many more of each file's source items."""
    for label, more in by_label.items():
        complete = (_FILES.move_state == "taken") & (_FILES.tried + more >= _FILES.offered)
        this = update(dispatch_files).where(_FILES.dispatch_id == dispatch_id, _FILES.label == label)
        tx.execute(this.values(tried=_FILES.tried + more, move_state=case((complete, "due"), else_=_FILES.move_state)))


def refuse_file(tx: Transaction, dispatch_id: int, label: str, reason: str) -> None:
    """None of its rows was added, so without a quarantine it may be read again."""
    this = update(dispatch_files).where(_FILES.dispatch_id == dispatch_id, _FILES.label == label)
    tx.execute(
        this.values(refusal=reason, move_state=case((_FILES.move_state == "taken", "due"), else_=_FILES.move_state))
    )


def settle_files(tx: Transaction, dispatch_id: int, *, faulted: bool) -> None:
    """The dispatch has ended. Decide about the files whose rows it had not all added."""
    its = _FILES.dispatch_id == dispatch_id
    taken = tx.execute(select(dispatch_files).where(its, _FILES.move_state == "taken")).all()
    # Rows that a handler has rebuilt no longer say which file they are from.
    rebuilt = (
        taken and tx.execute(select(_FILES.id).where(its, _FILES.name.is_(None), _FILES.refusal.is_(None))).first()
    )
    for file in taken:
        if not faulted:
            _set(tx, file, move_state="due")
        elif not (file.tried or rebuilt) or file.claim is None:
            _set(tx, file, **_DONE)
        else:
            wording = "{file}: dispatch {id} stopped when it had added a part of it. Its rejects hold the rest."
            why = Sentence(wording, file=public(file.name), id=dispatch_id)
            _set(tx, file, refusal=why, move_state="due" if file.move["quarantine"] else "left")


def move_files(database: Database, root: Path, dispatchers: Collection[str], actor: Actor | None = None) -> int:
    """One pass, which only reads unless something is to be done. Returns how many files it dealt with."""
    pending = (
        select(dispatch_files)
        .join(dispatches, dispatches.c.id == _FILES.dispatch_id)
        .where(_FILES.move_state.is_not(None), _FILES.move_state != "taken", dispatches.c.dispatcher.in_(dispatchers))
    )
    with database.read() as tx:
        files = tx.execute(pending.order_by(_FILES.id)).all()
    done = 0
    for file in files:
        if file.move_state == "left" and _source(root, file).exists():
            continue
        try:
            for step in (_set_aside, _deliver):
                with database.write(actor) as tx:
                    tx.lock("move files")
                    if current := tx.execute(pending.where(_FILES.id == file.id)).first():
                        step(tx, root, current)
                if step is _set_aside:
                    _move_attached(database, root, pending.where(_FILES.id == file.id))
            done += 1
        except OSError as error:
            problem = storable_text(f"{file.name} cannot be moved: {error.strerror}.")
            if problem != file.move_problem:
                with database.write(actor) as tx:
                    _set(tx, file, move_problem=problem)
    return done


def _set_aside(tx: Transaction, root: Path, file: Row[Any]) -> None:
    if file.move_state == "moving":
        return
    source, digest = _source(root, file), file.move["digest"]
    hidden = _hidden(source.parent, file)
    if not (source.exists() or hidden.exists()) and file.move["machine"] != tx.actor.machine:
        # This machine may have another folder of that name, while the file still lies where it was read.
        raise OSError(errno.ENOENT, f"it was read on {file.move['machine']}, and is not seen from here")
    if (folder := _folder(file)) and not hidden.exists() and digest_of(source) == digest:
        (root / folder).mkdir(parents=True, exist_ok=True)
        source.rename(hidden)
    if hidden.exists() and digest_of(hidden) != digest:
        # It was replaced at the last moment, by a file that has not been read.
        hidden.rename(_free_name(source, file))
    if hidden.exists():
        _sync(source.parent)
        _set(tx, file, claim=None, move_state="moving")
    else:
        _set(tx, file, **_DONE)


def _move_attached(database: Database, root: Path, this_file: Select[Any]) -> None:
    """Outside any lock, since they may be many. Another pass may be moving them too."""
    with database.read() as tx:
        file = tx.execute(this_file).first()
        if file is None or file.move_state != "moving" or file.refusal is not None or not file.move["attached"]:
            return
        rows = dispatch_rows.c
        its = (rows.dispatch_id == file.dispatch_id, func.coalesce(rows.file, "") == file.label)
        rejected = set(tx.execute(select(rows.first_row).where(*its, rows.last_row.is_(None))).scalars())
    origin, folder = _source(root, file).parent.resolve(), (root / file.move["move_to"]).resolve()
    needed = {path for row, path, _ in file.move["attached"] if row in rejected}
    for path, digest in {path: digest for _, path, digest in file.move["attached"] if path not in needed}.items():
        name = os.fsdecode(bytes.fromhex(path))
        source, target = origin / name, folder / name
        try:
            is_there_already = folder.is_relative_to(origin) and source.is_relative_to(folder)
            if not is_there_already and digest_of(source) == digest:
                target.parent.mkdir(parents=True, exist_ok=True)
                target = target if digest_of(target) == digest else _free_name(target, file)
                with suppress(FileNotFoundError):
                    shutil.move(source, target, copy_function=_copy_whole)
        except OSError as error:
            raise OSError(error.errno, f"a file that it names cannot go with it ({error.strerror})") from error


def _deliver(tx: Transaction, root: Path, file: Row[Any]) -> None:
    source, folder = _source(root, file), root / str(_folder(file))
    hidden, arrived, moved_to = _hidden(source.parent, file), _hidden(folder, file), None
    if hidden.exists() and hidden != arrived:
        # Across file systems this is a copy, and one that is cut short is made again.
        folder.mkdir(parents=True, exist_ok=True)
        shutil.move(hidden, arrived, copy_function=_copy_to_disk)
    if arrived.exists():
        target = _free_name(folder / source.name, file)
        arrived.rename(target)
        _sync(folder)
        moved_to = Path(str(_folder(file)), target.name).as_posix()
    elif file.move["machine"] != tx.actor.machine:
        raise OSError(errno.ENOENT, f"it was read on {file.move['machine']}, and is not seen from here")
    _set(tx, file, **_DONE, moved_to=storable_text(moved_to or str(_folder(file))))


def _source(root: Path, file: Row[Any]) -> Path:
    return root / os.fsdecode(bytes.fromhex(file.move["path"]))


def _folder(file: Row[Any]) -> str | None:
    folder: str | None = file.move["move_to" if file.refusal is None else "quarantine"]
    return folder


def _hidden(folder: Path, file: Row[Any]) -> Path:
    return folder / f".{file.id}-{file.move['digest'][:16]}.moving"


def _free_name(wanted: Path, file: Row[Any]) -> Path:
    tags = chain([f"{file.dispatch_id}"], (f"{file.dispatch_id}-{number}" for number in count(2)))
    names = chain([wanted], (wanted.with_stem(f"{wanted.stem[:100]}.{tag}") for tag in tags))
    return next(name for name in names if not os.path.lexists(name))


def _copy_to_disk(source: str, target: str) -> None:
    shutil.copy2(source, target)
    _sync(Path(target))
    _sync(Path(target).parent)


def _copy_whole(source: str, target: str) -> None:
    with Path(source).open("rb") as content:
        write_whole(Path(target), content)
    shutil.copystat(source, target)


def _sync(path: Path) -> None:
    """A commit that says a file has moved must not reach the disk before the move does."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _set(tx: Transaction, file: Row[Any], **values: Any) -> None:
    tx.execute(update(dispatch_files).where(_FILES.id == file.id).values(values))
