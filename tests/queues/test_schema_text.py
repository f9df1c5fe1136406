"""Formats and patterns mean what JSON Schema says."""

import pytest

from maestro_queues.queues.contract import BadSchema, check_schema, schema_errors


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"format": "date-time"}, "2026-07-10T14:30:00-03:00", "banana"),
        ({"format": "time"}, "14:30:00", "25:00:00"),
        ({"format": "uri"}, "urn:isbn:1", "banana"),
        ({"format": "duration"}, "P1DT2H", "PT"),
        ({"format": "hostname"}, "banana", "ba nana"),
        ({"pattern": r"^\p{L}+$"}, "São", "S4"),
        ({"pattern": r"^(?<year>\d{4})$"}, "2026", "２０２６"),
        ({"pattern": r"^[\w.]+\b\D$"}, "a.b!", "é!"),
        ({"pattern": r"^(?!0)(?<n>\d)\k<n>$"}, "11", "11\n"),
        ({"patternProperties": {r"^(?<n>\d)$": {}}, "additionalProperties": False}, {"1": 0}, {"１": 0}),
        ({"pattern": r"^(?=\p{Lu})."}, "É", "é"),
    ],
)
def test_what_passes(schema, good, bad):
    check_schema(schema, "The schema")
    assert not schema_errors(schema, good)
    assert schema_errors(schema, bad)


def test_a_broken_pattern_is_refused():
    with pytest.raises(BadSchema):
        check_schema({"pattern": "(a"}, "The schema")
