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
from functools import partial
from io import BytesIO
from random import Random

from sqlalchemy import text

from maestro_queues.queues.add import add_items
from maestro_queues.queues.item import NewItem
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.connect import DatabaseUnavailable
from tests.faults.alerts import Receiver
from tests.faults.attachments import INVOICE, content_of
from tests.faults.audit import audit
from tests.faults.crew import Crew
from tests.faults.failover import Pair
from tests.faults.launcher import until
from tests.faults.ledger import Ledger
from tests.faults.operators import Operators
from tests.faults.performers import IDEMPOTENT, generate_performers, one_step_performer
from tests.faults.workload import plan_items, write_project

PERFORMERS = 4
CRASHES = "workers that crashed or printed a traceback"
OPERATOR_ERRORS = "operators' actions that were wrongly refused"
DEADLOCKS = "deadlocks in PostgreSQL"
HALTS = "times the work came to a halt"
KILL, TERMINATE, FREEZE = SIGNALS = ("SIGKILL", "SIGTERM", "SIGSTOP/SIGCONT")
RESTART, FAILOVER, FULL_DISK = "PostgreSQL restart", "PostgreSQL failover", "full disk"
FENCING, DECLARATIONS, OPERATORS, LIMITS = SABOTAGE = ("fencing", "declarations", "operators", "limits")
KINDS = {"sqlite": [*SIGNALS * 3, FULL_DISK], "postgresql": [*SIGNALS * 6, RESTART, FAILOVER]}

_PENDING_ALERT = text("SELECT 1 FROM alerts WHERE due_at IS NOT NULL LIMIT 1")


@dataclass(frozen=True, kw_only=True)
class Report:
    faults: Counter
    happened: dict
    found: dict
    """For each check, what broke it."""
    memory: dict
    """By worker: its resident megabytes at each fault that it lived to see. The first sees them all."""

    @property
    def broken(self):
        return {check: cases[:5] for check, cases in self.found.items() if cases}


def run_storm(
    folder, database, *, items, faults, seed, generated=1, lease=2, slowness=0, sabotage=(), kinds=None, say=None
):
    """`database` is "sqlite" or "postgresql". `slowness` is added to every pause that a handler makes, in seconds.

    `generated` is the share of the items that go to generated performers. The others go to one with a single step.
    `sabotage` has some of SABOTAGE, and shows that the checks can fail.
    """
    random = Random(seed)
    *many_steps, one_step = performers = [*generate_performers(random, PERFORMERS), one_step_performer()]
    written = [_misdeclared(each) for each in performers] if DECLARATIONS in sabotage else performers
    plans = plan_items(items, many_steps, one_step, random, share=generated, slowness=slowness)
    kinds, unfed = kinds or KINDS[database], list(plans.items())
    deck = [kind for _ in range(0, faults, len(kinds)) for kind in random.sample(kinds, len(kinds))][:faults]
    with ExitStack() as stack:
        receiver = stack.enter_context(closing(Receiver()))
        write_project(folder, lease, written, receiver.url, limited=LIMITS not in sabotage)
        pair = stack.enter_context(Pair()) if database == "postgresql" else None
        url = pair.url if pair else f"sqlite:///{folder / 'queues.db'}"
        workspace = stack.enter_context(Workspace.open(folder, url, keep_stored_settings=False))
        queues = {name: workspace.queue(name) for name in workspace.project.settings.queues}
        # On a thread, since a frozen worker may hold SQLite's lock until this one thaws it.
        feeder = stack.enter_context(ThreadPoolExecutor(1))
        ledger = stack.enter_context(closing(Ledger(folder)))
        operators = stack.enter_context(closing(Operators(workspace, ledger, seed, truthful=OPERATORS not in sabotage)))
        crew = stack.enter_context(closing(Crew(folder, url, ledger, lease, fencing=FENCING not in sabotage)))
        struck, feeds, share = Counter(), [], items // faults
        for number, kind in enumerate(deck):
            # Faults overlap, but some workers are always left to recover the others' instances.
            crew.tend_until(lambda: crew.troubles < 2)
            first, last = number * share, (number + 1) * share if number + 1 < faults else items
            feeds.append(feeder.submit(add_planned, workspace, queues, unfed[first:last]))
            if not (victims := _await_victims(crew, kind, first + share * 0.4, lease)):
                break
            crew.note_memory()
            _strike(kind, crew, victims, pair, folder, lease, Random(random.random()))
            struck[kind] += 1
            if say:
                say(f"fault {number + 1} of {faults}, at {len(crew.begun):,} items: {kind}")
        if not crew.halts:
            crew.tend_until(lambda: not crew.troubles and feeds[-1].done() and _is_over(workspace, operators), 0.2)
        crew.note_memory()
        crew.stop()
        operators.close()
        for feed in feeds:
            feed.result()
        workspace.database.engine.dispose()
        with workspace.database.read() as tx:
            heard, store = receiver.heard.values(), folder / "attachments"
            found, happened = audit(tx, dict(unfed[:last]), ledger.effects, operators.repeats, heard, store)
        found |= {CRASHES: crew.crashes, HALTS: crew.halts, OPERATOR_ERRORS: operators.errors}
        found |= {DEADLOCKS: [each for server in pair.servers for each in deadlocks(server)]} if pair else {}
    happened |= {"alerts refused once": len(receiver.refused), "alerts heard again": receiver.repeats}
    happened |= dict(sorted(operators.did.items()))
    return Report(faults=struck, happened=happened, found=found, memory=crew.memory)


