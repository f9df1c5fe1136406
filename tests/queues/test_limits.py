import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from maestro_queues.errors import Invalid
from maestro_queues.queues import expiry
from maestro_queues.queues.add import add_item, add_items
from maestro_queues.queues.exclusive_keys import key_of, note_moved, set_keys
from maestro_queues.queues.intervene import change_item, delete_item, postpone_item, retry_item
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.queues.mark import fail, postpone, succeed
from maestro_queues.queues.pause import pause_queue, resume_queue
from maestro_queues.queues.tables import key_positions
from maestro_queues.runtime.admission import claim_next, holding_back, next_items, next_start
from maestro_queues.store.connect import LockBusy
from tests.queues.desk import TECHNICAL, Desk


def add(desk, *references, **fields):
    """The first letter of a reference is its supplier."""
    return [desk.add(each, specific_data={"supplier": each[0]}, **fields) for each in references]


def upcoming(desk):
    return [item.reference for item in desk.on_queue(next_items, 100)]


def move_clock_to(desk, moment):
    desk.database.clock.advance(moment - desk.later())


def test_a_busy_key_holds_up_only_its_own_items(database):
    desk = Desk(database, exclusive_by="supplier", sensitive=("supplier",))
    add(desk, "Z1", "Z2", "Z3", "B1")
    first = desk.claim()
    assert upcoming(desk) == desk.claim_all() == ["B1"]
    held = desk.on_queue(holding_back)
    assert held.limit == "exclusive_by" and "item 1" in held.explanation and "Z" not in held.explanation
    desk.on_queue(succeed, first)
    assert desk.on_queue(holding_back) is None
    assert desk.claim(reference="Z3") is None
    assert desk.claim(prefix="Z").item.reference == "Z2"
    assert desk.claim(reference="Z3") is None and desk.claim() is None


def test_values_that_files_spell_differently_are_one_key(database):
    desk = Desk(database, exclusive_by="supplier.tax_id")
    payloads = [{"supplier": {"tax_id": 42}}, {"Supplier": {"Tax ID": " 42"}}, {"supplier.tax_id": 42.0}]
    payloads += [{"supplier": {"tax_id": "042"}}, {}, {"supplier": None}, {"supplier": {"tax_id": ""}}]
    for number, payload in enumerate(payloads):
        desk.add(str(number), specific_data=payload)
    assert desk.claim_all() == ["0", "3", "4"]


def test_a_field_that_the_schema_spells_otherwise_is_refused(database):
    with pytest.raises(Invalid, match="Did you mean 'supplier'"):
        Desk(database, exclusive_by="suplier", schema={"properties": {"supplier": {}}})


def test_the_items_behind_a_busy_key_are_read_once(database):
    desk = Desk(database, exclusive_by="supplier")
    with database.write() as tx:
        for number in range(60):
            add_item(tx, desk.queue, NewItem(reference=f"A{number}", specific_data={"supplier": "A"}))
    add(desk, "B1")
    assert desk.claim_all() == ["A0", "B1"]
    assert desk.do(lambda tx: tx.execute(select(func.count()).select_from(key_positions)).scalar()) == 1


def test_a_changed_setting_applies_to_stored_and_running_items(database):
    desk = Desk(database)
    for reference in ("A1", "A2", "B1", "B2", "C3"):
        desk.add(reference, specific_data={"supplier": reference[0], "bank": reference[1]})
    desk.claim()
    desk.declare(exclusive_by="supplier")
    assert upcoming(desk) == ["B1", "C3"]
    desk.declare(exclusive_by="bank")
    assert desk.claim_all() == ["A2", "C3"]
    desk.declare()
    assert desk.claim_all() == ["B1", "B2"]


@pytest.mark.parametrize("before", [None, "bank"])
def test_what_a_process_did_before_it_saw_the_change_is_put_right(database, before):
    desk = Desk(database, exclusive_by=before)
    stale = desk.queue
    desk.declare(exclusive_by="supplier")
    # The first claim takes up the notice of the change. What follows must be put right without it.
    assert desk.claim() is None
    for reference in ("A1", "A2", "B1"):
        item_id = desk.add(reference, specific_data=(payload := {"supplier": reference[0], "bank": reference}))
        # As an add leaves it that was under way during the change.
        desk.do(set_keys, {item_id: key_of(stale.policy, payload)})
    desk.do(note_moved, stale.id)
    assert desk.do(claim_next, stale).item.reference == "A1"
    desk.claim(reference="none")
    assert desk.claim_all() == ["B1"]


