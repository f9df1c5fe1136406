"""An instance while a worker holds it. Nothing here touches the database."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from maestro_queues.diagram.effects import READING_METHODS, RepeatPolicy
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.journal import Journal
from maestro_queues.engine.requests import AddItems, Call, HttpCall, HumanTask, Request, StepError
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.item import Item
from maestro_queues.queues.orchestrator_shape import orchestrator_record
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.driver import Answer, Driver
from maestro_queues.runtime.hooks import DEFAULT_HOOKS, Hooks
from maestro_queues.runtime.progress import Adds, Effect, Effects, Inquiry, Steps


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
    hooks: Hooks = DEFAULT_HOOKS
    advanced_at: datetime | None = None
    """By the database's clock, for a step that runs outside any transaction."""

    driver: Driver = field(init=False)
    journal: Journal | None = None
    """Once its state is large. See `saved_states`."""
    steps: Steps = field(default_factory=Steps)
    adds: Adds = field(default_factory=Adds)
    effects: Effects = field(default_factory=Effects)

    @property
    def engine(self) -> Instance:
        return self.driver.engine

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
    def is_idle(self) -> bool:
        return not (self.driver.can_advance or self.steps.queued or self.steps.started or self.adds.feeding)

    def engine_settings(self, item: Item | None) -> dict[str, Any]:
        deployment = self.deployment
        metadata: dict[str, Any] = {"InstanceId": self.id, "ProcessKey": deployment.name}
        if item is not None:
            metadata |= {"QueueItem": orchestrator_record(item), "ExternalId": item.reference}
        zone, always = deployment.project.zone, deployment.always_steps
        return {"metadata": metadata, "bindings": deployment.bindings, "zone": zone, "always": always}

    def advance(self, now: datetime) -> None:
        self.advanced_at = now
        self.driver.advance(now, self.hooks.before_answer)

    def effect_of(self, request: Request, policy: RepeatPolicy) -> Effect:
        position, round = self.deployment.positions[request.element], self.engine.round_of(request.id)
        return Effect(request.element, request.occurrence, round, position, policy is RepeatPolicy.ONCE)

    def watch_key(self, request: Request) -> bool:
        """For an idempotent step. False if nothing that it does can depend on its id or its round's element."""
        round = self.engine.round_of(request.id)
        is_http = isinstance(request, HttpCall)
        has_key = isinstance(request, Call) or (is_http and self.deployment.handler_of(request.element) is not None)
        only_asks = isinstance(request, HumanTask) or (
            isinstance(request, HttpCall) and request.method.upper() in READING_METHODS
        )
        if only_asks or not (has_key or round):
            return False
        # Apart from the step's own row, which it has if it is ever declared otherwise.
        occurrence, position = f"{request.occurrence}:key", self.deployment.positions[request.element]
        self.effects.idempotent[request.id] = Effect(request.element, occurrence, round, position)
        return True

    def progress_as_json(self) -> dict[str, Any]:
        adds, effects, started = self.adds, self.effects, self.steps.started
        progress = {
            "started": sorted(started),
            "answers": [
                [request_id, result, error and asdict(error)] for request_id, result, error in self.driver.answers
            ],
            "feeding": adds.feeding,
            "singles": adds.singles,
            "source_spoiled": adds.source_spoiled,
            "source_report": adds.source_report,
            "effects": {each: effects.open[each] for each in (*started, *adds.feeding) if each in effects.open},
            "idempotent": {
                each: effect
                for each in (*started, *adds.feeding)
                if (effect := effects.idempotent.get(each)) is not None and effect.round
            },
            "recorded": effects.recorded,
            "had_doubt": effects.had_doubt,
            "inquiries": [[effect, asdict(inquiry)] for effect, inquiry in effects.inquiries.items()],
            "reviewed": effects.reviewed,
        }
        return {name: value for name, value in progress.items() if value}

    def load_progress(self, progress: dict[str, Any]) -> None:
        """After the engine is restored, sort its open requests as they were."""
        answers = self.driver.answers
        answers += (
            Answer(id_, result, error and StepError(**error)) for id_, result, error in progress.get("answers", ())
        )
        self.steps = Steps(started=set(progress.get("started", ())))
        self.adds = Adds(
            progress.get("feeding", {}),
            progress.get("singles", 0),
            "source_spoiled" in progress,
            progress.get("source_report"),
        )
        self.effects = Effects(
            open=effects_under_way(progress),
            idempotent=effects_under_way(progress, "idempotent"),
            recorded="recorded" in progress,
            had_doubt="had_doubt" in progress,
            inquiries={Effect(*effect): Inquiry(**inquiry) for effect, inquiry in progress.get("inquiries", ())},
            reviewed="reviewed" in progress,
        )
        answered = {answer.request_id for answer in answers}
        for request in self.engine.requests.values():
            if not isinstance(request, (Call, HttpCall)):
                if not isinstance(request, AddItems) or request.wait:
                    self.steps.waits.add(request.id)
            elif request.id not in answered:
                if request.id not in self.steps.started:
                    self.steps.queued[request.id] = request
                # By today's declaration: the handler may have been edited since.
                self.effects.open.pop(request.id, None)
                if self.claim and (policy := self.deployment.policy_of(request)) is not RepeatPolicy.IDEMPOTENT:
                    self.effects.open[request.id] = self.effect_of(request, policy)
                elif self.claim:
                    self.watch_key(request)


def effects_under_way(progress: dict[str, Any], part: str = "effects") -> dict[str, Effect]:
    """Those that would be cut off if the instance were stopped as it is stored."""
    return {request_id: Effect(*effect) for request_id, effect in progress.get(part, {}).items()}