def deadlocks(cluster):
    """From the server's log, since a crash resets its statistics."""
    log = (cluster.folder / "server.log").read_text(errors="replace")
    return [log[found.start() : found.start() + 1500] for found in re.finditer("deadlock detected", log)]


def add_planned(workspace, queues, plans):
    """After a lost confirmation, the references keep the second try from adding anything."""

    def new_item(reference, plan):
        names = [INVOICE] if plan.payload["has_invoice"] else []
        upload = partial(workspace.attachments.upload, queues[plan.queue])
        files = tuple(upload(name, BytesIO(content_of(reference, name))) for name in names)
        return NewItem(reference=reference, specific_data=plan.payload, attachments=files)

    def attempt():
        with suppress(DatabaseUnavailable):
            items = [(plan.queue, new_item(reference, plan)) for reference, plan in plans]
            with workspace.database.write() as tx:
                for name, queue in queues.items():
                    add_items(tx, queue, [item for its_queue, item in items if its_queue == name])
            return True

    until(attempt, "the database")


def _misdeclared(performer):
    """The runtime is told that every step may run again, and after a refusal too. The checks are not."""
    always = not performer.has_one_step
    return replace(performer, steps=[replace(step, declared=IDEMPOTENT, always=always) for step in performer.steps])


def _await_victims(crew, kind, begun, lease):
    """Once this many items have begun. Workers that are idle or still starting will do if no other is busy."""
    victims = partial(crew.victims, mortal=kind in (KILL, TERMINATE))
    if not crew.tend_until(lambda: len(crew.begun) >= begun and victims()):
        return []
    give_up = time.monotonic() + lease
    crew.tend_until(lambda: victims(busy=True) or (time.monotonic() > give_up and victims()))
    return victims(busy=True) or victims()


def _strike(kind, crew, victims, pair, folder, lease, random):
    victim = random.choice(victims)
    # Most outlast the lease, and some do not.
    seconds = lease * random.uniform(0.5, 3)
    if kind in (RESTART, FAILOVER):
        outage = partial(time.sleep, random.choice([0, 0, 1.5]) * lease)
        (pair.restart if kind == RESTART else pair.fail_over)(random.choice(["immediate", "immediate", "fast"]), outage)
    elif kind == FULL_DISK:
        # A limit inside the write-ahead log lets some commits through, and cuts one off half written.
        size = random.choice([0, random.randrange(1 + (folder / "queues.db-wal").stat().st_size)])
        for worker in random.choice([[victim], victims]):
            crew.limit_files(worker, size, seconds)
    elif kind == FREEZE:
        crew.freeze(victim, seconds)
    else:
        crew.signal(victim, signal.Signals[kind])


def _is_over(workspace, operators):
    with suppress(DatabaseUnavailable), workspace.database.read() as tx:
        return operators.all_is_settled(tx) and not tx.execute(_PENDING_ALERT).first()
