"""An instance while a worker holds it. Nothing here touches the database.

A step that leaves the process (a handler, an HTTP request) goes from `queued` to `started` in a checkpoint, and
only then runs. So after a crash, a started step with no answer is exactly one whose outcome is unknown.
"""

from collections import deque
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from maestro_queues.engine.instance import Instance
from maestro_queues.engine.requests import AddItems, AwaitMessage, Call, HttpCall, HumanTask, Request, StepError, Timer
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.item import Item
from maestro_queues.queues.orchestrator_shape import orchestrator_record
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.deployment import Deployment

FAN_OUT = 32
"""The most steps of one instance that run at the same moment."""

Step = Call | HttpCall
DEFERRED_REQUESTS = (Call, HttpCall, Timer, AwaitMessage, HumanTask)
"""Those whose answer comes in a later transaction. The rest are served at once."""


class Answer(NamedTuple):
    request_id: str
    result: Any = None
    error: StepError | None = None


@dataclass(kw_only=True, eq=False, slots=True)
class Run:
    id: str
    deployment: Deployment
    deployment_id: int
    queue: Queue | None = None
    claim: Claim | None = None
    dispatch_id: int | None = None
    epoch: int = 1
    recoveries: int = 0
    mark: str | None = None
    stored: bool = False
    engine: Instance = field(init=False)

    answers: deque[Answer] = field(default_factory=deque)
    moved: bool = True
    """Whether the engine has something to do without a further answer."""
    changed: bool = True
    """Whether the engine's state differs from the stored one."""
    opened: list[Request] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    answered: list[str] = field(default_factory=list)

    queued: dict[str, Step] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    waits: set[str] = field(default_factory=set)
    feeding: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The report so far of each add that takes more than one batch."""
    singles: int = 0
    """How many items a dispatcher has added one by one, which numbers their rows."""
    source_spoiled: bool = False

    @property
    def item(self) -> Item | None:
        return self.claim.item if self.claim else None

    @property
    def item_id(self) -> int | None:
        return self.claim.item.id if self.claim else None

    @property
    def queue_id(self) -> int | None:
        return self.queue.id if self.queue else None

    @property
    def can_advance(self) -> bool:
        return (self.moved or bool(self.answers)) and self.engine.status == "running"

    @property
    def is_idle(self) -> bool:
        return not (self.can_advance or self.queued or self.started or self.feeding)

    def engine_settings(self, item: Item | None) -> dict[str, Any]:
        metadata: dict[str, Any] = {"InstanceId": self.id, "ProcessKey": self.deployment.name}
        if item is not None:
            metadata |= {"QueueItem": orchestrator_record(item), "ExternalId": item.reference}
        return {"metadata": metadata, "bindings": self.deployment.bindings, "zone": self.deployment.project.zone}

    def advance(self, now: datetime) -> None:
        """Apply answers one at a time, and stop at a request that is served at once.

        The validator's proof takes a mark to need no time, so no timer or result may overtake one.
        """
        engine = self.engine
        while self.can_advance:
            if not self.moved:
                request_id, result, error = self.answers.popleft()
                if self.deployment.on_answer is not None and request_id in engine.requests:
                    self.deployment.on_answer(engine.requests[request_id])
                if not (engine.complete(request_id, result) if error is None else engine.fail(request_id, error)):
                    continue
                self.answered.append(request_id)
            self.moved, self.changed = False, True
            engine.advance(now)
            opened, withdrawn = engine.take_changes()
            self.opened += opened
            self.withdrawn += withdrawn
            if not all(isinstance(request, DEFERRED_REQUESTS) for request in opened):
                return

    def serve(self, request: Request, result: Any = None, error: StepError | None = None) -> None:
        """Answer a request ahead of every answer that waits its turn."""
        if error is None:
            self.engine.complete(request.id, result)
        else:
            self.engine.fail(request.id, error)
        self.moved = self.changed = True

    def start_steps(self) -> list[Step]:
        steps = list(islice(self.queued.values(), max(0, FAN_OUT - len(self.started))))
        for step in steps:
            del self.queued[step.id]
            self.started.add(step.id)
        return steps

    def is_idempotent(self, step: Step) -> bool:
        node = self.deployment.program.diagram.nodes[step.element]
        if self.deployment.reads_source(node):
            return True
        if (handler := self.deployment.handlers.find(node.id, node.name, node.type)) is not None:
            return handler.idempotent
        return isinstance(step, HttpCall) and step.is_safe

    def steps_as_json(self) -> dict[str, Any]:
        steps = {
            "started": sorted(self.started),
            "answers": [
                [answer.request_id, answer.result, answer.error and asdict(answer.error)] for answer in self.answers
            ],
            "feeding": self.feeding,
            "singles": self.singles,
            "source_spoiled": self.source_spoiled,
        }
        return {name: value for name, value in steps.items() if value}

    def load_steps(self, steps: dict[str, Any]) -> None:
        """After the engine is restored, sort its open requests as they were."""
        self.started = set(steps.get("started", ()))
        self.answers = deque(
            Answer(id_, result, error and StepError(**error)) for id_, result, error in steps.get("answers", ())
        )
        self.feeding = steps.get("feeding", {})
        self.singles = steps.get("singles", 0)
        self.source_spoiled = steps.get("source_spoiled", False)
        under_way = self.started | {answer.request_id for answer in self.answers}
        for request in self.engine.requests.values():
            if isinstance(request, (Call, HttpCall)):
                if request.id not in under_way:
                    self.queued[request.id] = request
            elif not isinstance(request, AddItems) or request.wait:
                self.waits.add(request.id)