@pytest.mark.parametrize("before", [None, "bank"])
@pytest.mark.parametrize("late", [["A1"], ["A1", "B1"]])
def test_an_item_from_a_process_that_has_not_seen_the_change_keeps_its_place(database, before, late):
    desk = Desk(database, exclusive_by=before)
    stale = desk.queue
    desk.declare(exclusive_by="supplier")
    desk.do(add_items, stale, [NewItem(reference=each, specific_data={"supplier": each[0]}) for each in late])
    add(desk, "A2", "C1")
    assert upcoming(desk) == desk.claim_all() == [*late, "C1"]


@pytest.mark.parametrize("seed", range(3))
def test_claims_follow_a_plain_model_whatever_is_done_to_the_items(database, seed):
    settings = {"exclusive_by": "supplier", "max_retries": 100, "retry_delay": "0s", "retry_keeps_place": bool(seed)}
    desk, chance = Desk(database, **settings), random.Random(seed)
    new, running = {}, {}

    def order(item):
        return list(Priority).index(item.priority), item.first_attempt if seed else item.id

    def expected():
        taken, found = {claim.item.specific_data["supplier"] for claim in running.values()}, []
        for item in sorted(new.values(), key=order):
            if item.specific_data["supplier"] not in taken and not (item.postpone_until or now) > now:
                taken.add(item.specific_data["supplier"])
                found.append(item.id)
        return found

    for number in range(120):
        action, changed = chance.choice(["add"] * 3 + ["claim"] * 3 + ["end"] * 2 + ["change", "skip"]), None
        supplier, priority = {"supplier": chance.choice("ABCD")}, chance.choice(list(Priority))
        until = chance.choice([desk.later(hours=-1), desk.later(hours=1)])
        now = desk.later()
        if action == "add":
            changed = desk.add(str(number), specific_data=supplier, priority=priority, postpone_until=until)
        elif action == "claim":
            assert [item.id for item in desk.on_queue(next_items, 10)] == expected()
            claim = desk.claim()
            assert ([claim.item.id] if claim else []) == expected()[:1]
            if claim:
                running[new.pop(claim.item.id).id] = claim
        elif action == "end" and running:
            claim = running.pop(chance.choice(list(running)))
            if chance.random() < 0.3:
                desk.on_queue(postpone, claim, until)
                changed = claim.item.id
            else:
                marked = (
                    desk.on_queue(fail, claim, TECHNICAL) if chance.random() < 0.5 else desk.on_queue(succeed, claim)
                )
                changed = marked.retry_id
        elif action == "change" and new:
            changed, how = chance.choice(list(new)), chance.randrange(3)
            if how == 0:
                desk.do(change_item, changed, priority=priority, payload=supplier)
            elif how == 1:
                desk.do(postpone_item, changed, until)
            else:
                desk.do(delete_item, new.pop(changed).id)
                changed = None
        elif action == "skip":
            desk.skip(hours=2)
        if changed:
            new[changed] = desk.item(changed)


def test_racing_adds_claims_and_marks_keep_each_key_in_order(database):
    desk, started = Desk(database, exclusive_by="supplier", unique_reference="active"), {key: [] for key in "ABC"}
    running = set()

    def robot(number):
        for turn in range(20):
            if number < 3:
                add(desk, f"{'ABC'[number]}{turn:02}")
            work()

    def work():
        try:
            claim = desk.claim()
        except LockBusy:
            return True
        if claim is not None:
            key = claim.item.reference[0]
            assert key not in running
            running.add(key)
            started[key].append(claim.item.reference)
            desk.item(claim.item.id)
            running.remove(key)
            desk.on_queue(succeed, claim)
        return claim

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(robot, range(5)))
    while work():
        pass
    assert started == {key: [f"{key}{turn:02}" for turn in range(20)] for key in "ABC"}


