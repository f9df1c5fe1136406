"""Random sequences of operations, on the real queue and on a list of dicts."""

import random
from datetime import timedelta
from functools import partial

import pytest

from maestro_queues.errors import MaestroError
from maestro_queues.queues.intervene import abandon_item, delete_item, retry_item
from maestro_queues.queues.item import Priority
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.queues.mark import fail, postpone, succeed
from maestro_queues.queues.resolve import resolve_item
from tests.queues.desk import BUSINESS, TECHNICAL, Desk, history_of

RANK = ["critical", "high", "normal", "low"]
HOLDING = {
    "always": {"new", "in_progress", "successful", "failed", "abandoned"},
    "active": {"new", "in_progress"},
    "off": set(),
}


class Refused(Exception):
    pass


class Model:
    """Time is in whole hours, so the moments that the test itself takes decide nothing."""

    def __init__(self, unique_reference, order, max_retries):
        self.unique, self.order, self.max_retries = unique_reference, order, max_retries
        self.items, self.hour = [], 0

    def require(self, condition):
        if not condition:
            raise Refused

    def require_free(self, reference, but=None):
        self.require(
            not any(each["reference"] == reference and self.holds(each) for each in self.items if each is not but)
        )

    def holds(self, item):
        return item["status"] in HOLDING[self.unique] or (self.unique == "active" and item.get("in_doubt"))

    def add(self, reference, priority, deadline, until, attempt=1, retries=0):
        self.require_free(reference)
        fields = {"reference": reference, "priority": priority, "deadline": deadline, "until": until}
        self.items.append(fields | {"status": "new", "attempt": attempt, "retries": retries, "postponements": 0})

    def claim(self):
        def turn(item):
            undated = item["deadline"] is None
            return (undated and self.order == "deadline", RANK.index(item["priority"]), undated, item["deadline"] or 0)

        ready = [
            (turn(item), n)
            for n, item in enumerate(self.items)
            if item["status"] == "new" and item["until"] <= self.hour
        ]
        if not ready:
            return None
        self.items[min(ready)[1]]["status"] = "in_progress"
        return min(ready)[1]

    def move(self, item, sources, target):
        self.require(item["status"] in sources)
        item["status"] = target

    def again(self, item, until, retries):
        item.update(status="retried", in_doubt=False)
        self.add(item["reference"], item["priority"], item["deadline"], until, item["attempt"] + 1, retries)

    def fail(self, item, technical):
        item["status"] = "failed"
        if technical and item["retries"] < self.max_retries:
            self.again(item, self.hour + 2 ** item["retries"], item["retries"] + 1)

    def postpone(self, item, until):
        if item["postponements"] == 2 or (item["deadline"] is not None and until > item["deadline"]):
            item["status"] = "failed"
        else:
            item.update(status="new", until=until, postponements=item["postponements"] + 1)

    def retry(self, item):
        self.require(item["status"] in ("failed", "abandoned") and not item.get("in_doubt"))
        self.require_free(item["reference"], but=item)
        self.again(item, self.hour, 0)

    def abandon(self, item):
        was_held = item["status"] == "in_progress"
        self.move(item, ("new", "in_progress", "failed"), "abandoned")
        item["in_doubt"] = was_held

    def delete(self, item):
        self.require(not item.get("in_doubt"))
        self.move(item, ("new", "successful", "failed", "abandoned", "retried"), "deleted")

    def resolve(self, item, done):
        self.require(item.get("in_doubt"))
        if done:
            item["status"] = "successful"
        else:
            self.require_free(item["reference"], but=item)
            self.again(item, self.hour, 0)
        item["in_doubt"] = False


def attempt(action):
    try:
        action()
    except (MaestroError, Refused):
        return "refused"
    return "done"


@pytest.mark.parametrize("seed", range(6))
def test_the_queue_behaves_like_the_model(database, seed):
    chance = random.Random(seed)
    settings = {
        "unique_reference": list(HOLDING)[seed % 3],
        "order": ["priority", "deadline"][seed % 2],
        "max_retries": 2,
    }
    desk, model = Desk(database, retry_delay="1h", max_postponements=2, **settings), Model(**settings)
    start, claims, outcomes = desk.later(), [], set()

    def at(hour):
        return None if hour is None else start + timedelta(hours=hour)

    def stored():
        with database.read() as tx:
            return sorted(map(item_from, tx.execute(select_items())), key=lambda item: item.id)

    def add():
        reference, priority = chance.choice("ABCDEFGHIJKLMNOP"), chance.choice(RANK)
        deadline, until = (
            chance.choice([None, model.hour + chance.randint(-2, 6)]),
            model.hour + chance.choice([0, 0, 0, 2]),
        )
        fields = {"priority": Priority(priority), "deadline": at(deadline), "postpone_until": at(until)}
        return lambda: desk.add(reference, **fields), lambda: model.add(reference, priority, deadline, until)

    def mark():
        claim, item = chance.choice(claims[-4:])
        kind, until = chance.choice(["succeed", "business", "technical", "postpone"]), model.hour + chance.randint(0, 3)
        real, modelled = {
            "succeed": ((succeed, claim), lambda: item.update(status="successful")),
            "business": ((fail, claim, BUSINESS), lambda: model.fail(item, False)),
            "technical": ((fail, claim, TECHNICAL), lambda: model.fail(item, True)),
            "postpone": ((postpone, claim, at(until)), lambda: model.postpone(item, until)),
        }[kind]
        current = item["status"] == "in_progress" and item["token"] == claim.token
        return lambda: desk.on_queue(*real), lambda: (model.require(current), modelled())

    def intervene():
        index = chance.randrange(len(model.items))
        item, item_id = model.items[index], stored()[index].id
        real, modelled = chance.choice(
            [
                (retry_item, lambda: model.retry(item)),
                (abandon_item, lambda: model.abandon(item)),
                (delete_item, lambda: model.delete(item)),
                (partial(resolve_item, done=True), lambda: model.resolve(item, True)),
                (partial(resolve_item, done=False), lambda: model.resolve(item, False)),
            ]
        )
        return lambda: desk.do(real, item_id), modelled

    for _ in range(220):
        step = chance.choices(["add", "claim", "mark", "intervene", "wait"], [4, 4, 5, 5, 1])[0]
        if step == "wait":
            desk.skip(hours=1)
            model.hour += 1
        elif step == "claim":
            claim, index = desk.claim(), model.claim()
            assert (claim and claim.item.id) == (None if index is None else stored()[index].id)
            if claim:
                model.items[index]["token"] = claim.token
                claims.append((claim, model.items[index]))
        elif step == "add" or claims:
            real, modelled = {"add": add, "mark": mark, "intervene": intervene}[step]()
            outcomes.add(outcome := attempt(modelled))
            assert attempt(real) == outcome
        shown = [(item.reference, item.status, item.attempt) for item in stored()]
        assert shown == [(item["reference"], item["status"], item["attempt"]) for item in model.items]
        assert [bool(item.in_doubt) for item in stored()] == [bool(item.get("in_doubt")) for item in model.items]

    assert outcomes == {"done", "refused"}
    for item in stored():
        assert [event.status for event in desk.do(history_of, item.id) if event.status][-1] == item.status
