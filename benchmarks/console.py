"""The console's pages over HTTP, with a million items in one queue.

A hundred items really run. SQL then copies them, with their instances and history, evenly over the last 24 hours,
which is the span that the health figures count. The viewer is an operator, so a sensitive field must be masked.
"""

import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import httpx
from sqlalchemy import BigInteger, Text, cast, func, insert, literal, select, text, true, update

from benchmarks.draining import PERFORMER
from benchmarks.harness import DATABASES, Figure, command
from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.queues.tables import events, items
from maestro_queues.runtime.tables import instances
from maestro_queues.store.columns import Instant
from maestro_queues.testing import Maestro
from tests.console.visitor import sign_in

_SEED, _UNSTARTED = 100, 10
_DAY = 24 * 3600 * 10**6
_COPIES_AT_ONCE = 500
_SETTINGS = '[queues.invoices]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\nsensitive = ["account"]\n'
_HANDLERS = """
from maestro_queues import failure, handler, success

@handler("per_item_action")
def post(task):
    number = task.item.specific_data["number"]
    task.log("Posting")
    if number % 30 == 0:
        raise TimeoutError(f"The ledger took {number} s")
    return failure(f"Supplier '{number}' is blocked") if number % 30 == 1 else success({"voucher": number})
"""


def measure(bench):
    return [figure for kind in DATABASES for figure in _pages(bench, kind)]


def _pages(bench, kind):
    folder, url, copies = bench.folder(), bench.database_url(kind), max(2, bench.size(1_000_000) // _SEED)
    secret, total = _fill(folder, url, copies), copies * _SEED
    middle = copies // 2
    pages = {
        "overview": ("/", "Throughput"),
        "queue page": ("/queues/invoices", "is blocked"),
        "queue's items": ("/queues/invoices/items", f"{total:,} items"),
        "item page": (f"/items/{middle * _SEED + 1}", "The ledger took"),
        "search by reference": (f"/queues/invoices/items?reference=N-5/{middle}", "1 item<"),
    }
    with _served(folder, url) as client:
        sign_in(client, secret)
        timers = {name: partial(_milliseconds, client, *page) for name, page in pages.items()}
        first = {name: timer() for name, timer in timers.items()}
        medians = bench.medians(timers)
    if kind == "PostgreSQL":
        bench.cluster.drop_database(url)
    shutil.rmtree(folder)
    for name, median in medians.items():
        note = f"first request {first[name]:.0f} ms"
        yield Figure(name=f"{name}, {total:,} items, {kind}", value=median, unit="ms", note=note)


def _milliseconds(client, address, expected):
    began = time.perf_counter()
    answer = client.get(address)
    elapsed = time.perf_counter() - began
    assert answer.status_code == 200 and expected in answer.text, address
    return 1000 * elapsed


@contextmanager
def _served(folder, url):
    arguments = command("serve", "--no-worker", "--port", 0, "--project", folder, "--database", url)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def _fill(folder, url, copies):
    """Returns an operator's token."""
    shutil.copy(PERFORMER, folder)
    (folder / "maestro.toml").write_text(_SETTINGS)
    (folder / "handlers.py").write_text(_HANDLERS)
    with Maestro(folder, url) as maestro:
        for number in range(_SEED):
            if number == _SEED - _UNSTARTED:
                maestro.drain()
            payload = {"number": number, "account": f"ACC-{number:06}", "text": "x" * 1000}
            maestro.add("invoices", payload, reference=f"N-{number}")
        database = maestro.workspace.database
        with database.write() as tx:
            secret = create_token(tx, "benchmark", Role.OPERATOR).secret
        with database.write() as tx:
            for table in (items, instances, events):
                times = [column for column in table.c if isinstance(column.type, Instant)]
                tx.execute(update(table).values({column: cast(column, BigInteger) - _DAY for column in times}))
            last_event = tx.execute(select(func.max(events.c.id))).scalar_one()
        for first in range(1, copies, _COPIES_AT_ONCE):
            with database.write() as tx:
                _copy(tx, range(first, min(first + _COPIES_AT_ONCE, copies)), _DAY // copies, last_event)
        if database.is_postgres:
            with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                # The copies chose their own ids, and the server is about to add to the history.
                connection.execute(text("SELECT setval(pg_get_serial_sequence('events', 'id'), max(id)) FROM events"))
                for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
                    connection.execute(text(statement))
    return secret


def _copy(tx, numbers, interval, last_event):
    series = select(cast(literal(numbers.start), BigInteger).label("n")).cte("series", recursive=True, nesting=True)
    series = series.union_all(select(series.c.n + 1).where(series.c.n < numbers[-1]))
    n = series.c.n
    suffix = "/" + cast(n, Text)
    originals = {
        items: items.c.id <= _SEED,
        instances: instances.c.item_id <= _SEED,
        events: (events.c.id <= last_event) & events.c.item_id.is_not(None),
    }
    for table, original in originals.items():
        values = []
        for column in table.c:
            if isinstance(column.type, Instant):
                values.append(cast(column, BigInteger) + n * interval)
            elif column.name not in ("id", "item_id", "instance_id", "key", "reference"):
                values.append(column)
            elif isinstance(column.type, Text):
                values.append(column + suffix)
            else:
                values.append(column + n * (last_event if column is events.c.id else _SEED))
        rows = select(*values).select_from(series.join(table, true())).where(original).order_by(n, table.c.id)
        tx.execute(insert(table).from_select(list(table.c), rows))
