"""Four workers drain a backlog while faults strike them, and operators see to what fails.

The seed fixes the performers, the items, the order of the faults and their lengths. Where each one lands is up to the
scheduler. Each fault has its share of the items, and strikes once part of that has begun. So it meets busy workers
on a machine of any speed.
"""

import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from maestro_queues.queues.add import add_items
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.connect import DatabaseUnavailable
from tests.faults.audit import audit
from tests.faults.launcher import Program, until, without_fencing
from tests.faults.ledger import Ledger
from tests.faults.operators import Operators
from tests.faults.performers import IDEMPOTENT, generate_performers
from tests.faults.workload import plan_items, write_project
from tests.postgres import Cluster

WORKERS = PERFORMERS = 4
CRASHES = "workers that crashed or printed a traceback"
OPERATOR_ERRORS = "operators' actions that were wrongly refused"
DEADLOCKS = "deadlocks in PostgreSQL"
HALTS = "times the work came to a halt"
KILL, TERMINATE, FREEZE = SIGNALS = ("SIGKILL", "SIGTERM", "SIGSTOP/SIGCONT")
RESTART, FULL_DISK = "PostgreSQL restart", "full disk"
FENCING, DECLARATIONS, OPERATORS = SABOTAGE = ("fencing", "declarations", "operators")

_STUCK_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class Report:
    faults: Counter
    happened: dict
    found: dict
    """For each check, what broke it."""

    @property
    def broken(self):
        return {check: cases[:5] for check, cases in self.found.items() if cases}


def run_storm(
    folder, database, *, items, faults, seed, lease=2, slowness=0, sabotage=None, kinds=None, say=lambda _: None
):
    """`database` is "sqlite" or "postgresql". `slowness` is added to every pause that a handler makes, in seconds.

    `sabotage` is one of SABOTAGE, and shows that the checks can fail.
    """
    random = Random(seed)
    performers = generate_performers(random, PERFORMERS)
    written = [_misdeclared(each) for each in performers] if sabotage == DECLARATIONS else performers
    write_project(folder, lease, written)
    planned = plan_items(items, performers, random, slowness)
    kinds = kinds or [*SIGNALS, *SIGNALS, RESTART if database == "postgresql" else FULL_DISK]
    deck = [kind for _ in range(0, faults, len(kinds)) for kind in random.sample(kinds, len(kinds))][:faults]
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster()) if database == "postgresql" else None
        url = cluster.create_database() if cluster else f"sqlite:///{folder / 'queues.db'}"
        workspace = stack.enter_context(Workspace.open(folder, url, keep_stored_settings=False))
        queues = {name: workspace.queue(name) for name in workspace.project.settings.queues}
        # On a thread, since a frozen worker may hold SQLite's lock until this one thaws it.
        feeder = stack.enter_context(ThreadPoolExecutor(1))
        ledger = stack.enter_context(closing(Ledger(folder)))
        operators = stack.enter_context(closing(Operators(workspace, ledger, seed, truthful=sabotage != OPERATORS)))
        storm = stack.enter_context(closing(_Storm(folder, url, cluster, ledger, lease, sabotage != FENCING)))
        struck, share = Counter(), items // faults
        for number, kind in enumerate(deck):
            storm.await_calm()
            first, last = number * share, (number + 1) * share if number + 1 < faults else items
            fed = feeder.submit(_add, workspace.database, queues, planned[first:last])
            if not storm.reach(first + share * 0.4):
                fed.result(0)
                break
            storm.strike(kind, Random(random.random()))
            struck[kind] += 1
            say(f"fault {number + 1} of {faults}, at {len(storm.begun):,} items: {kind}")
        storm.finish(workspace.database, fed, operators)
        operators.close()
        plans = {item.reference: (each.steps, item.specific_data["lines"]) for each, item in planned[:last]}
        workspace.database.engine.dispose()
        with workspace.database.read() as tx:
            found, happened = audit(tx, plans, ledger.effects, operators.repeats)
        found |= {CRASHES: storm.crashes, HALTS: storm.halts, OPERATOR_ERRORS: operators.errors}
        found |= {DEADLOCKS: deadlocks(cluster)} if cluster else {}
    return Report(faults=struck, happened=happened | dict(sorted(operators.did.items())), found=found)


def deadlocks(cluster):
    """From the server's log, since a crash resets its statistics."""
    log = (cluster.folder / "server.log").read_text(errors="replace")
    return [log[found.start() :][:1500] for found in re.finditer("deadlock detected", log)]


