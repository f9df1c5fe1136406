"""`try` for a DMN file."""

import json
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any

from maestro_queues.cli.display import print_json, remark, say
from maestro_queues.diagram.decisions import read_call
from maestro_queues.diagram.dmn.deciding import decide
from maestro_queues.diagram.dmn.document import DecisionFile
from maestro_queues.diagram.document import read_bytes
from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.expressions.errors import EvaluationError


def try_decisions(path: Path, wanted: str | None, inputs: dict[str, Any], zone: tzinfo, *, as_json: bool) -> int:
    """Returns the exit code."""
    file = DecisionFile(read_bytes(path, str(path)), str(path))
    ids = {key: each.id for each in file.decisions for key in (each.name, each.id)}
    if wanted is not None and wanted not in ids:
        raise NotFound(f"{path} has no decision '{wanted}'.{did_you_mean(wanted, ids)}")
    call = read_call(file, ids[wanted] if wanted else "")
    unread = [name for name in inputs if name not in call.inputs]
    for name in unread:
        remark(f"Warning: no decision reads the input '{name}'.{did_you_mean(name, call.inputs)}")
    if missing := [name for name in call.inputs if name not in inputs]:
        raise Invalid(f"{path} also reads: {', '.join(missing)}. Give each as --input NAME=JSON, which may be null.")
    try:
        values, fired = decide(call.decisions, inputs, datetime.now(UTC).astimezone(zone))
    except EvaluationError as error:
        remark(str(error))
        if as_json:
            print_json({"decisions": {}, "error": {"code": error.code, "message": str(error)}})
        return 1
    if as_json:
        print_json({"decisions": {each.name: value for each, value in values.items()}})
        return 0
    rules = {each.decision: f"  [{each}]" for each in fired}
    for decision, value in values.items():
        say(f"{decision.name} = {json.dumps(value, ensure_ascii=False)}{rules.get(decision.name, '')}")
    return 0
