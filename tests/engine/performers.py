"""The validator's random performers, with more kinds of step: people, loops, skips, links and races."""

from tests.engine import diagrams as d
from tests.lint.generated import _Drawing


class _Varied(_Drawing):
    def task(self, parts, marks):
        if marks or self.chance(0.6):
            return super().task(parts, marks)
        name = self.name("step")
        kind = self.random.choice(("person", "skip", "each", "link", "race"))
        if kind == "link":
            parts += [d.node("intermediateThrowEvent", name, d.link(name)), d.catch(f"{name}_on", d.link(name))]
            return name, f"{name}_on"
        if kind == "race":
            parts += [d.gateway("eventBased", name), d.gateway("exclusive", f"{name}_on")]
            parts += [d.catch(f"{name}_late", d.timer("PT1H")), d.catch(f"{name}_told", d.message("Go"))]
            parts += [f"{name} > {name}_told > {name}_on", f"{name} > {name}_late"]
            if self.chance(0.8):
                parts.append(f"{name}_late > {name}_on")
            return name, f"{name}_on"
        steps = {
            "person": d.node("userTask", name),
            "skip": d.job(name, skip=self.random.choice(self.conditions)),
            "each": d.job(name, d.each(count=2, sequential=self.chance(0.5))),
        }
        parts.append(steps[kind])
        self.guard(parts, name, marks)
        return name, name

    def guard(self, parts, host, marks):
        # The validator lets any task fail or time out at a boundary drawn on it. An assignment of literals cannot.
        if not any(
            getattr(part, "id", None) == host and "BPMN.Variables" in part and "<task " in part[:8] for part in parts
        ):
            super().guard(parts, host, marks)


class _Refusing(_Varied):
    """Its conditions read the outcome, its assignments set it, and it may postpone."""

    conditions = tuple(
        f'=vars.itemOutcome {test} "{word}"' for test in ("==", "!=") for word in ("success", "failure", "defer")
    )

    def task(self, parts, marks):
        if marks:
            return self.ending(parts)
        if self.chance(0.8):
            return super().task(parts, marks)
        name = self.name("note")
        parts.append(d.assign(name, itemOutcome=self.random.choice(("success", "success", "failure", "defer"))))
        return name, name

    def ending(self, parts):
        """Two gateways in a row. Whether a run misses its mark depends on the outcome that the second one sees."""
        one, two, after, first, second = map(self.name, ("one", "two", "after", "postpone", "set_successful"))
        word = self.random.choice(("defer", "defer", "defer", "failure"))
        between = self.name("between")
        second_holds = self.random.choice((f'!= "{word}"', f'!= "{word}"', '== "success"'))
        parts += [
            *(d.gateway("exclusive", *pair) for pair in ((one, between), (two, after), (after,))),
            d.assign(between, itemOutcome="success") if self.chance(0.3) else d.gateway("exclusive", between),
            d.flow(one, first, f'=vars.itemOutcome == "{word}"'),
            d.flow(two, second, f"=vars.itemOutcome {second_holds}"),
            *(f"{one} > {between} > {two} > {after}", f"{first} > {after}", f"{second} > {after}"),
        ]
        return one, after


def refusing_performer(seed):
    declared = d.variables(d.variable("itemOutcome", default="success"), d.variable("a", "boolean"))
    return d.process(declared, *_Refusing(seed).scope("start", True))


def varied_performer(seed):
    declared = d.variables(d.variable("a", "boolean"), d.variable("b", "boolean"), d.variable("n", "integer"))
    return d.process(declared, *_Varied(seed).scope("start", True))