def test_the_rate_holds_in_any_window(database):
    desk = Desk(database, rate_limit="3/1h")
    add(desk, *"abcdefgh")
    first = desk.claim().item.started_at
    desk.skip(minutes=40)
    assert desk.claim_all() == ["b", "c"]
    held = desk.on_queue(holding_back)
    assert held.limit == "rate_limit" and timedelta() < held.until - first - timedelta(hours=1) < timedelta(seconds=1)
    assert desk.on_queue(next_start) == held.until
    desk.skip(minutes=21)
    assert desk.claim_all() == ["d"]
    desk.declare(rate_limit="1/h")
    assert desk.on_queue(holding_back).until > desk.later(minutes=59)
    desk.declare(rate_limit="3/1h")
    desk.skip(minutes=40)
    assert desk.claim_all() == ["e", "f"]


def test_racing_claims_share_one_rate(database):
    desk = Desk(database, rate_limit="5/1h")
    add(desk, *"abcdefghijkl")
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(len, pool.map(lambda _: desk.claim_all(), range(4)))) == 5


def test_nothing_is_claimed_outside_the_hours_or_on_a_holiday(database):
    desk = Desk(database, hours="Mon-Fri 08:00-18:00", holidays="BR-SP", timezone="America/Sao_Paulo")
    add(desk, "a")
    opening = datetime(2060, 7, 12, 11, tzinfo=UTC)
    # 9 July, a Friday, is a holiday in that state alone.
    for moment, limit in ((datetime(2060, 7, 8, 21, tzinfo=UTC), "hours"), (opening - timedelta(days=3), "holidays")):
        move_clock_to(desk, moment + timedelta(seconds=1))
        held = desk.on_queue(holding_back)
        assert (desk.claim(), held.limit, held.until, desk.on_queue(next_start)) == (None, limit, opening, opening)
        assert "until Mon 2060-07-12 08:00 (America/Sao_Paulo)" in held.explanation
    move_clock_to(desk, opening + timedelta(seconds=1))
    assert desk.claim().item.postponements == 0


@pytest.mark.parametrize("exclusive_by", [None, "supplier"])
def test_an_item_past_its_deadline_fails_and_uses_no_start(database, exclusive_by):
    settings = {"rate_limit": "1/1h", "max_retries": 1, "unique_reference": "active", "exclusive_by": exclusive_by}
    desk = Desk(database, after_deadline="fail", **settings)
    [late] = add(desk, "A1", deadline=desk.later(hours=1))
    add(desk, "A2")
    desk.skip(hours=2)
    assert upcoming(desk) == ["A2"]
    desk.on_queue(pause_queue)
    assert desk.claim() is None and desk.item(late).status == "new"
    desk.on_queue(resume_queue)
    assert desk.claim_all() == ["A2"]
    item = desk.item(late)
    assert (item.status, item.failure.type, item.started_at) == ("failed", "business", None)
    assert desk.story(late) == ["added", "expired"]
    desk.do(change_item, late, deadline=None)
    assert desk.item(desk.do(retry_item, late)).status == "new"


def test_more_overdue_items_than_one_pass_fails_are_not_claimed(database):
    desk = Desk(database, after_deadline="fail", unique_reference="off")
    late = [NewItem(deadline=desk.later(hours=-1))] * (expiry.EXPIRED_AT_ONCE + 1)
    last = desk.on_queue(add_items, late).ids[-1]
    assert desk.claim() is None and desk.item(last).status == "new"
    assert desk.claim() is None and desk.item(last).status == "failed"


def test_a_retry_keeps_its_place_even_if_the_setting_came_later(database):
    settings = {"max_retries": 1, "retry_delay": "0s"}
    desk = Desk(database, **settings)
    add(desk, *"abc")
    desk.finish(TECHNICAL)
    assert upcoming(desk) == ["b", "c", "a"]
    desk.declare(retry_keeps_place=True, **settings)
    second = desk.claim(reference="b")
    desk.on_queue(fail, second, TECHNICAL)
    assert upcoming(desk) == desk.claim_all() == ["a", "b", "c"]
