"""What one reader is shown. Every record and every refusal leaves through a `Viewer`.

A record that names an item is masked with that item's values, and with those that its work was given by other queues.
Where nothing says which values to look for, as in a dispatcher's log or once the giver has been erased, whatever is
quoted is withheld. A field is masked unless it is listed here as ours, so a new field or record is safe before anyone
has thought about it.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from enum import Enum
from functools import cache, cached_property
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import exists, select

from maestro_queues.access.principal import Principal
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.intake.dispatches import DispatchSummary
from maestro_queues.intake.read_only import dispatches
from maestro_queues.operations.mask import HIDDEN, NO_MASK, WITHHOLD, Mask, Withholding
from maestro_queues.operations.views import RecordView
from maestro_queues.project.field_names import sensitive_names
from maestro_queues.queues.history import Event
from maestro_queues.queues.item import Item
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import events, queues
from maestro_queues.runtime.held_values import (
    Origins,
    chains_of,
    held_by,
    held_by_instance,
    lost_chains,
    origins_of,
    queues_reached,
)
from maestro_queues.runtime.human_tasks import TaskRecord
from maestro_queues.runtime.provenance import RECEIVED
from maestro_queues.runtime.records import InstanceSummary
from maestro_queues.sentences import Sentence, quotes_anything
from maestro_queues.store.transaction import Transaction

# Fields that hold our own words, or names from settings, diagrams and tokens.
_OURS = frozenset({
    *("id", "key", "queue", "kind", "level", "status", "review", "mark", "role", "name", "digest"),
    *("agent", "machine", "author", "by", "instance_id", "worker_id"),
    *("element", "path", "flows", "notes", "active", "options", "fields", "form", "closed_by", "entry_point"),
    *("dispatcher", "source", "trigger", "file", "warnings"),
})  # fmt: skip
_UNMASKED = (type(None), int, float, datetime, Enum)
# What an item was given when it was added owes nothing to the queues that its work reached later.
_GIVEN = frozenset({"reference", "specific_data"})
# Users' JSON, where even a bare number may be sensitive.
_JSON = frozenset({"specific_data", "output", "analytics", "data", "result"})
# Values from a queue that has been removed may live on in the others.
_ANY_REMOVED = exists().where(
    events.c.item_id.is_(None), events.c.instance_id.is_(None), events.c.kind == "queue_removed"
)
_QUEUES = select(queues.c.id, queues.c.name, queues.c.policy, queues.c.inherited, _ANY_REMOVED.label("any_removed"))

Shown = TypeVar("Shown")


class Viewer:
    """For one transaction."""

    def __init__(self, tx: Transaction, reader: Principal) -> None:
        self._tx = tx
        self.reader = reader
        self._reached: dict[str | None, set[int] | None] = {}

    def show(self, value: Shown) -> Shown:
        """A record, or any list, dict, dataclass or model that holds records, as the reader may see it."""
        if self.sees_everything:
            return value
        found = list(_records_in(value))
        if not all(queue_id is None or self.reader.sees(queue_id) for queue_id in map(_queue_id, found)):
            raise NotFound("There is no such record.")
        if not (records := list(filter(_may_quote, found))):
            return value
        masks = self.masks(_item_id(each) for each in records if not _is_of_instance(each))
        of_instances = self.masks((each.item_id for each in records if _is_of_instance(each)), any_queue=True)
        shown = {id(each): self._record(each, of_instances if _is_of_instance(each) else masks) for each in records}
        result: Shown = _with_records(value, shown)
        return result

    def refusal(self, error: MaestroError) -> str:
        """Its message. Plain text repeats only what the caller sent, and what a sentence quotes is withheld."""
        message = str(error)
        return WITHHOLD.text(message) if isinstance(message, Sentence) and self.hidden_names() else message

    def hidden_names(self, queue_ids: Collection[int] | None = None) -> frozenset[str]:
        """The fields of these queues, or of all, that the reader may not see."""
        chosen = (names for each, names in self._hidden.items() if queue_ids is None or each in queue_ids)
        return frozenset[str]().union(*chosen)

    def mask(self, item_id: int) -> Mask:
        return self.masks([item_id])[item_id]

    def masks(self, item_ids: Iterable[int | None], *, any_queue: bool = False) -> dict[int, Mask]:
        """Each item's mask. With `any_queue` it hides every queue's names, as a message may bring them from any."""
        ids = {item_id for item_id in item_ids if item_id is not None}
        if self.sees_everything or not ids:
            return dict.fromkeys(ids, NO_MASK)
        owners = chains_of(self._tx, ids)
        origins = origins_of(self._tx, {chain for _, _, chain in owners})
        anywhere = self.hidden_names() if any_queue and not self.reader.sees_sensitive else frozenset()
        # Retention may have removed an item since its record was read, and with it the values to look for.
        masks = dict.fromkeys(ids, WITHHOLD if self._hidden else NO_MASK) | {each[0]: NO_MASK for each in owners}
        guarded = [
            (item_id, self._hidden.get(queue_id, frozenset()), chain)
            for item_id, queue_id, chain in owners
            if anywhere or queue_id in self._hidden or (chain in origins and self._hides_any(origins[chain]))
        ]
        chains = {chain for _, _, chain in guarded}
        givers = {giver for chain in chains & origins.keys() for giver in origins[chain].chains}
        held, lost = held_by(self._tx, chains | givers), lost_chains(self._tx, givers)
        for item_id, names, chain in guarded:
            masks[item_id] = own = Mask(names, held[chain])
            origin = origins.get(chain, Origins())
            if not lost.isdisjoint(origin.chains) and self._names_from(origin):
                masks[item_id] = Withholding(own=own)
            elif chain in origins or anywhere - names:
                values = [held[each] for each in (chain, *origin.chains)]
                every_name = names | anywhere | self._names_from(origin)
                masks[item_id] = Mask(every_name, values, words=self._unseen_names(origin.queues), own=own)
        return masks

    @cached_property
    def sees_everything(self) -> bool:
        if self.reader.queue_ids is not None:
            return False
        return self.reader.sees_sensitive or not (self._hidden or self._queues_removed)

    @cached_property
    def _queues(self) -> list[Any]:
        return list(self._tx.execute(_QUEUES))

    @cached_property
    def _queues_removed(self) -> bool:
        return any(row.any_removed for row in self._queues)

    @cached_property
    def _unseen(self) -> dict[int, str]:
        return {row.id: row.name for row in self._queues if not self.reader.sees(row.id)}

    @cached_property
    def _hidden(self) -> dict[int, frozenset[str]]:
        if self.reader.sees_sensitive and self.reader.queue_ids is None:
            return {}
        listed = {row.id: row.policy["sensitive"] for row in self._queues}
        hidden = {}
        for row in self._queues:
            # As the other queue lists them now, unless it has been removed.
            inherited = (listed.get(int(each), names) for each, names in (row.inherited or {}).items())
            if row.id in self._unseen or not self.reader.sees_sensitive:
                hidden[row.id] = sensitive_names(listed[row.id]).union(*map(sensitive_names, inherited))
        return {queue_id: names for queue_id, names in hidden.items() if names}

    def _names_from(self, origins: Origins) -> frozenset[str]:
        """The hidden fields of these queues. Of one that has been removed, those that it had."""
        removed = origins.queues.keys() - {row.id for row in self._queues}
        return self.hidden_names(origins.queues) | sensitive_names(n for each in removed for n in origins.queues[each])

    def _hides_any(self, origins: Origins) -> bool:
        return bool(self._names_from(origins) or self._unseen_names(origins.queues))

    def _unseen_names(self, queue_ids: Iterable[int]) -> list[str]:
        return [self._unseen[each] for each in queue_ids if each in self._unseen]

    def _record(self, record: Any, masks: dict[int, Mask]) -> Any:
        queue_id = _queue_id(record)
        if isinstance(record, Queue):
            return replace(record, pause=_masked(record.pause, WITHHOLD)) if queue_id in self._hidden else record
        if isinstance(record, Event) and record.kind == RECEIVED:
            record = replace(record, data=None)
        item_id = _item_id(record)
        mask = self._without_item(record, queue_id) if item_id is None else masks[item_id]
        if mask is not NO_MASK and isinstance(record, TaskRecord) and record.status != "open":
            # The variables that its inputs were made from may have changed, and with them the values to look for.
            record = replace(record, inputs={})
        return record if mask is NO_MASK else _masked(record, mask)

    def _without_item(self, record: Any, queue_id: int | None) -> Mask:
        instance_id = record.id if isinstance(record, InstanceSummary) else getattr(record, "instance_id", None)
        if instance_id not in self._reached:
            self._reached[instance_id] = queues_reached(self._tx, instance_id) if instance_id else set()
        if isinstance(record, InstanceSummary):
            fed = select(dispatches.c.queue_id).where(dispatches.c.id == record.dispatch_id)
            queue_id = self._tx.execute(fed).scalar()
        if (reached := self._reached[instance_id]) is None:
            reached = {row.id for row in self._queues}
        if isinstance(record, TaskRecord) and record.status == "open":
            # The person who decides needs the inputs, and the instance's state says what to look for in them.
            values = [record.inputs, held_by_instance(self._tx, record.instance_id)]
            return Mask(self.hidden_names(), values, words=self._unseen_names(reached))
        guarded = bool(self._hidden) if queue_id is None else queue_id in self._hidden
        # It may have fed a queue that has been removed since, with its list of sensitive fields.
        guarded |= self._reached[instance_id] is None and not self.reader.sees_sensitive and self._queues_removed
        return WITHHOLD if guarded or self.hidden_names(reached) or self._unseen_names(reached) else NO_MASK


def _queue_id(record: Any) -> int | None:
    return record.id if isinstance(record, Queue) else getattr(record, "queue_id", None)


def _item_id(record: Any) -> int | None:
    return record.id if isinstance(record, Item) else getattr(record, "item_id", None)


def _may_quote(record: Any) -> bool:
    """Most of the history is our own wording, and needs no mask."""
    return not isinstance(record, Event) or record.data is not None or quotes_anything(record.message)


def _is_of_instance(record: Any) -> bool:
    return isinstance(record, (InstanceSummary, TaskRecord))


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    """Of a dataclass or a model. A view that has been made from a record has none left to look at."""
    if issubclass(kind, BaseModel):
        return () if issubclass(kind, RecordView) else tuple(kind.model_fields)
    return tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()


@cache
def _is_record(kind: Any) -> bool:
    if issubclass(kind, RecordView):
        return False
    names_an_item = hasattr(kind, "item_id") or "item_id" in _field_names(kind)
    return names_an_item or issubclass(kind, Item | Queue | DispatchSummary)


@cache
def _quoting_names(kind: Any) -> tuple[str, ...]:
    return tuple(name for name in _field_names(kind) if name not in _OURS)


def _parts(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


def _with_parts(value: Any, parts: dict[str, Any]) -> Any:
    if not parts:
        return value
    return value.model_copy(update=parts) if isinstance(value, BaseModel) else replace(value, **parts)


def _records_in(value: Any) -> Iterator[Any]:
    if _is_record(value.__class__):
        yield value
        return
    inner = value if isinstance(value, list | tuple) else (value if isinstance(value, dict) else _parts(value)).values()
    for each in inner:
        yield from _records_in(each)


def _with_records(value: Any, shown: dict[int, Any]) -> Any:
    if id(value) in shown:
        return shown[id(value)]
    if isinstance(value, list | tuple):
        return type(value)(_with_records(each, shown) for each in value)
    if isinstance(value, dict):
        return {key: _with_records(each, shown) for key, each in value.items()}
    return _with_parts(value, {name: _with_records(each, shown) for name, each in _parts(value).items()})


def _masked(value: Any, mask: Mask) -> Any:
    """A record or a part of one. A dict is users' JSON, and a bare number is a count or an id of ours."""
    if isinstance(value, _UNMASKED):
        return value
    if isinstance(value, str):
        return mask.text(value)
    if isinstance(value, dict):
        return mask.value(value)
    if isinstance(value, list | tuple):
        return type(value)(_masked(each, mask) for each in value)
    changed = {}
    for name in _quoting_names(value.__class__):
        if (part := getattr(value, name)) is None or (isinstance(part, _UNMASKED) and name not in _JSON):
            continue
        if (masked := _masked_field(name, part, mask)) is not part:
            changed[name] = masked
    return _with_parts(value, changed)


def _masked_field(name: str, value: Any, mask: Mask) -> Any:
    mask = mask.own if name in _GIVEN else mask
    if name in _JSON:
        # Its keys too may be values.
        return HIDDEN if isinstance(mask, Withholding) and name != "result" else mask.value(value)
    if name == "fault":
        return value | {
            "message": mask.text(value["message"]),
            "code": value["code"] if isinstance(mask, Withholding) else mask.value(value["code"]),
        }
    return _masked(value, mask)
