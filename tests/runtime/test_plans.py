"""A worker keeps its statements' plans. Those made while the tables were small must still be good once they are not."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import insert, text

from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.queues.mark import succeed
from maestro_queues.runtime.admission import claim_many
from maestro_queues.runtime.locking import lock_instances
from maestro_queues.runtime.tables import instances
from maestro_queues.store.database import Database
from tests.queues.desk import Desk

ENTRIES_READ = text(
    "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace"
)
RUNNING = {"deployment_id": 1, "status": "running", "worker_id": "w", "epoch": 1, "recoveries": 0}


@pytest.mark.parametrize("analysed", [False, True], ids=["new", "analysed"])
@pytest.mark.parametrize("settings", [{}, {"exclusive_by": "supplier"}], ids=["plain", "keyed"])
def test_a_commit_reads_few_entries_after_a_burst(cluster, settings, analysed):
    def add(count, priority):
        batch = [NewItem(priority=priority, specific_data={"supplier": n % 50}) for n in range(count)]
        desk.on_queue(add_items, batch)

    def commit():
        with database.write(stall_limit=timedelta(minutes=1)) as tx:
            before = tx.execute(ENTRIES_READ).scalar()
            claims = claim_many(tx, desk.queue, 4)
            held = {f"instance {claim.item.id}": claim.item.id for claim in claims}
            row = RUNNING | {"queue_id": desk.queue.id, "started_at": tx.now}
            tx.execute(insert(instances), [row | {"id": id_, "item_id": item} for id_, item in held.items()])
            assert len(lock_instances(tx, held)) == 4
            for claim in claims:
                succeed(tx, desk.queue, claim)
            tx.execute(instances.delete().where(instances.c.id.in_(held)))
            return tx.execute(ENTRIES_READ).scalar() - before

    with closing(Database(cluster.create_database())) as database:
        desk = Desk(database, unique_reference="off", **settings)
        add(32, Priority.NORMAL)
        if analysed:
            desk.do(lambda tx: tx.execute(text("ANALYZE")))
        for _ in range(8):
            commit()
        add(1000, Priority.LOW)
        add(50, Priority.HIGH)
        assert commit() < 300
