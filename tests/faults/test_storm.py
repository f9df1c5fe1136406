"""The short run of the harness, and proof that each of its checks can fail."""

import sys

import pytest
from sqlalchemy import create_engine, text

from tests.faults import audit
from tests.faults.ledger import Effect
from tests.faults.storm import FREEZE, run_storm
from tests.faults.workload import IDEMPOTENT, NOT_IDEMPOTENT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The harness limits and signals as Linux does.")


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_every_item_is_marked_exactly_once_through_every_kind_of_fault(kind, tmp_path, request):
    if kind == "postgresql":
        request.getfixturevalue("postgres_programs")
    report = run_storm(tmp_path, kind, items=1000, faults=7, seed=2, lease=1.5)

    assert report.broken == {}
    assert (report.faults.total(), len(report.faults)) == (7, 4)
    assert report.happened["recoveries"] and report.happened["steps interrupted"]


def test_without_fencing_the_harness_finds_items_marked_twice(tmp_path_factory, postgres_programs):
    # A worker frozen inside a transaction loses that, and so does no harm. Slow handlers keep it mostly outside.
    settings = {"items": 200, "faults": 4, "lease": 1, "slowness": 0.1, "fencing": False, "kinds": [FREEZE]}
    reports = (run_storm(tmp_path_factory.mktemp("storm"), "postgresql", seed=seed, **settings) for seed in range(8))
    assert any(audit.TWO_MARKS in report.broken for report in reports)


PLAN = {"R0": {"errors": 0, "refused": False}}
EFFECTS = [Effect(step, "R0", 1, "instance", "key", 1) for step in IDEMPOTENT + NOT_IDEMPOTENT]
TABLES = [
    "CREATE TABLE items AS SELECT 1 id, 'R0' reference, 'successful' status, 1 attempt, NULL failure_reason",
    "CREATE TABLE instances AS SELECT 'instance' id, 1 ended_at",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, item_id DEFAULT 1, instance_id, element, kind, status)",
    "INSERT INTO events (instance_id, kind, status) VALUES (NULL, 'added', 'new'),"
    " ('instance', 'claimed', 'in_progress'), ('instance', 'succeeded', 'successful')",
]


@pytest.mark.parametrize(
    ("damage", "effects", "expected"),
    [
        ("SELECT 1", EFFECTS, set()),
        ("DELETE FROM items", EFFECTS, {audit.LOST}),
        ("UPDATE instances SET ended_at = NULL", EFFECTS, {audit.IN_PROGRESS}),
        ("UPDATE items SET status = 'in_progress'", EFFECTS, {audit.LOST, audit.IN_PROGRESS, audit.ILLEGAL}),
        ("INSERT INTO events (kind) VALUES ('failed')", EFFECTS, {audit.TWO_MARKS}),
        ("DELETE FROM events WHERE kind = 'claimed'", EFFECTS, {audit.ILLEGAL}),
        ("UPDATE events SET instance_id = 'another' WHERE kind = 'succeeded'", EFFECTS, {audit.ILLEGAL}),
        ("SELECT 1", [*EFFECTS, EFFECTS[-1]], {audit.RUN_TWICE}),
        ("SELECT 1", [*EFFECTS, EFFECTS[0]], {audit.RERUN}),
        ("SELECT 1", EFFECTS[:-1], {audit.WRONG_OUTCOME}),
    ],
)
def test_each_check_finds_its_own_damage(damage, effects, expected):
    with create_engine("sqlite://").connect() as connection:
        for statement in [*TABLES, damage]:
            connection.execute(text(statement))
        found, _ = audit.audit(connection, PLAN, effects)
    assert {check for check, cases in found.items() if cases} == expected
