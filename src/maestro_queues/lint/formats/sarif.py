"""SARIF 2.1.0, as code scanning reads it. A finding's run becomes a code flow."""

import hashlib
import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from maestro_queues.lint.finding import Finding
from maestro_queues.lint.rule import all_rules

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def as_sarif(findings: Sequence[Finding]) -> str:
    rules = [
        {
            "id": rule.name,
            "shortDescription": _message(rule.summary),
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in all_rules().values()
    ]
    driver = {"name": "maestro-queues", "version": version("maestro-queues"), "rules": rules}
    run = {"tool": {"driver": driver}, "results": [_result(finding) for finding in findings]}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(finding: Finding) -> dict[str, Any]:
    # A modeler reorders the file whenever it saves, so a finding is known by its element and not by its line.
    identity = json.dumps([finding.rule, finding.element, finding.message])
    result = {
        "ruleId": finding.rule,
        "ruleIndex": list(all_rules()).index(finding.rule),
        "level": finding.severity,
        "message": _message(finding.message),
        "locations": [_location(finding.file, finding.line, finding.element)],
        "partialFingerprints": {"element/v1": hashlib.sha256(identity.encode()).hexdigest()},
    }
    if finding.run:
        steps = [
            {"location": {**_location(finding.file_of(step), step.line, step.element), "message": _message(step.text)}}
            for step in finding.run
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _location(file: str, line: int, element: str | None) -> dict[str, Any]:
    location: dict[str, Any] = {
        "physicalLocation": {"artifactLocation": {"uri": _uri(file)}, "region": {"startLine": line}}
    }
    if element:
        location["logicalLocations"] = [{"name": element, "kind": "element"}]
    return location


def _uri(file: str) -> str:
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")


def _message(text: str) -> dict[str, str]:
    # SARIF reads `{0}` as a placeholder and `[text](target)` as a link, even in plain text.
    escaped = text.replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", escaped) if "](" in text else escaped}
