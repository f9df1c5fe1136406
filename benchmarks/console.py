"""The console's pages over HTTP, with a million items in one queue, of which 100,000 have failed for 2,005 causes.

A hundred items really run. SQL then copies them, with their instances and history, evenly over the last 24 hours,
which is the span that the health figures count. A small queue beside it ran before all of them, so its entries are the
last that a walk from the newest would find. The viewer is an operator, so a sensitive field must be masked.
"""

import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
from sqlalchemy import (
    BigInteger,
    Text,
    case,
    cast,
    create_engine,
    exists,
    func,
    insert,
    literal,
    select,
    text,
    true,
    update,
)

from benchmarks.draining import PERFORMER
from benchmarks.harness import DATABASES, Figure, command
from maestro_queues.access.roles import Role
from maestro_queues.access.tokens import create_token
from maestro_queues.failure_causes import cause_key
from maestro_queues.queues.tables import events, items, payloads
from maestro_queues.runtime.tables import instances
from maestro_queues.store.columns import Instant
from maestro_queues.testing import Maestro
from tests.console.visitor import sign_in

_SEED, _UNSTARTED, _SMALL = 100, 10, 5
_RARE_CAUSES = 400
"""For each of the five items whose failure is technical."""
_FIRST_ID = 10_000_000
"""A copied instance's id begins with this plus the copy's number, where a real one has its time."""
_DAY = 24 * 3600 * 10**6
_QUEUE = '[queues.{}]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\nsensitive = ["account"]\n'
_SETTINGS = _QUEUE.format("invoices") + 'retention = "30d"\n' + _QUEUE.format("refunds")
_COPIED = (items, payloads, instances, events)
_CONTINUE_IDS = "SELECT setval(pg_get_serial_sequence('{0}', 'id'), max(id)) FROM {0}"
_AROUND_COPYING = {
    "sqlite": (
        ["PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "PRAGMA cache_size = -500000"],
        ["PRAGMA journal_mode = WAL"],
    ),
    "postgresql": (
        ["SET maintenance_work_mem = '500MB'", *(f"ALTER TABLE {table.name} SET UNLOGGED" for table in _COPIED)],
        # The copies chose their own ids, and the server is about to add rows.
        [*(_CONTINUE_IDS.format(table) for table in ("items", "events")), "VACUUM ANALYZE", "CHECKPOINT"],
    ),
}
_HANDLERS = """
from maestro_queues import failure, handler, success

@handler("per_item_action")
def post(task):
    number = task.item.specific_data["number"]
    task.log("Posting")
    system = ("ledger", "bank", "archive", "registry", "portal")[number // 18]
    if number % 18 == 0:
        raise TimeoutError(f"The {system} took {number} s")
    return failure(f"The {system} says {number} is blocked") if number % 18 == 1 else success({"voucher": number})
"""


def measure(bench):
    copies = max(2, bench.size(1_000_000) // _SEED)
    sites = {kind: (bench.folder(), bench.database_url(kind)) for kind in DATABASES}
    seeds = {kind: _seed(*site) for kind, site in sites.items()}
    with ThreadPoolExecutor() as threads:
        list(threads.map(partial(_multiply, copies=copies), (url for _, url in sites.values())))
    return [figure for kind, site in sites.items() for figure in _timed(bench, kind, *site, copies, *seeds[kind])]


def _pages(copies, instance_id):
    """Each with its address, and some text that it must hold."""
    middle, queue = copies // 2, "/queues/invoices"
    cause = cause_key("business", "The bank says <n> is blocked")
    reference = f"N-5/{middle}"
    return {
        "overview": ("/", "Throughput"),
        "overview of 7 days": ("/?window=7d", "Throughput"),
        "queue page": (queue, "is blocked"),
        "failures by cause": (f"{queue}/failures", f"{copies * 10:,} failures"),
        "one cause's items": (f"{queue}/items?cause={cause}", "The bank says"),
        "queue's items": (f"{queue}/items", f"{copies * _SEED:,} items"),
        "next items": (f"{queue}/next", "N-90"),
        "queue's settings": (f"{queue}/settings", "Due now"),
        "item page": (f"/items/{_SMALL + middle * _SEED + 1}", "The ledger took"),
        "search by reference": (f"{queue}/items?reference={reference}", "1 item<"),
        "logs": ("/logs", "Posting"),
        "logs by reference": (f"/logs?reference={reference}", "Posting"),
        "a small queue's logs": ("/logs?queue=refunds", "R-2"),
        "instances": ("/instances", "Marked"),
        "cancelled instances": ("/instances?status=cancelled", "No instances here"),
        "a small queue's instances": ("/instances?queue=refunds", "R-2"),
        "instance by its short id": (f"/find?q={_FIRST_ID + middle}{instance_id[8:18]}", "Variables"),
        "preview of retrying every failure": (f"{queue}/actions?action=retry", f"Retry {copies * 10:,} items"),
        "preview of retrying one cause": (f"{queue}/actions?action=retry&cause={cause}", f"Retry {copies:,} items"),
    }


def _timed(bench, kind, folder, url, copies, secret, instance_id):
    with _served(folder, url) as client:
        sign_in(client, secret)
        timers = {name: partial(_milliseconds, client, *page) for name, page in _pages(copies, instance_id).items()}
        first = {name: timer() for name, timer in timers.items()}
        medians = bench.medians(timers)
    for name, median in medians.items():
        note = f"first request {first[name]:.0f} ms"
        yield Figure(name=f"{name}, {copies * _SEED:,} items, {kind}", value=median, unit="ms", note=note)


def _milliseconds(client, address, expected):
    began = time.perf_counter()
    answer = client.get(address, follow_redirects=True)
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


def _seed(folder, url):
    """Returns an operator's token, and the id of an instance that will be copied."""
    shutil.copy(PERFORMER, folder)
    (folder / "maestro.toml").write_text(_SETTINGS)
    (folder / "handlers.py").write_text(_HANDLERS)
    with Maestro(folder, url) as maestro:
        for number in range(_SMALL):
            maestro.add("refunds", {"number": 2}, reference=f"R-{number}")
        maestro.drain()
        for number in range(_SEED):
            if number == _SEED - _UNSTARTED:
                maestro.drain()
            payload = {"number": number, "account": f"ACC-{number:06}", "text": "x" * 300}
            maestro.add("invoices", payload, reference=f"N-{number}")
        with maestro.workspace.database.write() as tx:
            for table in (items, instances, events):
                times = [column for column in table.c if isinstance(column.type, Instant)]
                tx.execute(update(table).values({column: cast(column, BigInteger) - _DAY for column in times}))
            secret = create_token(tx, "benchmark", Role.OPERATOR).secret
            return secret, tx.execute(select(func.max(instances.c.id))).scalar_one()


def _multiply(url, copies):
    """With no log and no index meanwhile, which is several times quicker."""
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), isolation_level="AUTOCOMMIT")
    before, after = _AROUND_COPYING[engine.dialect.name]
    with engine.connect() as connection:
        for statement in before:
            connection.execute(text(statement))
        last_event = connection.execute(select(func.max(events.c.id))).scalar_one()
        for table in (each for each in _COPIED if connection.execute(select(exists(each.select()))).scalar()):
            for index in table.indexes:
                index.drop(connection)
            connection.execute(insert(table).from_select(list(table.c), _copies(table, copies, last_event)))
            for index in table.indexes:
                index.create(connection)
        for statement in after:
            connection.execute(text(statement))
    engine.dispose()


