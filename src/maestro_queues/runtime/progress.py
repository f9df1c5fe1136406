"""What the runtime keeps about an instance beside the engine's state: its steps, its adds and its effects."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from maestro_queues.engine.requests import Call, HttpCall
from maestro_queues.project.quotations import Quotations
from maestro_queues.queues.steps import StepRecord, StepState, step_label

FAN_OUT = 32
"""The most steps of one instance that run at the same moment."""

Step = Call | HttpCall


@dataclass(slots=True)
class Steps:
    """A step that leaves the process goes from `queued` to `started` in a checkpoint, and only then runs.

    So after a crash, a started step with no answer is exactly one whose outcome is unknown.
    """

    queued: dict[str, Step] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    waits: set[str] = field(default_factory=set)
    more_due: bool = False
    """Whether some of the waits are known to have answers that it has not collected."""

    def start(self, may_start: Callable[[Step], bool] | None = None) -> list[Step]:
        steps = list(filter(may_start, islice(self.queued.values(), max(0, FAN_OUT - len(self.started)))))
        for step in steps:
            del self.queued[step.id]
            self.started.add(step.id)
        return steps

    def restart(self, steps: Iterable[Step]) -> None:
        """Queue again steps that are stored as started, but are known not to be running and safe to run."""
        again = {step.id: step for step in steps}
        self.started.difference_update(again)
        self.queued = again | self.queued


@dataclass(slots=True)
class InHand:
    """The values that a performer has had, kept between its adds so that a loop of them reads each value once."""

    unread: set[int]
    """The retry chains whose values are still to be read."""
    queue_ids: set[int]
    """Where the values came from."""
    fields: dict[int, Sequence[str]] = field(default_factory=dict)
    """The sensitive fields of those queues, and of those that they inherit from, by id."""
    sources: dict[int, Any] = field(default_factory=dict)
    """By identity: a variable's value is replaced, and never changed."""
    quotations: Quotations = field(default_factory=lambda: Quotations(frozenset()))

    def add(self, source: Any) -> None:
        if id(source) not in self.sources:
            self.sources[id(source)] = source
            self.quotations.add_fields_of(source)


@dataclass(slots=True)
class Adds:
    feeding: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The report so far of each add that takes more than one batch."""
    singles: int = 0
    """How many values that came from no file it has added, which numbers their rows."""
    source_spoiled: bool = False
    source_report: dict[str, Any] | None = None
    """Of what the reader rejected, until an add has made it part of its result."""
    in_hand: InHand | None = None
    """Not stored. `inheritance` reads it anew after a restart."""


class Effect(NamedTuple):
    """One visit to a step that may not simply run again."""

    element: str
    occurrence: str
    round: int | None = None
    position: str | None = None
    once: bool = False

    @property
    def label(self) -> str:
        return step_label(self.element, self.round)

    def record(self, state: StepState, instance_id: str, result: Any = None) -> StepRecord:
        return StepRecord(**self._asdict(), state=state, instance_id=instance_id, result=result)


@dataclass(slots=True)
class Inquiry:
    """An error path that is finding out whether a cut-off step took effect. See `caught_doubts`."""

    asker: str | None = None
    """The first step on that path."""
    request_id: str | None = None
    is_unanswered: bool = False
    has_other_cause: bool = False
    """Something else has happened for which the item may fail or be postponed."""


@dataclass(slots=True)
class Effects:
    open: dict[str, Effect] = field(default_factory=dict)
    """By request: those that have been let through, and have no answer yet."""
    idempotent: dict[str, Effect] = field(default_factory=dict)
    """Likewise for idempotent steps that may be safe to run again only under the same key."""
    unwritten: dict[Effect, tuple[StepState, Any]] = field(default_factory=dict)
    """Held back until the end of the transaction, since an item that succeeds in it needs no record."""
    recorded: bool = False
    """Whether this instance has written to its item's record."""
    had_doubt: bool = False
    inquiries: dict[Effect, Inquiry] = field(default_factory=dict)
    reviewed: bool = False
    """Whether the earlier deliveries' record has been checked against this version of the diagram."""
    doubt_changed: bool = False
    """Within this transaction."""
    shared: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """By variable, the large value that it last put in the record, and that row's occurrence."""
    digests: dict[str, tuple[Any, str]] = field(default_factory=dict)
    """By name, the value that a numbered round was last given, and its digest."""

    def key_used(self, request_id: str) -> None:
        if (effect := self.idempotent.get(request_id)) is not None:
            self.unwritten[effect] = (StepState.KEY_USED, None)

    def doubt(self, effect: Effect) -> None:
        self.unwritten[effect] = (StepState.IN_DOUBT, None)
        self.had_doubt = self.doubt_changed = True
