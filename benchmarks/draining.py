"""A project with the pattern's performer, filled with 1 KB items and drained by the real `work` command."""

import base64
import random
import shutil
import subprocess
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from sqlalchemy import func, select, text

from benchmarks.harness import command
from maestro_queues.bundled import bundled
from maestro_queues.queues.add import MAX_BATCH, add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.tables import items
from maestro_queues.runtime.workspace import Workspace

PERFORMER = bundled("patterns") / "queue-distribution" / "performer.bpmn"
HANDLERS = """
import time
from maestro_queues import handler, success

@handler("per_item_action")
def perform(task):
    {work}
    return success({{"voucher": task.item.specific_data["number"]}})
"""


def random_text():
    """1 KB in which nothing repeats, so that no database compresses it."""
    return base64.b64encode(random.randbytes(750)).decode()


class Site:
    def __init__(self, bench, kind, work="pass", settings="", relay=None):
        self.folder, self.url = bench.folder(), bench.database_url(kind)
        self._bench, self._relay = bench, relay
        shutil.copy(PERFORMER, self.folder)
        (self.folder / "handlers.py").write_text(HANDLERS.format(work=work))
        (self.folder / "maestro.toml").write_text(
            f'[queues.items]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\n{settings}'
        )
        self.workspace = Workspace.open(self.folder, self.url, keep_stored_settings=False)
        self.queue = self.workspace.queue("items")
        self._added = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.workspace.close()
        if self.workspace.database.is_postgres:
            self._bench.cluster.drop_database(self.url)
            return
        for file in self.workspace.database.url.database, f"{self.workspace.database.url.database}-wal":
            Path(file).unlink(missing_ok=True)

    def fill(self, count, suppliers=None, **fields):
        numbers = iter(range(self._added, self._added + count))
        self._added += count

        def item(n):
            payload = {"number": n, "text": random_text()} | (
                {"supplier": f"{n % suppliers}/{suppliers}"} if suppliers else {}
            )
            return NewItem(reference=f"N-{n}", specific_data=payload, **fields)

        while batch := list(map(item, islice(numbers, MAX_BATCH))):
            with self.workspace.database.write() as tx:
                assert not add_items(tx, self.queue, batch).refused

    def settle(self):
        """Leave PostgreSQL as it is some time after a load, so that it does not tidy up during the measurement."""
        if self.workspace.database.is_postgres:
            with self.workspace.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
                    connection.execute(text(statement))

    def start(self, *options):
        url = self._relay.url_of(self.url) if self._relay else self.url
        return subprocess.Popen(
            command("work", "--project", self.folder, "--database", url, *options), stdout=subprocess.DEVNULL
        )

    @contextmanager
    def working(self, *options):
        worker = self.start(*options)
        try:
            yield worker
        finally:
            worker.terminate()
            worker.wait()

    def drain(self, count, *, concurrency=None, processes=None, suppliers=None):
        """Add items and drain them. Returns items per second, from the first claim to the last mark."""
        with self.workspace.database.read() as tx:
            since = tx.now
        self.fill(count, suppliers)
        options = ["--concurrency", concurrency] if concurrency else []
        options += ["--processes", processes] if processes else []
        assert self.start("--drain", *options).wait() == 0
        span = select(func.count(), func.min(items.c.started_at), func.max(items.c.ended_at))
        with self.workspace.database.read() as tx:
            done, first, last = tx.execute(
                span.where(items.c.queue_id == self.queue.id, items.c.ended_at > since, items.c.status == "successful")
            ).one()
        assert done == count
        return count / (last - first).total_seconds()
