"""A queue as its operator meets it."""

from datetime import UTC
from types import SimpleNamespace

from maestro_queues.access.roles import Role
from maestro_queues.operations import actions
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.acting import ActOnMatches
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.health import queue_health
from maestro_queues.operations.search import count_items, search_items, stream_items
from maestro_queues.queues import mark
from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import Failure, FailureType, NewItem
from maestro_queues.runtime.admission import claim_for_instances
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
        with self.database.read() as tx:
            return question(tx, *arguments, **options)

    def run(self, command, role=Role.ADMIN):
        workspace = SimpleNamespace(database=self.database, project=SimpleNamespace(zone=UTC))
        return command.run(Caller.local(workspace, role))

    def filter(self, **conditions):
        return ItemFilter.parse(conditions | {"queue_ids": [self.queue.id]})

    def find(self, reveal=False, **conditions):
        """The references that match, having checked that every way of asking agrees."""
        wanted = self.filter(**conditions)
        found = list(stream_items(self.database, wanted, reveal=reveal))
        assert self.ask(count_items, wanted, reveal=reveal) == len(found)
        page = self.ask(search_items, wanted, newest_first=True, limit=1000, reveal=reveal)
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

    def act(self, item_id, action, **options):
        return self.do(actions.act, item_id, action, **options)

    def bulk(self, action, role=Role.OPERATOR, **conditions):
        as_of = conditions.pop("as_of", self.later())
        return self.run(ActOnMatches(queue=self.queue.name, filter=conditions, do=action, as_of=as_of), role)

    def health(self, **options):
        return self.ask(lambda tx: queue_health(tx, self.queue, **options))
