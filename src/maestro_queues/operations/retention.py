"""Remove finished work that is older than its queue's `retention`.

A retry chain goes whole, once its last attempt is old enough. It stays while any of its instances is unfinished,
while it is in doubt, while an instance waits for it, and while a sample-first retry follows it. A held reference is
never removed. The archive is on disk before the commit, so a crash in between repeats records there and loses none.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Select, exists, func, or_, select, union_all

from maestro_queues.errors import Conflict, Invalid
from maestro_queues.intake.dispatches import get_dispatch
from maestro_queues.intake.removal import expired_dispatches
from maestro_queues.operations.archive import attachment_record, copy_attachments, has_attachment, write_archive
from maestro_queues.operations.bulk import BREATH_SECONDS
from maestro_queues.operations.comments import list_comments
from maestro_queues.operations.fields import LARGEST_ID
from maestro_queues.operations.removal import remove_chains, remove_dispatches
from maestro_queues.operations.sample_first import FOLLOWING
from maestro_queues.operations.tables import sample_retries, sample_retry_items
from maestro_queues.operations.views import DispatchView, EventView, InstanceView, ItemView, RecordView
from maestro_queues.project.folder import Project
from maestro_queues.queues import history
from maestro_queues.queues.attachments import Attachment, attachments_of
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Status
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import events, items
from maestro_queues.runtime.attachment_store import AttachmentStore
from maestro_queues.runtime.held_values import CHAIN
from maestro_queues.runtime.read_only import instances, waits
from maestro_queues.runtime.records import get_instance
from maestro_queues.sentences import Sentence
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction

CHAINS_AT_ONCE = 200
_DISPATCHES_AT_ONCE = 20


@dataclass(frozen=True, kw_only=True, slots=True)
class Purged:
    items: int = 0
    dispatches: int = 0

    @property
    def more(self) -> bool:
        """Whether the pass was full. Going on after a short one would chase each item as it expires, a file apiece."""
        return self.items >= CHAINS_AT_ONCE or self.dispatches >= _DISPATCHES_AT_ONCE


def retention_applies(project: Project, queue: Queue) -> bool:
    """Only the queue's own project knows the archive, and only in a checkout that agrees with the stored rule."""
    if queue.policy.retention is None:
        return False
    if (settings := project.find_queue(queue.name)) is None:
        return queue.origin == "api"
    return queue.project == project.name and settings.retention == queue.policy.retention


def require_retention(queue: Queue) -> None:
    if queue.policy.retention is None:
        raise Invalid(f"The queue '{queue.name}' keeps everything. Set `retention` for it, such as \"90d\".")


def count_expired(tx: Transaction, queue: Queue, as_of: datetime | None = None) -> Counter[Status]:
    """How many items of each status a purge would remove now, earlier attempts included."""
    if queue.policy.retention is None:
        return Counter()
    expired = _expired(queue, _cutoff(tx, queue.policy.retention, as_of))
    last = expired.with_only_columns(items.c.status)
    retried = expired.with_only_columns(items.c.id, items.c.first_attempt).where(items.c.first_attempt.is_not(None))
    chains, each = retried.subquery(), items.alias()
    of_chain = or_(each.c.id == chains.c.first_attempt, each.c.first_attempt == chains.c.first_attempt)
    earlier = select(each.c.status).join_from(chains, each, of_chain).where(each.c.id != chains.c.id)
    both = union_all(last, earlier).subquery()
    tallies = select(both.c.status, func.count().label("size")).group_by(both.c.status)
    return Counter({Status(row.status): row.size for row in tx.execute(tallies)})


def count_expired_dispatches(tx: Transaction, queue: Queue) -> int:
    if queue.policy.retention is None:
        return 0
    return len(expired_dispatches(tx, queue.id, tx.now - queue.policy.retention, LARGEST_ID))


def purge_expired(tx: Transaction, project: Project, queue: Queue, as_of: datetime | None = None) -> Purged:
    """One bounded pass. It leaves the items whose files `archive_files` has yet to copy."""
    if queue.policy.retention is None or not retention_applies(project, queue):
        return Purged()
    archive, cutoff = _archive_of(project, queue), _cutoff(tx, queue.policy.retention, as_of)
    tx.lock(f"retention/{queue.id}")
    return Purged(
        items=_purge_items(tx, queue, cutoff, archive),
        dispatches=_purge_dispatches(tx, queue, cutoff, archive),
    )


def archive_files(store: AttachmentStore, project: Project, queue: Queue, as_of: datetime | None = None) -> bool:
    """Copy the files of the items that the next pass would remove. False if they have none to archive."""
    if queue.policy.retention is None or (archive := _archive_of(project, queue)) is None:
        return False
    with store.database.read() as tx:
        attachments = attachments_of(tx, _oldest_expired(tx, queue, _cutoff(tx, queue.policy.retention, as_of)))
    copy_attachments(archive, store.files, attachments)
    return bool(attachments)


def purge_all_expired(
    database: Database,
    project: Project,
    queue: Queue,
    *,
    store: AttachmentStore | None = None,
    as_of: datetime | None = None,
    actor: Actor | None = None,
) -> Purged:
    """Pass after pass, each in a transaction of its own. With `as_of`, only what had expired by then.

    Without the `store`, items stay whose files are to be archived.
    """
    require_retention(queue)
    if not retention_applies(project, queue):
        raise Conflict(f"The queue '{queue.name}' has its retention from another maestro.toml. Purge it from there.")
    total = Purged()
    while True:
        if store is not None:
            archive_files(store, project, queue, as_of)
        with database.write(actor) as tx:
            purged = purge_expired(tx, project, queue, as_of)
            if purged != Purged():
                message = Sentence("Purged by hand. Items: {items}. Dispatch reports: {dispatches}.", **asdict(purged))
                history.record(tx, "purged", message, queue_id=queue.id)
        total = Purged(items=total.items + purged.items, dispatches=total.dispatches + purged.dispatches)
        if not purged.more:
            return total
        time.sleep(BREATH_SECONDS)


