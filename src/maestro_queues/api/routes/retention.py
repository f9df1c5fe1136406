"""Apply a queue's retention ahead of its next pass."""

from dataclasses import asdict

from maestro_queues.api.caller import Admin, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.shapes import Reply
from maestro_queues.operations import retention
from maestro_queues.operations.retention import Purged, purge_all_expired

router = api_router("Operating")


class Expired(Reply):
    items: int


@router.get("/queues/{queue}/expired")
def count_expired(caller: Reader, queue: str) -> Expired:
    """How many items the queue's retention would remove now."""
    with caller.read() as tx:
        return Expired(items=retention.count_expired(tx, caller.principal.queue(tx, queue)))


@router.post("/queues/{queue}/purge", response_model=Purged)
def purge_expired(caller: Admin, queue: str) -> object:
    """Remove them, with the dispatch reports of that age. The archive, if there is one, is written first."""
    workspace = caller.workspace
    with caller.read() as tx:
        target = caller.principal.queue(tx, queue)
    return caller.act_in_steps(lambda: asdict(purge_all_expired(workspace.database, workspace.project, target)))
