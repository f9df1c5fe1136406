"""Start the project's dispatchers, send messages, and read the reports."""

from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import Field

from maestro_queues import jsondata
from maestro_queues.api.caller import Caller, Feeder, Reader
from maestro_queues.api.guard import api_router
from maestro_queues.api.item_shapes import RejectedRow
from maestro_queues.api.shapes import LARGEST_ID, Body, Id, PageSize, Reply
from maestro_queues.errors import NotFound, did_you_mean
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.intake import dispatches
from maestro_queues.runtime import messages, start
from maestro_queues.runtime.deployment import Deployment, load_dispatcher
from maestro_queues.store.transaction import Transaction

router = api_router("Dispatchers and messages")


class Dispatcher(Reply):
    name: str
    queue: str | None
    schedule: str | None


class Start(Body):
    inputs: dict[str, Any] = Field(default={})
    """Values for the diagram's variables. They are data, and are never evaluated."""


class Started(Reply):
    dispatcher: str
    dispatch_id: int
    instance_id: str


class DispatchSummary(Reply):
    id: int
    dispatcher: str | None
    """Null for a file that was added directly."""
    queue: str | None
    source: str | None
    trigger: str
    instance_id: str | None
    agent: str
    read: int
    added: int
    duplicates: int
    rejected: int
    error: str | None
    started_at: datetime
    ended_at: datetime | None
    """Null until it has finished."""


class Dispatch(DispatchSummary):
    rejected: list[RejectedRow]  # type: ignore[assignment]
    warnings: list[str]


class Message(Body):
    name: str = Field(examples=["payment-received"])
    correlation: str | None = None
    payload: Any = None


class Delivery(Reply):
    outcome: Literal["delivered", "started", "kept"]
    """To an instance that waited; to dispatchers that it starts; or kept for a later wait, for `message_ttl`."""
    instance_id: str | None
    started: list[Started]


@router.get("/dispatchers", response_model=list[Dispatcher])
def list_dispatchers(caller: Reader) -> object:
    """Those of maestro.toml that feed only this token's queues."""
    with caller.read() as tx:
        allowed = _dispatchers(tx, caller)
    settings = caller.workspace.project.settings.dispatchers
    return [
        {"name": name, "queue": each.source_queue, "schedule": settings[name].schedule}
        for name, each in allowed.items()
    ]


@router.post("/dispatchers/{dispatcher}/start", response_model=Started, status_code=202)
def start_dispatcher(caller: Feeder, dispatcher: str, body: Start | None = None) -> object:
    """A worker runs it. Follow it at `/dispatches/{dispatch_id}`."""
    with caller.read() as tx:
        allowed = _dispatchers(tx, caller)
    if dispatcher not in allowed:
        raise NotFound(f"There is no dispatcher '{dispatcher:.200}'.{did_you_mean(dispatcher[:200], allowed)}")
    allowed[dispatcher].check_source()
    inputs = jsondata.plain((body or Start()).inputs, "an input", wrapping=4)
    return caller.act(
        lambda tx: asdict(start.start_dispatcher(tx, allowed[dispatcher], trigger="the API", inputs=inputs))
    )


@router.get("/queues/{queue}/dispatches", response_model=list[DispatchSummary])
def list_dispatches(
    caller: Reader,
    queue: str,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID, description="The last id of the page before.")] = None,
    limit: PageSize = 100,
) -> object:
    """Dispatcher runs and uploads, newest first."""
    with caller.read() as tx:
        found = dispatches.list_dispatches(
            tx, queue_id=caller.principal.queue(tx, queue).id, before=before, limit=limit
        )
        return [each.as_json() for each in map(caller.masking(tx).dispatch, found)]


@router.get("/dispatches/{dispatch_id}", response_model=Dispatch)
def get_dispatch(caller: Reader, dispatch_id: Id) -> object:
    """One run or upload, with its rejected rows."""
    with caller.read() as tx:
        return caller.masking(tx).dispatch(caller.principal.dispatch(tx, dispatch_id)).as_json()


@router.post("/messages", response_model=Delivery)
def send_message(caller: Feeder, body: Message) -> object:
    """A message may reach an instance of any queue, so the token must not be limited to some."""
    caller.principal.require_every_queue("send messages")

    def send(tx: Transaction) -> object:
        project = caller.workspace.project
        return messages.send_message(
            tx, project, body.name, correlation=body.correlation, payload=body.payload
        ).as_json()

    return caller.act(send)


def _dispatchers(tx: Transaction, caller: Caller) -> dict[str, Deployment]:
    project = caller.workspace.project
    loaded = {name: load_dispatcher(project, name, Handlers()) for name in project.settings.dispatchers}
    return {name: each for name, each in loaded.items() if caller.principal.may_run(tx, each)}
