"""An operator's questions, asked of a queue with a million items of 1 KB."""

import time
from datetime import timedelta
from functools import partial

from sqlalchemy import BigInteger, bindparam, func, insert, select, text, type_coerce, update

from benchmarks.harness import DATABASES, Figure
from maestro_queues import operations as ops
from maestro_queues import queues
from maestro_queues.patterns.starter import write_starter
from maestro_queues.runtime import Workspace, load_deployments
from maestro_queues.store.columns import Instant
from maestro_queues.store.tables.instances import instances
from maestro_queues.store.tables.queues import events, items
from maestro_queues.worker import Worker

QUEUE = "invoices"
SEED = 1000
# Everything happens within the day that the overview covers, which is the most work for it.
SPAN = timedelta(hours=20)

SETTINGS = f"""
[queues.{QUEUE}]
performer = "performer.bpmn"
handlers = "handlers.py"
max_retries = 1
retry_delay = "0s"
concurrency = 16
"""
HANDLERS = """
from maestro_queues import defer, failure, handler, success

@handler("per_item_action")
def post(task):
    n = task.item.specific_data["n"]
    if n % 25 == 0:
        return failure(f"Customer {n} is blocked" if n % 50 else f"No purchase order PO-{n} was found")
    if n % 50 == 1 and task.item.attempt == 1:
        raise TimeoutError(f"The ERP did not answer within {n} ms")
    return defer("3d") if n % 100 == 2 else success({"protocol": n})
"""


def crowded(folder, database_url, total):
    """A workspace with about this many items: a thousand that really ran, copied with their instances and history.

    Of the thousand, 4% failed, 2% were retried, 1% are postponed and 10% are still new.
    """
    write_starter(folder, [])
    (folder / "maestro.toml").write_text(SETTINGS)
    (folder / "handlers.py").write_text(HANDLERS)
    workspace = Workspace.open(folder, database_url)
    _add(workspace, range(882))
    Worker(workspace, load_deployments(workspace.project)).run(drain=True)
    _add(workspace, range(882, 982))
    database, copies = workspace.database, max(1, total // SEED)
    step = SPAN // timedelta(microseconds=1) // copies
    with database.write() as tx:
        assert tx.execute(select(func.max(items.c.id))).scalar() == SEED
        for table in (items, instances, events):
            tx.execute(update(table).values({c: _number(c) - (copies - 1) * step for c in _past(table)}))
    statements = [_copying(table, step) for table in (items, instances, events)]
    for first in range(1, copies, 50):
        with database.write() as tx:
            for number in range(first, min(first + 50, copies)):
                for statement in statements:
                    tx.execute(statement, {"copy": number, "suffix": f"-{number}"})
    if database.is_postgres:
        with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("SELECT setval(pg_get_serial_sequence('items', 'id'), max(id)) FROM items"))
            # Autovacuum does this by itself in a queue that grew over hours.
            connection.execute(text("VACUUM ANALYZE"))
    return workspace


def questions(queue, item_id, reference):
    everything = ops.ItemFilter(queue_ids=(queue.id,))

    def overview(tx):
        return ops.overview(tx), ops.throughput(tx, window=timedelta(hours=24), buckets=48)

    def queue_page(tx):
        listed = ops.search_items(tx, everything, newest_first=True)
        return listed, ops.queue_health(tx, queue), ops.failure_groups(tx, everything), ops.element_counts(tx, queue)

    def by_reference(tx):
        wanted = ops.ItemFilter(queue_ids=(queue.id,), reference=reference)
        assert len(ops.search_items(tx, wanted).items) == ops.count_items(tx, wanted) == 1

    return {
        "Health of every queue, and a day's throughput": overview,
        "A queue's health, failure groups, element counts and newest items": queue_page,
        "One item in full": lambda tx: ops.item_detail(tx, item_id),
        "Search by reference": by_reference,
    }


def measure(bench):
    figures, total = [], max(SEED, bench.size(1_000_000))
    for kind in DATABASES:
        with crowded(bench.folder(), bench.database_url(kind), total) as workspace:
            asked = questions(workspace.queue(QUEUE), total // 2, "INV-7")
            timed = {name: partial(_milliseconds, workspace.database, ask) for name, ask in asked.items()}
            for name, value in bench.medians(timed).items():
                figures.append(
                    Figure(name=f"{name}, {kind}", value=value, unit="ms", at_most=300, note=f"{total:,} items")
                )
    return figures


def _milliseconds(database, ask):
    began = time.perf_counter()
    with database.read() as tx:
        ask(tx)
    return (time.perf_counter() - began) * 1000


def _add(workspace, numbers):
    new = [queues.NewItem(reference=f"INV-{n}", specific_data={"n": n, "notes": "x" * 1000}) for n in numbers]
    queue = workspace.queue(QUEUE)
    with workspace.database.write() as tx:
        queues.add_items(tx, queue, new)


def _number(column):
    return type_coerce(column, BigInteger)


def _past(table):
    return [c for c in table.c if isinstance(c.type, Instant) and c.name != "postpone_until"]


def _copying(table, step):
    copy, suffix = bindparam("copy", type_=BigInteger), bindparam("suffix")
    values = {c.name: c for c in table.c} | {c.name: _number(c) + copy * step for c in _past(table)}
    numbered = ("id", "retry_of", "first_attempt") if table is items else ("item_id",)
    named = {items: ("key", "reference"), instances: ("id",), events: ("instance_id",)}[table]
    values |= {name: table.c[name] + copy * SEED for name in numbered} | {
        name: table.c[name] + suffix for name in named
    }
    if table is events:
        del values["id"]
    return insert(table).from_select(list(values), select(*values.values()).where(table.c[numbered[0]] <= SEED))
