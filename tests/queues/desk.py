"""One queue, with each operation in a transaction of its own."""

from datetime import timedelta

from sqlalchemy import select

from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.add import add_item
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.history import LOG, Event
from maestro_queues.queues.item import Failure, FailureType, NewItem
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.mark import fail, succeed
from maestro_queues.queues.tables import events
from maestro_queues.runtime.admission import claim_next

PROJECT = "billing"
TECHNICAL = Failure(type=FailureType.TECHNICAL, reason="The ERP timed out", detail="at line 3")
BUSINESS = Failure(type=FailureType.BUSINESS, reason="The customer is blocked")


def history_of(tx, item_id):
    """As stored, oldest first, without log lines."""
    tx.flush()
    found = select(events).where(events.c.item_id == item_id, events.c.kind != LOG).order_by(events.c.id)
    return [Event.from_row(row) for row in tx.execute(found)]


class Desk:
    def __init__(self, database, name="invoices", **settings):
        self.database, self.name = database, name
        self.declare(**settings)

    def declare(self, **settings):
        schemas = {key: settings.pop(key) for key in list(settings) if key.endswith("schema")}
        self.queue = self.do(
            declare_queue, Declaration(name=self.name, project=PROJECT, policy=QueuePolicy(**settings), **schemas)
        )

    def do(self, operation, *arguments, **options):
        with self.database.write() as tx:
            return operation(tx, *arguments, **options)

    def on_queue(self, operation, *arguments, **options):
        return self.do(operation, self.queue, *arguments, **options)

    def add(self, reference=None, **fields):
        return self.on_queue(add_item, NewItem(reference=reference, **fields))

    def claim(self, **narrowed):
        return self.on_queue(claim_next, **narrowed)

    def finish(self, failure=None):
        claim = self.claim()
        return self.on_queue(fail, claim, failure) if failure else self.on_queue(succeed, claim)

    def claim_all(self):
        return [claim.item.reference for claim in iter(self.claim, None)]

    def item(self, item_id):
        return self.do(get_item, item_id)

    def story(self, item_id):
        return [event.kind for event in self.do(history_of, item_id)]

    def later(self, **duration):
        return self.do(lambda tx: tx.now) + timedelta(**duration)

    def skip(self, **duration):
        self.database.clock.advance(timedelta(**duration))
