"""Process instances, and the tasks at which they wait for a person."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from maestro_queues.api.caller import Caller, Operator, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import InstanceReply, InstanceSummary
from maestro_queues.api.shapes import LARGEST_ID, Body, Id, PageSize, Reply
from maestro_queues.runtime import human_tasks, records
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.store.transaction import Transaction

router = api_router("Instances and human tasks")

_CURSOR = "The `next_cursor` of the page before."


class InstancePage(Reply):
    instances: list[InstanceSummary]
    next_cursor: str | None


class HumanTask(Reply):
    id: int
    title: str
    element: str
    instance_id: str
    queue: str | None
    item_id: int | None
    reference: str | None
    options: list[str]
    inputs: dict[str, Any]
    fields: dict[str, str]
    """The answers that the diagram reads besides the action, each with its type."""
    assignee: str | None
    priority: str | None
    created_at: datetime


class TaskPage(Reply):
    tasks: list[HumanTask]
    next_cursor: int | None


class Decision(Body):
    action: str | None = Field(None, max_length=1000, examples=["Approve"])
    """One of the task's `options`."""
    answers: dict[str, Any] = Field({})


@router.get("/instances", response_model=InstancePage)
def list_instances(
    caller: Reader,
    queue: str | None = None,
    status: InstanceStatus | None = None,
    item_id: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
    cursor: Annotated[str | None, Query(description=_CURSOR)] = None,
    limit: PageSize = 100,
) -> object:
    """Newest first."""
    with caller.read() as tx:
        found = records.list_instances(
            tx, status=status, queue_ids=_queue_ids(tx, caller, queue), item_id=item_id, before=cursor, limit=limit + 1
        )
        shown = [instance.as_json() for instance in caller.masking(tx).instances(found[:limit])]
    return {"instances": shown, "next_cursor": shown[-1]["id"] if len(found) > limit else None}


@router.get("/instances/{instance_id}", response_model=InstanceReply)
def get_instance(caller: Reader, instance_id: str) -> object:
    """With its path, its variables and what it waits for."""
    with caller.read() as tx:
        return caller.masking(tx).instances([caller.principal.instance(tx, instance_id)])[0].as_json()


@router.get("/tasks", response_model=TaskPage)
def list_tasks(
    caller: Reader,
    queue: str | None = None,
    cursor: Annotated[int, Query(ge=0, le=LARGEST_ID, description=_CURSOR)] = 0,
    limit: PageSize = 100,
) -> object:
    """Open human tasks, oldest first."""
    with caller.read() as tx:
        found = human_tasks.list_tasks(tx, queue_ids=_queue_ids(tx, caller, queue), after=cursor, limit=limit + 1)
        shown = [task.as_json() for task in caller.masking(tx).tasks(found[:limit])]
    return {"tasks": shown, "next_cursor": shown[-1]["id"] if len(found) > limit else None}


@router.get("/tasks/{task_id}", response_model=HumanTask)
def get_task(caller: Reader, task_id: Id) -> object:
    """An open human task."""
    with caller.read() as tx:
        return caller.masking(tx).tasks([caller.principal.task(tx, task_id)])[0].as_json()


@router.post("/tasks/{task_id}/complete", status_code=204)
def complete_task(caller: Operator, task_id: Id, body: Decision) -> None:
    """Record a decision. A worker then carries the instance on."""

    def complete(tx: Transaction) -> None:
        human_tasks.complete_task(tx, caller.principal.task(tx, task_id).id, action=body.action, answers=body.answers)

    caller.act(complete)


def _queue_ids(tx: Transaction, caller: Caller, queue: str | None) -> frozenset[int] | None:
    return caller.principal.queue_ids if queue is None else frozenset([caller.principal.queue(tx, queue).id])
