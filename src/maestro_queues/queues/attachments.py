"""Which files belong to which item. Their contents are outside the database, each at its `place`.

Every stored content is named by a row of `attachments`, or by one of `loose_files`. The loose row is committed before
the content is written, and again when an attachment is removed. So no crash leaves a content that nothing names, and
only the sweep deletes one: see `runtime/attachment_store.py`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, exists, insert, or_, select, update

from maestro_queues.attachable import MOST_FILES
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.queues import history
from maestro_queues.queues.item import Item, Upload
from maestro_queues.queues.tables import attachments, loose_files
from maestro_queues.sentences import Sentence
from maestro_queues.store.keys import new_key
from maestro_queues.store.transaction import Transaction

UPLOADS_KEPT_FOR = timedelta(hours=24)


class UnknownAttachment(NotFound):
    def __init__(self, attachment_id: int) -> None:
        super().__init__(f"There is no attachment {attachment_id}.")


@dataclass(frozen=True, kw_only=True, slots=True)
class Attachment:
    id: int
    queue_id: int
    item_id: int
    """The attempt that it was attached to."""
    first_attempt: int
    file_name: str
    size: int
    project: str
    place: str
    created_at: datetime

    @property
    def sha256(self) -> str:
        return self.place.rpartition("/")[2]


def attachments_of(tx: Transaction, chains: Collection[int]) -> list[Attachment]:
    """Of every attempt, oldest first."""
    found = select(attachments).where(attachments.c.first_attempt.in_(chains))
    return [Attachment(**row) for row in tx.execute(found.order_by(attachments.c.item_id, attachments.c.id)).mappings()]


def get_attachment(tx: Transaction, attachment_id: int) -> Attachment:
    if (row := tx.execute(select(attachments).filter_by(id=attachment_id)).mappings().first()) is None:
        raise UnknownAttachment(attachment_id)
    return Attachment(**row)


def require_open_to_files(item: Item) -> None:
    if item.erased_at is not None:
        raise Conflict(f"Item {item.id} has been erased, so it takes no more files.")


def attach(tx: Transaction, item: Item, upload: Upload, *, may_replace: bool) -> Attachment:
    """The caller has locked the item. An earlier attempt's file of the same name stays, as that attempt's."""
    require_open_to_files(item)
    chain = attachments_of(tx, [item.first_attempt])
    namesake = next((each for each in reversed(chain) if each.file_name == upload.name), None)
    if namesake is not None and namesake.place == upload.place:
        tx.execute(delete(loose_files).filter_by(key=upload.key))
        return namesake
    if namesake is not None and not may_replace:
        raise Conflict("The item has another file of this name. Only its performer can replace one: use a new name.")
    if namesake is not None and namesake.item_id == item.id:
        _remove(tx, attachments.c.id == namesake.id)
    elif sum(each.item_id == item.id for each in chain) >= MOST_FILES:
        raise Invalid(f"The item has {MOST_FILES:,} attachments, which is the limit. Put the others in an archive.")
    row = _row(tx, item.queue_id, item.id, item.first_attempt, upload)
    attachment_id = tx.execute(insert(attachments).returning(attachments.c.id), row).scalar_one()
    tx.execute(delete(loose_files).filter_by(key=upload.key))
    message = Sentence("Attached {name}.", name=upload.name)
    history.record(tx, "attached", message, queue_id=item.queue_id, item_id=item.id)
    return Attachment(id=attachment_id, **row)


def attach_to_new(tx: Transaction, queue_id: int, uploads: Iterable[tuple[int, Upload]]) -> None:
    """To items that this transaction has added, so that none can be claimed without its files."""
    if rows := [_row(tx, queue_id, item_id, item_id, upload) for item_id, upload in uploads]:
        tx.execute(insert(attachments), rows)


def detach(tx: Transaction, item: Item, name: str) -> None:
    """Every attempt's file of this name. The caller has locked the item."""
    if _remove(tx, (attachments.c.first_attempt == item.first_attempt) & (attachments.c.file_name == name)):
        message = Sentence("Removed the attachment {name}.", name=name)
        history.record(tx, "detached", message, queue_id=item.queue_id, item_id=item.id)


