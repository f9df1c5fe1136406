"""Items and queues as Orchestrator's records."""

import base64
import hashlib
import uuid
import zlib
from typing import Any

from maestro_queues.jsondata import dumps
from maestro_queues.queues.item import Item
from maestro_queues.queues.orchestrator_shape import FAILURE_NAMES, orchestrator_record
from maestro_queues.queues.queue import Queue
from maestro_queues.times import iso

REVIEW_NAMES = {None: "None", "in_review": "InReview", "verified": "Verified", "retried": "Retried"}
FOLDER_ID = 1
"""There are no folders here, but some clients need a queue to be in one."""

_NOT_KEPT = (
    *("OrganizationUnitFullyQualifiedName", "ReviewerUser", "ReviewerUserId"),
    *("ManualAncestorId", "ManualRetryNumber", "SecondsInPreviousAttempts"),
)
ITEM_FIELDS = (
    *("Id", "Key", "UniqueKey", "RowVersion", "QueueDefinitionId", "QueueName", "OrganizationUnitId", "Reference"),
    *("Status", "ReviewStatus", "Priority", "Progress", "RetryNumber", "AncestorId", "Robot", "Encrypted"),
    *("CreationTime", "DeferDate", "DueDate", "RiskSlaDate", "StartProcessing", "EndProcessing"),
    *("SpecificContent", "SpecificData", "Output", "OutputData", "Analytics", "AnalyticsData"),
    *("ProcessingException", "ProcessingExceptionType"),
    *_NOT_KEPT,
)
QUEUE_FIELDS = (
    *("Id", "Key", "Name", "Description", "OrganizationUnitId", "CreationTime", "EnforceUniqueReference", "Encrypted"),
    *("AcceptAutomaticallyRetry", "RetryAbandonedItems", "MaxNumberOfRetries", "SlaInMinutes", "RiskSlaInMinutes"),
    *("SpecificDataJsonSchema", "OutputDataJsonSchema", "AnalyticsDataJsonSchema"),
    "OrganizationUnitFullyQualifiedName",
)
ROBOT_FIELDS = ("Id", "Name", "MachineName")


def item_record(item: Item) -> dict[str, Any]:
    """Shows all that the item holds: mask it first."""
    record = orchestrator_record(item)
    if item.failure is not None:
        record["ProcessingException"]["CreationTime"] = iso(item.ended_at)
    state = repr((item.id, item.status, item.review, item.postponements)).encode()
    return record | {
        "UniqueKey": str(uuid.uuid5(uuid.UUID(item.key), str(item.attempt))),
        "RowVersion": base64.b64encode(hashlib.sha256(state).digest()[:8]).decode(),
        "OrganizationUnitId": FOLDER_ID,
        "Encrypted": False,
        "ReviewStatus": REVIEW_NAMES[item.review],
        "Robot": item.agent and {"Id": robot_id(item.agent), "Name": item.agent, "MachineName": item.machine},
        "RiskSlaDate": iso(item.risk_sla_date),
        "SpecificData": _mirrored(item.specific_data),
        "OutputData": _mirrored(item.output),
        "AnalyticsData": _mirrored(item.analytics),
        "ProcessingExceptionType": item.failure and FAILURE_NAMES[item.failure.type],
        **dict.fromkeys(_NOT_KEPT),
    }


def queue_record(queue: Queue) -> dict[str, Any]:
    policy = queue.policy
    return {
        "Id": queue.id,
        "Key": queue.key,
        "Name": queue.name,
        "Description": policy.description,
        "OrganizationUnitId": FOLDER_ID,
        "OrganizationUnitFullyQualifiedName": None,
        "CreationTime": iso(queue.created_at),
        "EnforceUniqueReference": policy.unique_reference != "off",
        "Encrypted": False,
        "AcceptAutomaticallyRetry": policy.max_retries > 0,
        "RetryAbandonedItems": policy.retry_abandoned,
        "MaxNumberOfRetries": policy.max_retries,
        "SlaInMinutes": 0,
        "RiskSlaInMinutes": 0,
        "SpecificDataJsonSchema": None if queue.schema is None else dumps(queue.schema),
        "OutputDataJsonSchema": None if queue.output_schema is None else dumps(queue.output_schema),
        "AnalyticsDataJsonSchema": None if queue.analytics_schema is None else dumps(queue.analytics_schema),
    }


def robot_id(agent: str) -> int:
    """Robots have only names here, so the number is made from the name."""
    return zlib.crc32(agent.encode()) >> 1


def _mirrored(content: Any) -> str | None:
    return None if content is None else dumps({"DynamicProperties": content})
