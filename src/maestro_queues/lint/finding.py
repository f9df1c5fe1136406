"""What the validator reports."""

from dataclasses import dataclass, field
from typing import Any, Literal

from maestro_queues.diagram.graph import Diagram

Severity = Literal["error", "warning"]


@dataclass(frozen=True, kw_only=True)
class RunStep:
    """One step of a run, with the choice made there."""

    element: str
    line: int
    action: str
    """`passes`, `throws` (a task fails), `signals` (a signal or an escalation is thrown), `fires` (an event is
    caught), `skips`, `enters`, `repeats`, `completes` or `stalls` (no flow can be taken)."""
    text: str
    file: str | None = None
    """That of the called process which the step is in."""
    flows: tuple[str, ...] = ()
    """The sequence flows taken."""
    code: str | None = None
    """The code of the error thrown. None on a `throws` is any code that no handler names."""
    count: int | None = None
    """The elements of a multi-instance activity."""
    values: dict[str, Any] = field(default_factory=dict)
    """Values that make the step choose as it does, by path: `{"vars.itemOutcome": "defer"}`."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    file: str
    line: int
    element: str | None
    rule: str
    severity: Severity
    message: str
    """The cause, then the cure."""
    run: tuple[RunStep, ...] = ()
    """The shortest run that shows it, for the rules of the proof."""
    diagram: Diagram | None = field(default=None, compare=False, repr=False)
    """The one that has its element and its run."""

    @property
    def trace(self) -> tuple[str, ...]:
        return tuple(step.element for step in self.run)

    def file_of(self, step: RunStep) -> str:
        return step.file or (self.diagram.name if self.diagram else self.file)

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "line": self.line,
            "element": self.element,
            "rule": self.rule,
            "severity": self.severity,
            "message": self.message,
            "trace": list(self.trace),
            "run": [{**vars(step), "flows": list(step.flows)} for step in self.run],
        }

    def __str__(self) -> str:
        element = f" ({self.element})" if self.element else ""
        lines = [f"{self.file}:{self.line}: {self.severity} {self.rule}{element}: {self.message}"]
        for number, step in enumerate(self.run, 1):
            file = self.file_of(step)
            lines.append(f"  {number:>3}. {step.text} ({'line ' if file == self.file else f'{file}:'}{step.line})")
        return "\n".join(map(one_line, lines))


def one_line(text: str) -> str:
    """Names come from the diagram. None of them may move the cursor, or start a line that CI takes as a command."""
    flat = " ".join(text.splitlines()).replace("\t", " ")
    return "".join(each if each.isprintable() or each == "\xa0" else ascii(each)[1:-1] for each in flat)
