"""Remove this package's rows, for retention or with their queue. The caller has locked the items."""

from collections.abc import Collection

from sqlalchemy import delete, select

from maestro_queues.runtime.saved_states import drop_entries
from maestro_queues.runtime.tables import alerts, closed_tasks, instances, lingering_steps, session_faults, waits
from maestro_queues.runtime.waits import lock_waits
from maestro_queues.store.transaction import Transaction


def remove_chains(tx: Transaction, item_ids: Collection[int]) -> None:
    """Their instances have ended, and so have no waits."""
    tx.execute(delete(instances).where(instances.c.item_id.in_(item_ids)))
    tx.execute(delete(lingering_steps).where(lingering_steps.c.item_id.in_(item_ids)))
    tx.execute(delete(closed_tasks).where(closed_tasks.c.item_id.in_(item_ids)))


def remove_dispatchers(tx: Transaction, instance_ids: Collection[str]) -> None:
    tx.execute(delete(instances).where(instances.c.id.in_(instance_ids)))
    tx.execute(
        delete(closed_tasks).where(closed_tasks.c.item_id.is_(None), closed_tasks.c.instance_id.in_(instance_ids))
    )


def remove_queue(tx: Transaction, queue_id: int) -> None:
    its = instances.c.queue_id == queue_id
    tx.execute(delete(session_faults).where(session_faults.c.queue_id == queue_id))
    lock_waits(tx)
    tx.execute(delete(waits).where(waits.c.instance_id.in_(select(instances.c.id).where(its))))
    drop_entries(tx, select(instances.c.id).where(its))
    tx.execute(delete(instances).where(its))
    tx.execute(delete(lingering_steps).where(lingering_steps.c.queue_id == queue_id))
    tx.execute(delete(closed_tasks).where(closed_tasks.c.queue_id == queue_id))
    tx.execute(delete(alerts).where(alerts.c.queue_id == queue_id))