def remove_attachments(tx: Transaction, chains: Collection[int]) -> int:
    """Those of every attempt, by the first attempts' ids. The next sweep deletes contents that no other item has."""
    return _remove(tx, attachments.c.first_attempt.in_(chains))


def remove_queue_attachments(tx: Transaction, queue_id: int) -> None:
    _remove(tx, attachments.c.queue_id == queue_id)


def _row(tx: Transaction, queue_id: int, item_id: int, first_attempt: int, upload: Upload) -> dict[str, Any]:
    owner = {"queue_id": queue_id, "item_id": item_id, "first_attempt": first_attempt, "created_at": tx.now}
    return owner | {"file_name": upload.name, "size": upload.size, "project": upload.project, "place": upload.place}


def _remove(tx: Transaction, which: ColumnElement[bool]) -> int:
    gone = tx.execute(delete(attachments).where(which).returning(attachments.c.project, attachments.c.place)).all()
    loose = ({"project": row.project, "place": row.place, "due_at": tx.now} for row in set(gone))
    if rows := [each | {"key": new_key()} for each in loose]:
        tx.execute(insert(loose_files), rows)
    return len(gone)


def note_upload(tx: Transaction, queue_id: int, upload: Upload) -> None:
    """Before its content is written."""
    tx.lock("attachments", shared=True)
    row = {"key": upload.key, "project": upload.project, "place": upload.place, "due_at": tx.now + UPLOADS_KEPT_FOR}
    tx.execute(insert(loose_files), row | {"for_queue": queue_id, "file_name": upload.name, "size": upload.size})


def take_uploads(tx: Transaction, queue_id: int, keys: Sequence[str]) -> tuple[Upload, ...]:
    """For one new item. Each can be taken once."""
    taken = delete(loose_files).where(loose_files.c.key.in_(keys), loose_files.c.for_queue == queue_id)
    found = {row.key: _upload(row) for row in tx.execute(taken.returning(loose_files))} if keys else {}
    if len(found) != len(keys):
        raise Invalid("An upload is not this queue's, has been used, or is over a day old. Upload the file again.")
    if len({each.name for each in found.values()}) != len(found):
        raise Invalid("Two of the uploads have the same name.")
    return tuple(found[key] for key in keys)


def keep_for_rows(tx: Transaction, dispatch_id: int, label: str, uploads: Mapping[int, Sequence[Upload]]) -> None:
    """Until the dispatch's feeding has ended, however long its diagram waits."""
    for row, some in uploads.items():
        kept = update(loose_files).where(loose_files.c.key.in_([each.key for each in some]))
        tx.execute(kept.values(dispatch_id=dispatch_id, source_label=label, source_row=row, due_at=tx.now))


def kept_for_rows(tx: Transaction, dispatch_id: int, rows: Collection[int]) -> dict[tuple[str, int], list[Upload]]:
    """By the file's label and the row."""
    kept = select(loose_files).where(loose_files.c.dispatch_id == dispatch_id, loose_files.c.source_row.in_(rows))
    found: dict[tuple[str, int], list[Upload]] = defaultdict(list)
    for row in tx.execute(kept.order_by(loose_files.c.file_name)):
        found[row.source_label, row.source_row].append(_upload(row))
    return found


def _upload(row: Any) -> Upload:
    return Upload(key=row.key, name=row.file_name, size=row.size, project=row.project, place=row.place)


def due_files(tx: Transaction, project: str, feeding: Select[Any], limit: int) -> list[str]:
    """The keys of loose files that nothing waits for. `feeding` selects the dispatches that may still add items."""
    c = loose_files.c
    unwanted = or_(c.dispatch_id.is_(None), c.dispatch_id.not_in(feeding))
    due = select(c.key).where(c.project == project, c.due_at <= tx.now, unwanted).limit(limit)
    return list(tx.execute(due).scalars())


def forget_file(tx: Transaction, key: str) -> str | None:
    """Returns its place. If nothing names that, delete it before the commit, while no upload can begin."""
    tx.lock("attachments")
    return tx.execute(delete(loose_files).filter_by(key=key).returning(loose_files.c.place)).scalar()


def is_named(tx: Transaction, place: str) -> bool:
    # One statement, since another transaction may be moving the name from one table to the other.
    either = or_(exists().where(attachments.c.place == place), exists().where(loose_files.c.place == place))
    return bool(tx.execute(select(either)).scalar())
