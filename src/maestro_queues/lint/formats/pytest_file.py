"""A file of pytest tests, one for each finding. Each fails until its finding is cured."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from maestro_queues.lint.finding import Finding, RunStep, one_line

_ASSERTIONS = {
    "unmarked-path": "assert len(run.marks) == 1",
    "double-mark": "assert len(run.marks) == 1",
    "missing-add": "assert run.adds or run.fault",
}


def as_pytest(findings: Sequence[Finding]) -> str:
    names = "Step, findings_in, replay" if any(each.run for each in findings) else "findings_in"
    head = '"""Written from the validator\'s findings. Paths start from the folder of this file."""\n'
    if findings:
        head += f"\nfrom pathlib import Path\n\nfrom maestro_queues.testing import {names}\n"
        head += "\nHERE = Path(__file__).parent\n"
    seen: Counter[str] = Counter()
    tests = []
    for finding in findings:
        name = re.sub(r"[^a-z0-9]+", "_", f"test_no_{finding.rule}_at_{finding.element or 'file'}".lower())
        seen[name] += 1
        numbered = name if seen[name] == 1 else f"{name}__{seen[name]}"
        tests.append(f"def {numbered}():\n" + "".join(f"    {line}\n" for line in _body(finding)))
    return "\n\n".join([head, *tests]).rstrip("\n")


def _body(finding: Finding) -> Iterator[str]:
    file = f"HERE / {_literal(finding.diagram.name if finding.diagram else finding.file)}"
    yield from (f"# {sentence}" for sentence in re.split(r"(?<=\.) (?=[A-Z])", one_line(finding.message)))
    if finding.run:
        yield "steps = ["
        yield from (f"    {_step(step)},  # {one_line(step.text)}" for step in finding.run)
        yield "]"
        # A finding in a called process has a run that starts in its caller.
        start = finding.diagram.name if finding.diagram else finding.file
        yield f"run = replay(HERE / {_literal(start)}, steps)"
        yield _ASSERTIONS.get(finding.rule, "assert not run.is_stuck, run.fault")
    # Where parallel branches race, the engine takes them in one order, and the validator in every order.
    yield f"assert ({_literal(finding.rule)}, {_literal(finding.element)}) not in findings_in({file})"


def _step(step: RunStep) -> str:
    given = {"flows": list(step.flows), "code": step.code, "count": step.count, "values": step.values}
    arguments = [_literal(step.element), *([_literal(step.action)] if step.action != "passes" else [])]
    arguments += [f"{name}={_literal(value)}" for name, value in given.items() if value or value == 0]
    return f"Step({', '.join(arguments)})"


def _literal(value: object) -> str:
    """As Python, whatever a diagram's names hold."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) and value.isprintable() else repr(value)
