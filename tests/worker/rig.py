"""A project with its database and ledger, and the processes that work on it."""

import json
import shutil
import signal
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import text

from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.lookup import get_item
from maestro_queues.runtime.roster import live_workers
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.database import Database
from maestro_queues.worker.commit import Commit
from tests.engine.diagrams import flow, gateway, process
from tests.faults.launcher import Program, until
from tests.faults.ledger import Ledger
from tests.queues.desk import history_of


def performer(steps, *parts):
    return process(
        f"start > {steps} > outcome > set_successful > end",
        gateway("exclusive", "outcome", default="set_successful"),
        flow("outcome", "set_failed", '=vars.itemOutcome == "failure"'),
        "set_failed > end_failed",
        *parts,
    )


def after_a_commit(which, action):
    """In a worker: call `action` right after the first commit with a `Settled` that `which` accepts."""
    include, write, chosen = Commit.include, Database.write, []

    def choosing(commit, *arguments, **options):
        include(commit, *arguments, **options)
        if not chosen and which(commit.settled[-1][1]):
            chosen.append(commit.tx)

    @contextmanager
    def acting(*arguments, **options):
        with write(*arguments, **options) as tx:
            yield tx
        if tx in chosen:
            action()

    Commit.include, Database.write = choosing, acting


def is_running(pid):
    """For a process that is not this one's child. A zombie is not running."""
    return _state_and_parent(pid)[0] not in ("Z", "X", None)


def children_of(pid):
    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if _state_and_parent(each.name)[1] == str(pid)]


def _state_and_parent(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return None, None


class Rig:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.ledger = Ledger(folder)
        self._programs = []
        shutil.copy(Path(__file__).with_name("handlers.py"), folder)

    def close(self):
        self.let_go()
        for program in self._programs:
            program.kill()
        self.ledger.close()
        if "database" in vars(self):
            self.database.close()

    @cached_property
    def database(self):
        return Database(self.url)

    def deploy(self, steps, *parts, names=("orders",), lease="1h", grace="1h", more="", **settings):
        """By default no lease runs out by itself, however slow the machine is."""
        (self.folder / "performer.bpmn").write_bytes(performer(steps, *parts))
        settings = {"performer": "performer.bpmn", "handlers": "handlers.py"} | settings
        lines = [f'lease = "{lease}"', f'shutdown_grace = "{grace}"']
        for name in names:
            lines += [f"[queues.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
        (self.folder / "maestro.toml").write_text("\n".join([*lines, more]))

    def add(self, *references, queue="orders", **payload):
        self.add_items([NewItem(reference=str(each), specific_data=payload) for each in references], queue)

    def add_items(self, items, queue="orders"):
        with Workspace.open(self.folder, self.url, keep_stored_settings=False) as workspace:
            found = workspace.queue(queue)
            with workspace.database.write() as tx:
                assert not add_items(tx, found, items).refused

    def start(self, *arguments, prepare=None):
        stem = self.folder / f"program-{len(self._programs)}"
        self._programs.append(Program([*arguments, "--project", self.folder, "--database", self.url], stem, prepare))
        return self._programs[-1]

    def run(self, *arguments, prepare=None):
        program = self.start(*arguments, prepare=prepare)
        assert program.wait() == 0 and "Traceback" not in program.log, program.log
        return program

    def work(self, *arguments, prepare=None):
        """Returns once the worker is on the roster."""
        worker = self.start("work", *arguments, prepare=prepare)
        until(lambda: worker.code is not None or self.on_roster(worker), "the worker to start")
        assert worker.code in (None, 0, -signal.SIGKILL), worker.log
        return worker

    def drain(self, *arguments, prepare=None):
        return self.run("work", "--drain", *arguments, prepare=prepare)

    def on_roster(self, worker):
        return next((each for each in self.read(live_workers) if each.agent == f"worker-{worker.pid}"), None)

    def bury(self, worker):
        """Kill a worker, and skip the wait for its lease to run out."""
        worker.kill()
        self.sql("UPDATE workers SET expires_at = 0 WHERE agent = :agent", agent=f"worker-{worker.pid}")

    def freeze(self, worker):
        """Under the write lock, so that on SQLite the worker does not take that lock with it."""
        with self.database.write():
            worker.send(signal.SIGSTOP)
            until(lambda: _state_and_parent(worker.pid)[0] == "T", "the worker to stop")

    def let_go(self, reference=None):
        (self.folder / ("go" if reference is None else f"go-{reference}")).touch()

    def read(self, query, *arguments):
        with self.database.read() as tx:
            return query(tx, *arguments)

    def sql(self, statement, **values):
        with self.database.read() if statement.startswith("SELECT") else self.database.write() as tx:
            result = tx.execute(text(statement), values)
            return result.all() if result.returns_rows else None

    def count(self, status):
        return self.sql("SELECT count(*) FROM items WHERE status = :status", status=status)[0][0]

    def item(self, reference):
        """Its latest attempt."""
        [(item_id,)] = self.sql("SELECT max(id) FROM items WHERE reference = :reference", reference=reference)
        return self.read(get_item, item_id)

    def story(self, reference):
        return [event.kind for event in self.read(history_of, self.item(reference).id)]

    def effects(self, reference):
        return [effect for effect in self.ledger.effects if effect.reference == reference]

    def steps(self, reference):
        return [effect.step for effect in self.effects(reference)]

    def await_step(self, reference, step, times=1):
        until(lambda: self.steps(reference).count(step) >= times, f"'{step}' of {reference}")

    def await_status(self, reference, status):
        until(lambda: self.item(reference).status == status, f"{reference} to be {status}")