def _archive_of(project: Project, queue: Queue) -> Path | None:
    settings = project.find_queue(queue.name)
    return project.root / settings.archive if settings and settings.archive else None


def _cutoff(tx: Transaction, retention: timedelta, as_of: datetime | None) -> datetime:
    return min(as_of or tx.now, tx.now) - retention


def _expired(queue: Queue, cutoff: datetime) -> Select[Any]:
    """The last attempt of each chain that may go."""
    later, earlier = items.alias("later"), items.alias("earlier")
    unfinished = instances.c.ended_at.is_(None)
    following = sample_retries.c.id == sample_retry_items.c.sample_retry_id, FOLLOWING
    keepers = (
        exists().where(later.c.retry_of == items.c.id),
        exists().where(instances.c.item_id == items.c.id, unfinished),
        exists().where(instances.c.item_id == items.c.first_attempt, unfinished),
        exists().where(
            earlier.c.first_attempt == items.c.first_attempt, instances.c.item_id == earlier.c.id, unfinished
        ),
        exists().where(waits.c.awaited_item == CHAIN),
        exists().where(sample_retry_items.c.first_attempt == CHAIN, *following),
    )
    ended = (items.c.queue_id == queue.id, items.c.ended_at < cutoff, items.c.status != Status.RETRIED.value)
    return select(CHAIN).select_from(items).where(*ended, items.c.in_doubt.is_(None), *(~keeper for keeper in keepers))


def _oldest_expired(tx: Transaction, queue: Queue, cutoff: datetime) -> Sequence[int]:
    return tx.execute(_expired(queue, cutoff).order_by(items.c.ended_at).limit(CHAINS_AT_ONCE)).scalars().all()


def _purge_items(tx: Transaction, queue: Queue, cutoff: datetime, archive: Path | None) -> int:
    if not (chains := _oldest_expired(tx, queue, cutoff)):
        return 0
    lock_items(tx, _attempts_of(chains))
    # Asked again under the locks: one may have been retried or awaited meanwhile.
    still = _expired(queue, cutoff).where(_attempts_of(chains))
    chains = tx.execute(still).scalars().all()
    attachments = attachments_of(tx, chains) if archive else []
    uncopied = {each.first_attempt for each in attachments if archive and not has_attachment(archive, each)}
    if not (chains := [chain for chain in chains if chain not in uncopied]):
        return 0
    ids = tx.execute(select(items.c.id).where(_attempts_of(chains))).scalars().all()
    if archive is not None:
        write_archive(archive, "items", tx.now, _item_records(tx, ids, attachments))
    remove_chains(tx, ids)
    return len(ids)


def _attempts_of(chains: Collection[int]) -> ColumnElement[bool]:
    return or_(items.c.id.in_(chains), items.c.first_attempt.in_(chains))


def _item_records(tx: Transaction, ids: Collection[int], attachments: list[Attachment]) -> Iterator[dict[str, Any]]:
    kinds = ("events", "comments", "instances", "attachments")
    parts: dict[int, dict[str, list[Any]]] = defaultdict(lambda: {kind: [] for kind in kinds})
    for each in attachments:
        parts[each.item_id]["attachments"].append(attachment_record(each))
    for row in tx.execute(select(events).where(events.c.item_id.in_(ids)).order_by(events.c.id)):
        parts[row.item_id]["events"].append(_json(tx, EventView, Event.from_row(row)))
    for comment in list_comments(tx, item_ids=ids):
        parts[comment.item_id]["comments"].append(comment.model_dump(mode="json"))
    for row in tx.execute(select(instances.c.id, instances.c.item_id).where(instances.c.item_id.in_(ids))).all():
        parts[row.item_id]["instances"].append(_json(tx, InstanceView, get_instance(tx, row.id)))
    for row in tx.execute(select_items().where(items.c.id.in_(ids)).order_by(items.c.id)):
        yield _json(tx, ItemView, item_from(row)) | parts[row.id]


def _purge_dispatches(tx: Transaction, queue: Queue, cutoff: datetime, archive: Path | None) -> int:
    if not (old := expired_dispatches(tx, queue.id, cutoff, _DISPATCHES_AT_ONCE)):
        return 0
    if archive is not None:
        write_archive(archive, "dispatches", tx.now, (_dispatch_record(tx, *each) for each in old.items()))
    remove_dispatches(tx, old)
    return len(old)


def _dispatch_record(tx: Transaction, dispatch_id: int, instance_id: str | None) -> dict[str, Any]:
    record = _json(tx, DispatchView, get_dispatch(tx, dispatch_id))
    if instance_id is None:
        return record | {"events": [], "instances": []}
    logged = select(events).where(events.c.item_id.is_(None), events.c.instance_id == instance_id).order_by(events.c.id)
    entries = [_json(tx, EventView, Event.from_row(row)) for row in tx.execute(logged)]
    return record | {"events": entries, "instances": [_json(tx, InstanceView, get_instance(tx, instance_id))]}


def _json(tx: Transaction, view: type[RecordView], record: object) -> dict[str, Any]:
    return view.of(record, tx.now).model_dump(mode="json")
