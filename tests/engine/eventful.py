"""Random performers with calls, signals, escalations, conditions, multiple events, transactions and compensation."""

from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.lint.generated import _Drawing

_DECLARED = d.variables(d.variable("a", "boolean"), d.variable("b", "boolean"), d.variable("n", "integer"))


class _Eventful(_Drawing):
    def __init__(self, seed):
        super().__init__(seed)
        self.called = {}

    def event(self, *more):
        signal, condition = e.signal(self.random.choice("ST")), e.conditional(self.random.choice(self.conditions))
        return self.random.choice((signal, signal, condition, *more))

    def trigger(self):
        if self.chance(0.25):
            return super().trigger()
        events = [self.event(e.escalation(), e.escalation("Up"))]
        if self.chance(0.2):
            events.append(self.event(d.timer("PT1H"), d.message("Stop")))
        return "".join(events), self.chance(0.6)

    def block(self, parts, marks):
        if self.budget <= 1 or self.chance(0.55):
            return super().block(parts, marks)
        self.budget -= 1
        return self.random.choice((self.call, self.transaction, self.subprocess, self.signalled))(parts, marks)

    def task(self, parts, marks):
        if marks or self.chance(0.55):
            name, _ = super().task(parts, marks)
            if not marks and self.chance(0.3):
                inside = (f"{self.name('start')} > {self.name('step')}",) * self.chance(0.3)
                parts += e.undone_by(name, self.name("undo"), *inside)
            return name, name
        name = self.name("event")
        throws = (e.signal("S"), e.signal("T"), e.escalation("Up"), e.compensate(), e.signal("S") + d.message("Out"))
        if self.chance(0.7):
            parts.append(e.throw(name, self.random.choice(throws)))
        else:
            events = {self.event(d.timer("PT1H")) for _ in range(self.random.choice((1, 1, 2)))}
            parts.append(d.node("intermediateCatchEvent", name, *sorted(events), parallelMultiple=self.chance(0.5)))
        return name, name

    def signalled(self, parts, marks):
        """One branch waits for what the other throws, at once or at a gateway where it races a timer."""
        fork, join, race, wait, late, throw, merge = map(self.name, ("fork", "join", "race", "on", "on", "go", "merge"))
        (first, last), (after, end) = self.block(parts, False), self.block(parts, marks)
        parts += [d.gateway("parallel", fork), d.gateway("parallel", join), d.gateway("exclusive", merge)]
        parts += [d.catch(wait, e.signal("S")), e.throw(throw, e.signal("S")), f"{fork} > {first}"]
        parts += [f"{last} > {throw} > {join}", f"{wait} > {merge} > {after}", f"{end} > {join}"]
        if self.chance(0.5):
            parts += [d.gateway("eventBased", race), d.catch(late, d.timer("PT1H"))]
            parts += [f"{fork} > {race} > {wait}", f"{race} > {late} > {merge}"]
        else:
            parts.append(f"{fork} > {wait}")
        return fork, join

    def call(self, parts, marks):
        name, process = self.name("call"), self.name("Called")
        self.called[process] = [_DECLARED, *self.scope(self.name("start"), marks)]
        arguments = {"a": "=vars.b", "b": "=vars.a", "n": "=vars.n"}
        parts.append(self.random.choice((e.call(name, process), e.typed_call(name, process, arguments, a="=a"))))
        self.guard(parts, name, marks)
        return name, name

    def transaction(self, parts, marks):
        name, gate, cancel, end, on, merge = map(self.name, ("deal", "gate", "cancel", "end", "on", "merge"))
        inside = []
        first, last = self.block(inside, False)
        inside += [f"{self.name('start')} > {first}", f"{last} > {gate} > {end}", e.end(cancel, e.cancel())]
        inside += [d.gateway("exclusive", gate, default=end), d.flow(gate, cancel, self.random.choice(self.conditions))]
        (kept, one), (undone, other) = self.task(parts, marks), self.block(parts, marks)
        parts += [e.transaction(name, *inside), d.boundary(on, name, e.cancel()), d.gateway("exclusive", merge)]
        parts += [f"{name} > {kept}", f"{on} > {undone}", f"{one} > {merge}", f"{other} > {merge}"]
        return name, merge


def eventful_performer(seed):
    drawing = _Eventful(seed)
    main = [_DECLARED, *drawing.scope("start", True)]
    return e.linked(e.file(Main=main, **drawing.called), f"seed {seed}")
