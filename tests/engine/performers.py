"""The validator's random performers, with more kinds of step: people, loops, skips, links and races."""

from tests.engine import diagrams as d
from tests.lint.generated import CONDITIONS, _Drawing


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
            "skip": d.job(name, skip=self.random.choice(CONDITIONS)),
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


def varied_performer(seed):
    declared = d.variables(d.variable("a", "boolean"), d.variable("b", "boolean"), d.variable("n", "integer"))
    return d.process(declared, *_Varied(seed).scope("start", True))
