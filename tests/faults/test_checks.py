"""Each of the harness's checks finds its own damage to a small, true story, and the performers are varied."""

import json
import tempfile
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from sqlalchemy import create_engine, text

from tests.faults import alerts, attachments, audit, effects, limits
from tests.faults.attachments import ATTACHED, INVOICE, MISREAD, RECEIPT, content_of
from tests.faults.ledger import Effect
from tests.faults.performers import IDEMPOTENT, NEITHER, ONCE, REPORT, Step, generate_performers
from tests.faults.storm import PERFORMERS
from tests.faults.workload import TELLS_SUCCESS, Plan

STEPS = [
    Step(id="check", declared=IDEMPOTENT),
    Step(id="pay", declared=ONCE, loop="sequential", after=("check",)),
    Step(id="book", declared=NEITHER, after=("check", "pay")),
    Step(id="mail", declared=NEITHER, after=("check", "pay", "book")),
    Step(id="log_out", declared=IDEMPOTENT, always=True, after=("check", "pay", "book", "mail")),
]


def entry(attempt, step, kind="effect", line=None, round=None, key=None):
    return Effect(step, "R0", attempt, f"i{attempt}", key or f"{step} {round}", 1, kind, line, round)


# `mail` refuses the first attempt. An operator retries it with --resume.
PAID = [entry(1, "pay", line="a", round=round) for round in (0, 1)]
FIRST = [entry(1, "check"), *PAID, entry(1, "book"), entry(1, "mail", "refuse"), entry(1, "log_out")]
LEDGER = [*FIRST, entry(2, "check"), entry(2, REPORT, ATTACHED), entry(2, "mail"), entry(2, "log_out")]
OUTPUT = json.dumps({"check": "i2", "book": "i1", "mail": "i2", "log_out": "i2"})
TABLES = [
    "CREATE TABLE items (id, reference, status, attempt, retries_used, failure_reason, in_doubt, output)",
    "INSERT INTO items VALUES (1, 'R0', 'retried', 1, 0, 'planned refusal', NULL, NULL),"
    f" (2, 'R0', 'successful', 2, 0, NULL, NULL, '{OUTPUT}')",
    "CREATE TABLE instances AS SELECT 'i2' id, 1 ended_at",
    "CREATE TABLE state_entries (instance_id)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, item_id, instance_id, element, kind, status, agent, at)",
    "INSERT INTO events (item_id, instance_id, kind, status) VALUES"
    " (1, NULL, 'added', 'new'), (1, 'i1', 'claimed', 'in_progress'), (1, 'i1', 'failed', 'failed'),"
    " (1, NULL, 'retried', 'retried'),"
    " (2, NULL, 'added', 'new'), (2, 'i2', 'claimed', 'in_progress'), (2, 'i2', 'succeeded', 'successful')",
    "UPDATE events SET agent = 'operator' WHERE kind = 'retried'",
    "CREATE TABLE attachments (item_id, file_name, place)",
    f"INSERT INTO attachments VALUES (1, '{INVOICE}', 'q/invoice'), (2, '{RECEIPT}', 'q/receipt')",
    "CREATE TABLE loose_files AS SELECT 'upload' key, 'q/unused' place",
]
PLANS = {"R0": Plan(TELLS_SUCCESS, STEPS, {"lines": ["a", "a"], "supplier": "u", "has_invoice": True})}
HEARD = [(alerts.FAILED, 1), (alerts.SUCCESSFUL, 2)]
FILES = {"invoice": content_of("R0", INVOICE), "receipt": content_of("R0", RECEIPT), "upload.partial": b"half"}
BOOKED_AGAIN = """UPDATE items SET output = replace(output, '"i1"', '"i2"')"""


def broken(damage="SELECT 1", ledger=LEDGER, repeats=(), heard=HEARD, files=FILES):
    with create_engine("sqlite://").connect() as connection, tempfile.TemporaryDirectory() as store:
        Path(store, "q").mkdir()
        for name, content in files.items():
            Path(store, "q", name).write_bytes(content)
        for statement in [*TABLES, damage]:
            connection.execute(text(statement))
        found, _ = audit.audit(connection, PLANS, ledger, repeats, heard, Path(store))
    return {check for check, cases in found.items() if cases}


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("SELECT 1", set()),
        (
            "DELETE FROM items WHERE id = 2",
            {audit.LOST, alerts.FALSE_ALERT, attachments.MISSING_FILE, attachments.STRAY_FILE},
        ),
        ("UPDATE instances SET ended_at = NULL", {audit.IN_PROGRESS}),
        ("INSERT INTO state_entries VALUES ('i2')", {audit.IN_PROGRESS}),
        ("UPDATE items SET in_doubt = 'pay'", {audit.IN_PROGRESS}),
        ("UPDATE items SET status = 'in_progress' WHERE id = 2", {audit.LOST, audit.IN_PROGRESS, audit.ILLEGAL}),
        ("INSERT INTO events (item_id, kind) VALUES (2, 'failed')", {audit.TWO_MARKS}),
        ("DELETE FROM events WHERE kind = 'claimed'", {audit.ILLEGAL}),
        ("UPDATE events SET instance_id = 'another' WHERE kind = 'failed'", {audit.ILLEGAL}),
        ("UPDATE items SET failure_reason = 'outcome unknown' WHERE id = 1", {audit.UNEXPLAINED}),
        ("UPDATE events SET agent = 'worker'", {audit.WRONG_RETRY, alerts.FALSE_ALERT}),
        ("INSERT INTO events (item_id, kind) VALUES (1, 'in_doubt')", {alerts.LOST_ALERT}),
        ("DELETE FROM attachments WHERE item_id = 1", {attachments.MISSING_FILE, attachments.STRAY_FILE}),
        ("DELETE FROM attachments WHERE item_id = 2", {attachments.MISSING_FILE, attachments.STRAY_FILE}),
        ("DELETE FROM loose_files", {attachments.STRAY_FILE}),
        (BOOKED_AGAIN, {effects.WRONG_RESULT}),
    ],
)
def test_each_check_finds_its_own_damage_to_the_database(damage, expected):
    assert broken(damage) == expected


