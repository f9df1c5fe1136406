"""Random performers: nested blocks of every kind, with marks, handlers and stray flows thrown in."""

import itertools
import random

from tests.engine import diagrams as d

CONDITIONS = ("=vars.a == true", "=vars.a != true", "=vars.n > 1", "=vars.n <= 1", "=vars.b == true && vars.n == 0")


class _Drawing:
    conditions = CONDITIONS

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.budget = self.random.randint(3, 9)

    def name(self, prefix):
        return f"{prefix}_{next(self.numbers)}"

    def chance(self, probability):
        return self.random.random() < probability

    def scope(self, start, marks):
        """The parts of a scope that should mark if `marks`, and usually does."""
        parts = []
        first, last = self.block(parts, marks)
        parts.append(f"{start} > {first}")
        self.finish(parts, last)
        if self.budget > 0 and self.chance(0.35):
            self.budget -= 1
            name, (trigger, interrupting) = self.name("net"), self.trigger()
            inside = self.scope(f"start_{name}", marks and interrupting)
            parts.append(d.event_subprocess(name, trigger, *inside, interrupting=interrupting))
        return parts

    def finish(self, parts, last):
        end = self.name("end")
        if self.chance(0.2):
            parts.append(d.node("endEvent", end, self.random.choice((d.terminate(), d.error("Bad")))))
        parts.append(f"{last} > {end}")

    def trigger(self):
        if self.chance(0.5):
            return d.error(self.random.choice((None, "Bad"))), True
        return self.random.choice((d.timer("PT1H"), d.timer("PT1H"), d.message("Stop"))), self.chance(0.7)

    def block(self, parts, marks):
        self.budget -= 1
        marks = marks != self.chance(0.03)
        kinds = (self.series, self.split, self.split, self.split, self.loop, self.subprocess, self.task)
        return (self.random.choice(kinds) if self.budget > 0 else self.task)(parts, marks)

    def task(self, parts, marks):
        name = self.name(self.random.choice(("set_successful", "set_failed")) if marks else "step")
        if marks or self.chance(0.3):
            parts.append(d.node("serviceTask", name))
        else:
            sets = d.assign(name, a=self.random.choice(("true", "false")))
            parts.append(self.random.choice((d.job(name), d.job(name, outputs={"n": "=result.n"}), sets)))
        if not marks:
            self.guard(parts, name, marks)
        return name, name

    def guard(self, parts, host, marks):
        if self.chance(0.15):
            name, (trigger, interrupting) = self.name("on"), self.trigger()
            first, last = self.block(parts, interrupting and (marks or self.chance(0.7)))
            parts += [d.boundary(name, host, trigger, interrupting=interrupting), f"{name} > {first}"]
            self.finish(parts, last)

    def series(self, parts, marks):
        late = self.chance(0.8)
        (first, middle), (next_, last) = self.block(parts, marks and not late), self.block(parts, marks and late)
        parts.append(f"{middle} > {next_}")
        return first, last

    def split(self, parts, marks):
        kind = self.random.choice(("parallel", "parallel", "exclusive", "inclusive"))
        fork, join = self.name("fork"), self.name("join")
        closing = self.random.choice(("parallel", "exclusive", "inclusive")) if self.chance(0.1) else kind
        for index in range(self.random.choice((2, 2, 3))):
            first, last = self.block(parts, marks and (kind == "exclusive" or index == 0))
            if index == 0:
                parts.append(d.gateway(kind, fork, default=first if kind != "parallel" else None))
            parts.append(
                d.flow(fork, first, self.random.choice(self.conditions) if index and kind != "parallel" else None)
            )
            if index and self.chance(0.1):
                self.finish(parts, last)
            else:
                parts.append(f"{last} > {join}")
        parts.append(d.gateway(closing, join))
        return fork, join

    def loop(self, parts, marks):
        again, gate = self.name("again"), self.name("gate")
        (first, last), (after, end) = self.block(parts, False), self.task(parts, marks)
        parts += [d.gateway("exclusive", again), d.gateway("exclusive", gate, default=after)]
        parts += [
            f"{again} > {first}",
            f"{last} > {gate} > {after}",
            d.flow(gate, again, self.random.choice(self.conditions)),
        ]
        return again, end

    def subprocess(self, parts, marks):
        name, inside = self.name("sub"), self.scope(self.name("start"), marks)
        if self.chance(0.1 if marks else 0.4):
            loops = (d.each(count=2), d.each(count=2, sequential=True), d.repeat("=vars.b == true", maximum=2))
            inside.append(self.random.choice(loops))
        parts.append(d.subprocess(name, *inside))
        self.guard(parts, name, marks)
        return name, name


def random_performer(seed):
    declared = d.variables(d.variable("a", "boolean"), d.variable("b", "boolean"), d.variable("n", "integer"))
    return d.process(declared, *_Drawing(seed).scope("start", True))


def wide_performer(branches=12, tasks=5, *extras, branch=None):
    """Parallel branches of tasks, and then the pattern's gateway and marks. `branch` redraws a branch's middle."""
    parts = []
    for number in range(branches):
        names = [f"task_{number}_{step}" for step in range(tasks)]
        parts += branch(number, names) if branch else [" > ".join(names)]
        parts += [f"fork > {names[0]}", f"{names[-1]} > join"]
    return d.process(
        d.gateway("parallel", "fork"),
        d.gateway("parallel", "join"),
        d.gateway("exclusive", "outcome_gate", default="set_successful"),
        "start > fork",
        "join > outcome_gate > set_successful > end_succeeded",
        d.flow("outcome_gate", "set_failed", '=vars.itemOutcome == "failure"'),
        "set_failed > end_failed",
        *parts,
        *extras,
    )


FAILURE_NET = d.event_subprocess("net", d.error(), "start_net > set_failed_2 > end_net")
