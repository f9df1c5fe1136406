"""Performers generated from a seed: steps of every declaration, alone, in loops and on parallel branches."""

from dataclasses import dataclass, field
from itertools import count

from tests.engine import diagrams as d

IDEMPOTENT, ONCE, NEITHER = "idempotent", "once", "neither"
LIST, REPORT = "list_lines", "report"
"""The first and the last step of every generated performer. Both are idempotent."""
ONLY = "only_step"

_SHAPES = ("step", "sequential", "parallel", "fork")


@dataclass(frozen=True, kw_only=True)
class Step:
    id: str
    declared: str
    always: bool = False
    loop: str | None = None
    """Over the item's lines: "sequential" or "parallel"."""
    has_timeout: bool = False
    after: tuple = ()
    """The steps that the token passes on its way to this one."""


@dataclass(kw_only=True)
class Performer:
    name: str
    steps: list = field(default_factory=list)
    parts: list = field(default_factory=list)

    @property
    def diagram(self):
        return d.process(*self.parts)

    @property
    def has_one_step(self):
        return len(self.steps) == 1


def one_step_performer():
    """As the pattern has it. The runtime takes short cuts for it, which no generated performer meets."""
    return Performer(name="plain", steps=[Step(id=ONLY, declared=NEITHER)], parts=[f"start > {ONLY}", *_marks(ONLY)])


def generate_performers(random, number):
    """Between them they have every shape and declaration, since both are dealt from decks."""
    shapes, declarations = _deck(random, _SHAPES), _deck(random, (IDEMPOTENT, ONCE, NEITHER))
    return [_Builder(f"q{place}", random, declarations).build(shapes, place) for place in range(number)]


def result_of(step, instance):
    """It names the instance that did the step. The report gathers these into the item's output."""
    return {"itemOutput": {step: instance}} if step == ONLY else {f"by_{step}": instance}


def _marks(source):
    return [
        f"{source} > outcome > set_successful > end",
        d.gateway("exclusive", "outcome", default="set_successful"),
        d.flow("outcome", "set_failed", '=vars.itemOutcome == "failure"'),
        d.flow("outcome", "postpone", '=vars.itemOutcome == "defer"'),
        "set_failed > end_failed",
        "postpone > end_postponed",
    ]


def _deck(random, cards):
    while True:
        yield from random.sample(cards, len(cards))


class _Builder:
    def __init__(self, name, random, declarations):
        self._performer, self._random, self._declarations = Performer(name=name), random, declarations
        self._numbers = count(1)

    def build(self, shapes, place):
        """Every second has a failure net. The last of four has JavaScript, which is run outside the transaction."""
        parts = self._performer.parts
        stages = [next(shapes) for _ in range(self._random.randint(2, 3))]
        for extra in ("timer", "clean-up"):
            stages.insert(self._random.randint(1, len(stages)), extra)
        last = LIST
        for stage in stages:
            last = self._stage(stage, last, javascript=place % 4 == 3)
        parts += [f"start > {LIST}", f"{last} > {REPORT}", *_marks(REPORT)]
        if place % 2:
            parts.append(d.event_subprocess("net", d.error(), "start_net > set_failed_2 > end_net"))
        return self._performer

    def _stage(self, shape, source, *, javascript):
        """Returns the element at which it ends."""
        parts, before = self._performer.parts, tuple(step.id for step in self._performer.steps)
        if shape == "timer":
            waits = "=js:[true].includes(vars.queueItem.waits)" if javascript else "=vars.queueItem.waits == true"
            parts += [f"{source} > slow > merge", d.flow("slow", "pause", waits), "pause > merge"]
            parts += [d.gateway("exclusive", "slow", default="merge"), d.gateway("exclusive", "merge")]
            parts.append(d.catch("pause", d.timer("PT1S")))
            return "merge"
        if shape == "fork":
            fork, join = (f"{kind}{next(self._numbers)}" for kind in ("fork", "join"))
            parts += [f"{source} > {fork}", d.gateway("parallel", fork), d.gateway("parallel", join)]
            first = self._step(fork, before)
            for end in (self._step(first, (*before, first)), self._step(fork, before)):
                parts.append(f"{end} > {join}")
            return join
        loop = shape if shape in ("sequential", "parallel") else None
        return self._step(source, before, loop=loop, always=shape == "clean-up")

    def _step(self, source, after, *, loop=None, always=False):
        declared = next(self._declarations)
        name = f"{self._performer.name}_{declared}_{next(self._numbers)}"
        timed = self._random.random() < 0.5
        self._performer.steps.append(
            Step(id=name, declared=declared, always=always, loop=loop, has_timeout=timed, after=after)
        )
        rounds = [d.each("=vars.lines", sequential=loop == "sequential")] if loop else []
        self._performer.parts += [d.node("serviceTask", name, *rounds), f"{source} > {name}"]
        return name
