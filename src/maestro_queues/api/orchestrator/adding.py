"""Add one item, or many."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from maestro_queues.api.bodies import accepting
from maestro_queues.api.caller import Feeder
from maestro_queues.api.orchestrator.bodies import ItemData, Wire, item_from_row
from maestro_queues.api.orchestrator.protocol import CommitDeadline, code_of, existing, message_of, odata_router
from maestro_queues.api.orchestrator.records import item_record
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.batch import typed_payloads
from maestro_queues.operations.caller import Context
from maestro_queues.operations.commands.adding import check_batch
from maestro_queues.queues.add import add_item, add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.queue import Queue
from maestro_queues.store.transaction import Transaction

router = odata_router()

CommitType = Literal["AllOrNothing", "StopOnFirstFailure", "ProcessAllIndependently"]
Failures = dict[int, MaestroError]
"""By position in the request, from 0."""


class AddRequest(Wire):
    item_data: ItemData


class BulkRequest(Wire):
    queue_name: str
    commit_type: CommitType
    queue_items: list[Any]


@router.post("/Queues/UiPathODataSvc.AddQueueItem", status_code=201)
def add_queue_item(caller: Feeder, body: AddRequest) -> object:
    name, item = body.item_data.queue_name, body.item_data.as_item(caller.workspace.project.zone)

    def add(context: Context) -> object:
        with existing(name):
            queue = context.queue(name)
        typed = replace(item, specific_data=typed_payloads(context.project, queue)(item.specific_data))
        return item_record(context.viewer.show(context.item(add_item(context.tx, queue, typed))))

    with CommitDeadline(caller, add) as work:
        return caller.commit(work)


@router.post("/Queues/UiPathODataSvc.BulkAddQueueItems", openapi_extra=accepting())
def bulk_add_queue_items(caller: Feeder, body: BulkRequest) -> object:
    check_batch(body.queue_items)
    readable: dict[int, NewItem] = {}
    unreadable: Failures = {}
    zone = caller.workspace.project.zone
    for position, row in enumerate(body.queue_items):
        try:
            readable[position] = item_from_row(row, zone)
        except Invalid as error:
            unreadable[position] = error.with_traceback(None)

    def add(context: Context) -> object:
        with existing(body.queue_name):
            queue = context.queue(body.queue_name)
        typed, items, refused = typed_payloads(context.project, queue), {}, dict(unreadable)
        for position, item in readable.items():
            try:
                items[position] = replace(item, specific_data=typed(item.specific_data))
            except Invalid as error:
                refused[position] = error.with_traceback(None)
        added, failures = _commit(context.tx, queue, body.commit_type, items, refused)
        failed = [
            {"Ordinal": position + 1, "ErrorCode": code_of(error)[1], "ErrorMessage": message_of(error)}
            for position, error in sorted(failures.items())
        ]
        message = f"{added:,} of {len(body.queue_items):,} items were added." if failed else None
        return {"Success": not failed, "Message": message, "FailedItems": failed}

    with CommitDeadline(caller, add) as work:
        return caller.commit(work)


def _commit(
    tx: Transaction, queue: Queue, commit: CommitType, readable: dict[int, NewItem], unreadable: Failures
) -> tuple[int, Failures]:
    """How many were added, and the failures to report."""

    def store(positions: Sequence[int], whole: bool) -> tuple[int, Failures]:
        added = add_items(tx, queue, [readable[position] for position in positions], all_or_nothing=whole)
        return len(added.ids), {positions[index]: error for index, error in added.refused}

    if commit == "AllOrNothing" and unreadable:
        return 0, unreadable
    if commit != "StopOnFirstFailure":
        count, refused = store(list(readable), commit == "AllOrNothing")
        return count, unreadable | refused
    failures = unreadable
    while True:
        # Each round is all or nothing, and ends before the first failure that the last one found.
        first = min(failures, default=len(readable))
        count, refused = store(range(first), True)
        if not refused:
            return count, {first: failures[first]} if failures else {}
        failures = refused
