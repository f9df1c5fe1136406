"""Items, their state table, claims, retries and history. Knows nothing of BPMN."""

from maestro_queues.queues.add import (
    MAX_BATCH,
    Added,
    BadReference,
    BatchTooLarge,
    MissingReference,
    add_item,
    add_items,
    check_item,
    check_payload,
)
from maestro_queues.queues.claim import (
    Claim,
    StaleClaim,
    any_ready,
    claim_for_instances,
    claim_next,
    next_due,
    outside_claim,
    promote_due,
    running_count,
)
from maestro_queues.queues.contract import BadSchema, ContractViolation
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.history import Event
from maestro_queues.queues.intervene import (
    KEEP,
    abandon_item,
    abandon_silent,
    change_item,
    delete_item,
    postpone_item,
    retry_item,
    review_item,
)
from maestro_queues.queues.item import Failure, FailureType, Item, NewItem, Priority, Status
from maestro_queues.queues.lookup import UnknownItem, attempts_of, get_item, item_from, select_items
from maestro_queues.queues.mark import Marked, fail, heartbeat, postpone, report_progress, succeed
from maestro_queues.queues.moves import IllegalMove, Move
from maestro_queues.queues.pause import pause_queue, resume_queue
from maestro_queues.queues.queue import Pause, Queue, UnknownQueue, find_queue, get_queue, list_queues, queue_by_id
from maestro_queues.queues.references import DuplicateReference

__all__ = [
    "KEEP",
    "MAX_BATCH",
    "Added",
    "BadReference",
    "BadSchema",
    "BatchTooLarge",
    "Claim",
    "ContractViolation",
    "Declaration",
    "DuplicateReference",
    "Event",
    "Failure",
    "FailureType",
    "IllegalMove",
    "Item",
    "Marked",
    "MissingReference",
    "Move",
    "NewItem",
    "Pause",
    "Priority",
    "Queue",
    "StaleClaim",
    "Status",
    "UnknownItem",
    "UnknownQueue",
    "abandon_item",
    "abandon_silent",
    "add_item",
    "add_items",
    "any_ready",
    "attempts_of",
    "change_item",
    "check_item",
    "check_payload",
    "claim_for_instances",
    "claim_next",
    "declare_queue",
    "delete_item",
    "fail",
    "find_queue",
    "get_item",
    "get_queue",
    "heartbeat",
    "item_from",
    "list_queues",
    "next_due",
    "outside_claim",
    "pause_queue",
    "postpone",
    "postpone_item",
    "promote_due",
    "queue_by_id",
    "report_progress",
    "resume_queue",
    "retry_item",
    "review_item",
    "running_count",
    "select_items",
    "succeed",
]
