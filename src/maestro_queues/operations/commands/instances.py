"""Process instances."""

from typing import Annotated, get_args

from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Query, Update
from maestro_queues.operations.fields import Id, PageSize, Reason, one_of
from maestro_queues.operations.filters import Sought
from maestro_queues.operations.search import ids_with_reference
from maestro_queues.operations.views import InstanceSummaryView, InstanceView, View
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.runtime.moves import InstanceStatus
from maestro_queues.runtime.records import get_instance, list_instances


class InstancePage(View):
    instances: list[InstanceSummaryView]
    next_cursor: str | None


class ListInstances(Query[InstancePage]):
    """Newest first."""

    queue: str | None = None
    """By default, every queue's, and dispatchers' too."""
    status: Annotated[InstanceStatus | None, one_of(get_args(InstanceStatus), "status")] = None
    item_id: Id | None = None
    reference: Sought = None
    """Only those of the items with exactly this reference."""
    id_prefix: Sought = None
    """The beginning of an id, such as the console shows."""
    cursor: str | None = None
    """The `next_cursor` of the page before."""
    limit: PageSize = 100

    def answer(self, context: Context) -> InstancePage:
        queue_ids, item_ids = context.queue_ids(self.queue), None
        if self.reference is not None:
            item_ids = ids_with_reference(context.tx, self.reference, queue_ids, reader=context.principal)
        found = list_instances(
            context.tx,
            status=self.status,
            queue_ids=queue_ids,
            item_ids=item_ids,
            id_prefix=self.id_prefix and self.id_prefix.lower(),
            item_id=self.item_id,
            before=self.cursor,
            limit=self.limit + 1,
        )
        shown = context.show_all(InstanceSummaryView, found[: self.limit])
        return InstancePage(instances=shown, next_cursor=shown[-1].id if len(found) > self.limit else None)


class GetInstance(Query[InstanceView]):
    """With its path, its variables and what it waits for."""

    instance_id: str

    def answer(self, context: Context) -> InstanceView:
        return context.show(InstanceView, context.principal.instance(context.tx, self.instance_id))


class CancelInstance(Update[InstanceView]):
    """End an instance. An item that it has not marked yet is abandoned."""

    instance_id: str
    reason: Reason = ""

    def apply(self, context: Context) -> InstanceView:
        cancel_instance(context.tx, context.principal.instance(context.tx, self.instance_id).id, self.reason)
        return context.show(InstanceView, get_instance(context.tx, self.instance_id))
