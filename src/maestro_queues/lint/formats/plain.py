"""The formats that are a line, or an object, for each finding."""

import json
from collections.abc import Sequence

from maestro_queues.lint.finding import Finding, one_line


def as_text(findings: Sequence[Finding]) -> str:
    return "\n".join(map(str, findings))


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps([finding.as_json() for finding in findings], indent=2)


def as_github(findings: Sequence[Finding]) -> str:
    """Workflow commands, which GitHub shows as annotations on the lines."""
    return "\n".join(map(_annotation, findings))


def summary(findings: Sequence[Finding], files: int) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    counts = ((errors, "error"), (len(findings) - errors, "warning"), (files, "file"))
    errors_text, warnings_text, files_text = (f"{count:,} {noun}{'s' * (count != 1)}" for count, noun in counts)
    return f"{errors_text} and {warnings_text} in {files_text}."


def _annotation(finding: Finding) -> str:
    lines = [finding.message, *(f"{number}. {step.text}" for number, step in enumerate(finding.run, 1))]
    message = "%0A".join(one_line(line).replace("%", "%25") for line in lines)
    title = f"{finding.rule} ({finding.element})" if finding.element else finding.rule
    return (
        f"::{finding.severity} file={_property(finding.file)},line={finding.line},title={_property(title)}::{message}"
    )


def _property(text: str) -> str:
    return one_line(text).replace("%", "%25").replace(":", "%3A").replace(",", "%2C")