def _misdeclared(performer):
    """The runtime is told that every step may run again, and after a refusal too. The checks are not."""
    return replace(performer, steps=[replace(step, declared=IDEMPOTENT, always=True) for step in performer.steps])


def _add(database, queues, planned):
    """After a lost confirmation, the references keep the second try from adding anything."""

    def attempt():
        with suppress(DatabaseUnavailable):
            with database.write() as tx:
                for name, queue in queues.items():
                    add_items(tx, queue, [item for performer, item in planned if performer.name == name])
            return True

    until(attempt, "the database")


class _Storm:
    def __init__(self, folder, url, cluster, ledger, lease, fencing):
        self.begun, self.crashes, self.halts = set(), [], []
        self._folder, self._url, self._cluster, self._ledger, self._lease = folder, url, cluster, ledger, lease
        self._prepare = None if fencing else without_fencing
        self._numbers, self._read = count(), 0
        self._working, self._signalled, self._troubled = set(), set(), {}
        self._workers = [self._launch() for _ in range(WORKERS)]

    def close(self):
        for worker in self._workers:
            worker.kill()

    def await_calm(self):
        """Faults overlap, but some workers are always left to recover the others' instances."""
        self._tend_until(lambda: len(self._troubled) < 2)

    def reach(self, items):
        """Wait until this many items have begun and there is a victim. False if the work has come to a halt."""
        return self._tend_until(lambda: len(self.begun) >= items and self._victims())

    def strike(self, kind, random):
        victims = self._victims()
        victim = random.choice(victims)
        # Most outlast the lease, and some do not.
        end = time.monotonic() + self._lease * random.uniform(0.5, 3)
        if kind == RESTART:
            self._cluster.stop(random.choice(["immediate", "fast"]))
            time.sleep(random.choice([0, 0, 1.5]) * self._lease)
            self._cluster.start()
        elif kind == FULL_DISK:
            # A limit inside the write-ahead log lets some commits through, and cuts one off half written.
            size = random.choice([0, random.randrange(1 + (self._folder / "queues.db-wal").stat().st_size)])
            for worker in random.choice([[victim], victims]):
                worker.limit_files(size)
                self._troubled[worker] = end
        elif kind == FREEZE:
            victim.send(signal.SIGSTOP)
            self._troubled[victim] = end
        else:
            victim.send(signal.Signals[kind])
            self._signalled.add(victim)

    def finish(self, database, fed, operators):
        def is_done():
            with suppress(DatabaseUnavailable), database.read() as tx:
                return operators.all_is_settled(tx)

        self._tend_until(lambda: not self._troubled and fed.done() and is_done(), pause=0.2)
        for worker in self._workers:
            worker.send(signal.SIGTERM)
            self._signalled.add(worker)
        for worker in self._workers:
            worker.wait()
            self._examine(worker)

    def _launch(self):
        arguments = ["work", "--project", self._folder, "--database", self._url]
        return Program(arguments, self._folder / f"worker-{next(self._numbers)}", self._prepare)

    def _victims(self):
        spared = self._signalled | self._troubled.keys()
        return [worker for worker in self._workers if worker.pid in self._working and worker not in spared]

    def _tend_until(self, condition, pause=0.01):
        """Follow the ledger, end the faults whose time is up, and replace the workers that have gone."""
        moved = time.monotonic()
        while time.monotonic() - moved < _STUCK_SECONDS and (self.begun or len(self.crashes) < WORKERS):
            if new := self._ledger.effects[self._read :]:
                self._read, moved = self._read + len(new), time.monotonic()
                self.begun.update(effect.reference for effect in new)
                self._working.update(effect.pid for effect in new)
            for worker in [worker for worker, end in self._troubled.items() if end <= time.monotonic()]:
                del self._troubled[worker]
                worker.send(signal.SIGCONT)
                if self._cluster is None:
                    worker.limit_files(None)
            for place, worker in enumerate(self._workers):
                if worker.code is not None:
                    self._examine(worker)
                    self._workers[place] = self._launch()
            if condition():
                return True
            time.sleep(pause)
        self.halts.append(f"no handler ran any more, at {len(self.begun):,} items")
        return False

    def _examine(self, worker):
        stopped = worker in self._signalled and worker.code in (0, -signal.SIGKILL, -signal.SIGTERM)
        could_not_start = worker.code == 2 and worker.pid not in self._working and "cannot be used" in worker.log
        if "Traceback" in worker.log or not (stopped or could_not_start):
            self.crashes.append(f"exit code {worker.code}: {worker.log[-1500:]}")
        self._signalled.discard(worker)
        self._working.discard(worker.pid)
