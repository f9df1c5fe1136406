"""The rules that a deploy would change, and the stored items that a new schema would refuse."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import select

from maestro_queues.operations.deploys.findings import NAMED, DeployFinding, RuleChange
from maestro_queues.operations.mask import WITHHOLD
from maestro_queues.operations.retention import count_expired
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.contract import Contract, ContractViolation
from maestro_queues.queues.declare import Declaration
from maestro_queues.queues.item import Status
from maestro_queues.queues.payloads import PAYLOAD
from maestro_queues.queues.queue import Queue
from maestro_queues.queues.read_only import items
from maestro_queues.store.reading import Reading
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import describe_duration

_SCHEMAS = ("schema", "output_schema", "analytics_schema")
_REASONS = 5
_ROWS_AT_ONCE = 500
_UNIQUENESS = ("off", "active", "always")
_ON_OLD_VERSIONS = "It also applies to the marks of instances that have begun."


def rule_changes(reading: Reading, stored: Queue, wanted: Declaration) -> Iterator[RuleChange]:
    before, after = (each.policy.model_dump(mode="json") for each in (stored, wanted))
    for setting in QueuePolicy.model_fields:
        if before[setting] != after[setting]:
            values = {"before": _as_written(stored.policy, setting), "after": _as_written(wanted.policy, setting)}
            consequence = _consequence(reading, stored, wanted.policy, setting)
            yield RuleChange(queue=wanted.name, setting=setting, **values, consequence=consequence)
    for setting in _SCHEMAS:
        if (old := getattr(stored, setting)) != (new := getattr(wanted, setting)):
            consequence = _ON_OLD_VERSIONS if new is not None and setting != "schema" else None
            yield RuleChange(
                queue=wanted.name, setting=setting, before=_digest(old), after=_digest(new), consequence=consequence
            )
    if stored.has_performer != wanted.has_performer:
        yield RuleChange(
            queue=wanted.name, setting="performer", before=stored.has_performer, after=wanted.has_performer
        )


def refused_items(tx: Transaction, stored: Queue, wanted: Declaration) -> Iterator[DeployFinding]:
    """A handler may rely on the schema, and an item is checked only as it is added or corrected."""
    if wanted.schema is None or wanted.schema == stored.schema:
        return
    contract = Contract(wanted.schema, "the payload")
    for statuses, harm in (((Status.NEW, Status.IN_PROGRESS), True), ((Status.FAILED, Status.ABANDONED), False)):
        counts, named = Counter[str](), dict[str, list[int]]()
        for item_id, payload in _payloads(tx, stored, statuses):
            try:
                contract.check(payload)
            except ContractViolation as error:
                # No value is quoted: this goes into CI logs, and a field may become sensitive only with this deploy.
                reason = WITHHOLD.text(str(error))
                reason = reason if reason in counts or len(counts) < _REASONS else "the payload breaks it in other ways"
                counts[reason] += 1
                if counts[reason] <= NAMED:
                    named.setdefault(reason, []).append(item_id)
        for reason, count in counts.items():
            yield DeployFinding(
                kind="refused_items",
                harm=harm,
                name=wanted.name,
                message=f"The new schema would refuse {'unfinished' if harm else 'failed'} items: {reason}",
                cure="Drain the queue first, correct them, or let the schema take them." if harm else None,
                count=count,
                item_ids=named[reason],
            )


def _payloads(tx: Transaction, queue: Queue, statuses: tuple[Status, ...]) -> Iterator[Any]:
    for status in statuses:
        found = select(items.c.id, PAYLOAD).where(items.c.queue_id == queue.id, items.c.status == status.value)
        yield from tx.execute(found.order_by(items.c.id).execution_options(yield_per=_ROWS_AT_ONCE))


def _consequence(reading: Reading, stored: Queue, policy: QueuePolicy, setting: str) -> str | None:
    if setting == "retention" and policy.retention is not None:
        if reading.is_copy:
            return "Workers will remove the finished items that are older."
        expired = count_expired(reading.tx, replace(stored, policy=policy))
        return f"Workers will remove {expired.total():,} finished items now."
    if setting == "sensitive" and (shown := sorted(set(stored.policy.sensitive) - set(policy.sensitive))):
        return f"Every reader will see {', '.join(shown)}."
    ranks = [_UNIQUENESS.index(each.unique_reference) for each in (stored.policy, policy)]
    if setting == "unique_reference" and ranks[1] < ranks[0]:
        return "A reference that has been done can then be added, and done, again."
    if setting == "retry_abandoned" and policy.retry_abandoned:
        return "A step that was cut off, and may have taken effect, can then run again."
    return None


def _as_written(policy: QueuePolicy, setting: str) -> Any:
    value = getattr(policy, setting)
    return describe_duration(value) if isinstance(value, timedelta) else value


def _digest(schema: dict[str, Any] | None) -> str | None:
    return None if schema is None else hashlib.sha256(json.dumps(schema, sort_keys=True).encode()).hexdigest()[:12]
