"""The `format`s of JSON Schema. jsonschema checks most, given the packages that we depend on for it."""

import re
from datetime import time

from jsonschema import Draft202012Validator, FormatChecker

from maestro_queues.queues.schema_patterns import matcher

_TIME = re.compile(r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[-+][0-9]{2}:[0-5][0-9])?")
_DURATION = re.compile(r"P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)", re.ASCII)

FORMATS = FormatChecker(())
FORMATS.checkers = dict(Draft202012Validator.FORMAT_CHECKER.checkers)


@FORMATS.checks("time", raises=ValueError)
def _is_time(value: object) -> bool:
    """The offset may be left out, since a time of day in a spreadsheet has none."""
    return not isinstance(value, str) or bool(_TIME.fullmatch(value.upper()) and time.fromisoformat(value.upper()))


@FORMATS.checks("duration")
def _is_duration(value: object) -> bool:
    return not isinstance(value, str) or bool(_DURATION.fullmatch(value))


@FORMATS.checks("regex", raises=re.error)
def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or matcher(value) is not None
