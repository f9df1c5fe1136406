"""An item as UiPath Orchestrator spells it, which is what Maestro diagrams and its clients expect."""

from functools import lru_cache
from typing import Any

from maestro_queues.queues.item import FailureType, Item, Priority, Status
from maestro_queues.times import iso

STATUS_NAMES = {status: status.title().replace("_", "") for status in Status}
PRIORITY_NAMES = {Priority.CRITICAL: "High", Priority.HIGH: "High", Priority.NORMAL: "Normal", Priority.LOW: "Low"}
FAILURE_NAMES = {FailureType.BUSINESS: "BusinessException", FailureType.TECHNICAL: "ApplicationException"}

# Items that are added or claimed together carry the same moments, all in UTC.
_shared_iso = lru_cache(maxsize=16)(iso)


def orchestrator_record(item: Item) -> dict[str, Any]:
    failure = item.failure
    return {
        "Id": item.id,
        "Key": item.key,
        "QueueDefinitionId": item.queue_id,
        "QueueName": item.queue,
        "Status": STATUS_NAMES[item.status],
        "Reference": item.reference,
        "Priority": PRIORITY_NAMES[item.priority],
        "DeferDate": iso(item.postpone_until),
        "DueDate": iso(item.deadline),
        "CreationTime": _shared_iso(item.created_at),
        "StartProcessing": _shared_iso(item.started_at),
        "EndProcessing": iso(item.ended_at),
        "Progress": item.progress,
        "RetryNumber": item.attempt - 1,
        "AncestorId": item.retry_of,
        "SpecificContent": item.specific_data,
        "Output": item.output,
        "Analytics": item.analytics,
        "ProcessingException": failure
        and {"Type": FAILURE_NAMES[failure.type], "Reason": failure.reason, "Details": failure.detail},
    }
