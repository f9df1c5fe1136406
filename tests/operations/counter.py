"""A queue as its operator meets it."""

import inspect
from dataclasses import replace
from datetime import UTC
from types import SimpleNamespace

from maestro_queues.access.principal import MASKED
from maestro_queues.access.roles import Role
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.acting import ActOnItem, ActOnMatches
from maestro_queues.operations.commands.health import GetQueueHealth
from maestro_queues.operations.commands.items import GetItem
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.search import count_items, search_items, stream_items
from maestro_queues.project.settings import Settings
from maestro_queues.queues import mark
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import Failure, FailureType, NewItem
from maestro_queues.runtime.admission import claim_for_instances
from maestro_queues.store.transaction import Actor
from tests.engine import diagrams as d
from tests.queues.desk import Desk


def with_review(*details):
    """The pattern's performer, after a step `prepare` and a person's `review`."""
    return d.process(
        "start > prepare > review > per_item_action > gate > set_successful > end",
        d.node("userTask", "review", *details),
        d.gateway("exclusive", "gate", default="set_successful"),
        d.flow("gate", "set_failed", '=vars.itemOutcome == "failure"'),
        d.flow("gate", "postpone", '=vars.itemOutcome == "defer"'),
        "set_failed > end_failed",
        "postpone > end_postponed",
    )


class Counter(Desk):
    def ask(self, question, *arguments, **options):
        if "reader" in inspect.signature(question).parameters:
            options.setdefault("reader", MASKED)
        with self.database.read() as tx:
            return question(tx, *arguments, **options)

    @property
    def workspace(self):
        return SimpleNamespace(database=self.database, project=SimpleNamespace(zone=UTC, settings=Settings()))

    def run(self, command, role=Role.ADMIN, agent=None):
        return command.run(replace(Caller.local(self.workspace, role), actor=agent and Actor.local(agent)))

    def filter(self, **conditions):
        return ItemFilter.parse(conditions | {"queue_ids": [self.queue.id]})

    def find(self, reader=MASKED, **conditions):
        """The references that match, having checked that every way of asking agrees."""
        wanted = self.filter(**conditions)
        found = list(stream_items(self.database, wanted, reader=reader))
        assert self.ask(count_items, wanted, reader=reader) == len(found)
        page = self.ask(search_items, wanted, newest_first=True, limit=1000, reader=reader)
        assert page.items == found[::-1]
        return [item.reference for item in found]

    def failed(self, reference, reason="The ERP timed out", type="technical", detail="", **payload):
        item_id = self.add(reference, specific_data=payload)
        failure = Failure(type=FailureType(type), reason=reason, detail=detail)
        self.on_queue(mark.fail, self.claim(item_id=item_id), failure)
        return item_id

    def many(self, count, fail=False, prefix="R"):
        """Added, and perhaps failed, in one transaction."""
        with self.database.write() as tx:
            new = [NewItem(reference=f"{prefix}{n}", specific_data={"n": n}) for n in range(count)]
            ids = add_items(tx, self.queue, new).ids
            for claim in claim_for_instances(tx, self.queue, count) if fail else ():
                mark.fail(tx, self.queue, claim, Failure(type=FailureType.BUSINESS, reason=f"No order {claim.item.id}"))
        return ids

    def act(self, item_id, action):
        return self.run(ActOnItem(item_id=item_id, do=action), Role.OPERATOR)

    def bulk(self, action, role=Role.OPERATOR, **conditions):
        as_of = conditions.pop("as_of", self.later())
        return self.run(ActOnMatches(queue=self.queue.name, filter=conditions, do=action, as_of=as_of), role)

    def health(self, **options):
        return self.run(GetQueueHealth(queue=self.name, **options), Role.VIEWER)

    def detail(self, item_id):
        return self.run(GetItem(item_id=item_id), Role.VIEWER)