def _copies(table, copies, last_event):
    series = select(cast(literal(1), BigInteger).label("n")).cte("series", recursive=True, nesting=True)
    series = series.union_all(select(series.c.n + 1).where(series.c.n < copies - 1))
    item_id = table.c.id if table is items else table.c.item_id
    # Read once, and in order, so that the copies come out in order without a sort.
    seed = select(table).where(item_id > _SMALL).order_by(*table.primary_key).cte("seed", nesting=True)
    seed = seed.prefix_with("MATERIALIZED")
    values = (_copied(column, seed.c, series.c.n, copies, last_event) for column in table.c)
    return select(*values).select_from(series.outerjoin(seed, true()))


def _copied(column, seed, n, copies, last_event):
    value = seed[column.key]
    if isinstance(column.type, Instant):
        return cast(value, BigInteger) + n * (_DAY // copies)
    if column is instances.c.id or column is events.c.instance_id:
        return cast(_FIRST_ID + n, Text) + func.substr(value, 9, type_=Text)
    if column.name in ("id", "item_id"):
        return value + n * (last_event if column is events.c.id else _SEED)
    if column.name in ("key", "reference"):
        return value + "/" + cast(n, Text)
    if column.name in ("failure_cause", "failure_reason"):
        # In letters, since a cause leaves numbers out.
        word = cast(n % _RARE_CAUSES, Text)
        for digit, letter in enumerate("abcdefghij"):
            word = func.replace(word, str(digit), letter, type_=Text)
        return case((seed.failure_type == "technical", value + " at " + word), else_=value)
    return value