@pytest.mark.parametrize(
    ("ledger", "expected"),
    [
        ([*LEDGER, entry(2, "pay", line="a", round=0)], effects.REPEATED),
        ([*LEDGER, entry(2, "mail")], effects.REPEATED),
        ([*LEDGER, entry(2, "check")], effects.RERUN),
        ([each for each in LEDGER if each != PAID[1]], effects.MISSING),
        (LEDGER[:-2] + LEDGER[-1:], effects.MISSING),
        ([entry(1, "check", "defer"), *LEDGER], effects.AFTER_REFUSAL),
        ([*LEDGER, entry(2, REPORT, MISREAD)], attachments.CORRUPT_FILE),
        ([*LEDGER, entry(2, "log_out", "raise")], effects.FALSE_SUCCESS),
        ([*LEDGER, entry(2, "pay", line="a", round=0, key="a new key")], effects.WRONG_KEY),
        ([each._replace(key="book None") if each.step == "mail" else each for each in LEDGER], effects.WRONG_KEY),
    ],
)
def test_each_check_finds_its_own_damage_to_the_ledger(ledger, expected):
    assert broken(ledger=ledger) == {expected}


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ({"heard": HEARD[:1]}, alerts.LOST_ALERT),
        ({"heard": HEARD[1:]}, alerts.LOST_ALERT),
        ({"heard": [*HEARD, HEARD[0]]}, alerts.FALSE_ALERT),
        ({"heard": [*HEARD, (alerts.SUCCESSFUL, 1)]}, alerts.FALSE_ALERT),
        ({"files": {"receipt": FILES["receipt"]}}, attachments.MISSING_FILE),
        ({"files": FILES | {"receipt": FILES["receipt"][:-1]}}, attachments.CORRUPT_FILE),
        ({"files": FILES | {"other.partial": b"half"}}, attachments.STRAY_FILE),
    ],
)
def test_each_check_finds_its_own_damage_to_the_alerts_and_the_files(damage, expected):
    assert broken(**damage) == {expected}


@pytest.mark.parametrize(
    ("queue", "order", "gap", "also", "expected"),
    [
        # A letter is an item's first step, and its capital that item's report. Only `a` and `b` share a key.
        (limits.EXCLUSIVE, "acdACDbB", 0, None, set()),
        (limits.EXCLUSIVE, "abAB", 0, None, {limits.SAME_KEY}),
        (limits.EXCLUSIVE, "abBA", 0, "recovered", {limits.SAME_KEY}),
        (limits.EXCLUSIVE, "abBA", 0, "waiting", set()),
        (limits.EXCLUSIVE, "baAB", 0, "waiting", {limits.SAME_KEY}),
        (limits.CAPPED, "abcAdBCD", 0, None, set()),
        (limits.CAPPED, "abcdABCD", 0, None, {limits.TOO_MANY}),
        (limits.CAPPED, "abcdABCD", 0, "recovered", set()),
        (limits.RATED, "abcdef", 40_000, None, set()),
        (limits.RATED, "abcdef", 39_999, None, {limits.TOO_FAST}),
    ],
)
def test_each_limit_may_be_reached_and_not_passed(queue, order, gap, also, expected):
    """`gap` is the microseconds between starts, and `also` what else happened to `a`."""
    names = sorted(set(order.lower()))
    plans = {name: Plan(queue, [], {"supplier": max(name, "b")}) for name in names}
    ledger = [Effect(REPORT if each.isupper() else "check", *[each.lower()] * 4, pid=1) for each in order]
    histories = {
        name: [
            SimpleNamespace(kind=kind, instance_id=name, at=place * gap)
            for kind in ("claimed", also if name == "a" else None, "succeeded")
        ]
        for place, name in enumerate(names)
    }
    items = [SimpleNamespace(id=name, reference=name) for name in names]
    found, _ = limits.check_limits(plans, items, histories, ledger)
    assert {check for check, cases in found.items() if cases} == expected


def test_an_operators_repeat_allows_one_more_effect_of_an_undeclared_step_only():
    again = [*LEDGER, entry(2, "book")]
    assert broken(BOOKED_AGAIN, again, repeats={1}) == set()
    assert broken(BOOKED_AGAIN, again) == {effects.REPEATED}
    assert broken(BOOKED_AGAIN, [*again, entry(2, "book")], repeats={1}) == {effects.REPEATED}
    assert broken(BOOKED_AGAIN, [*again, entry(2, "pay", line="a", round=0)], repeats={1}) == {effects.REPEATED}


@pytest.mark.parametrize("seed", range(5))
def test_every_seed_has_every_declaration_and_every_kind_of_loop(seed):
    steps = [step for performer in generate_performers(Random(seed), PERFORMERS) for step in performer.steps]
    assert {step.declared for step in steps} == {IDEMPOTENT, ONCE, NEITHER}
    assert {step.loop for step in steps} == {None, "sequential", "parallel"}
    assert {step.always for step in steps} == {False, True}
