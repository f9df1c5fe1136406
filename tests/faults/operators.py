"""Operators who abandon running items, retry failed ones, and resolve doubts by what the ledger says."""

import threading
import time
import traceback
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from random import Random

from sqlalchemy import text

from maestro_queues.errors import Conflict
from maestro_queues.operations.actions import Abandon, Resolve, Retry
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.acting import ActOnItem
from maestro_queues.queues.doubt import InDoubt
from maestro_queues.queues.intervene import ChoiceNeeded
from maestro_queues.queues.lookup import get_item
from maestro_queues.queues.steps import steps_in_doubt
from maestro_queues.runtime.cancel import cancel_instance
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.transaction import Actor
from tests.faults.ledger import call_off
from tests.faults.performers import result_of

AGENT = "operator"

_MOST_ATTEMPTS = 6
# The queues are named so that an index is used, and no successful item is read.
_WITH_STATUS = "SELECT id FROM items WHERE queue_id IN (SELECT id FROM queues) AND status IN ({})"
_UNSETTLED = text(_WITH_STATUS.format("'new', 'in_progress', 'failed', 'abandoned'"))
_ENDED = text(_WITH_STATUS.format("'failed', 'abandoned'"))
_IN_DOUBT = text("SELECT id FROM items WHERE in_doubt IS NOT NULL")
_LOOK_SECONDS = 0.2


class Operators:
    """On a thread, since a frozen worker may hold SQLite's lock. With `truthful` off, they resolve by a coin."""

    def __init__(self, workspace, ledger, seed, *, truthful=True):
        self.repeats = set()
        """The items whose retry was asked to run finished steps again."""
        self.did, self.errors = Counter(), []
        self._workspace, self._ledger, self._seed, self._truthful = workspace, ledger, seed, truthful
        self._caller = replace(Caller.local(workspace), actor=Actor.local(AGENT))
        self._read, self._entries, self._left = 0, defaultdict(list), set()
        self._to_abandon = []
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()

    def all_is_settled(self, tx):
        """Whether every item has succeeded, or has ended and been left so on purpose."""
        return not self._needing(tx, _UNSETTLED)

    def _work(self):
        look_at = 0
        while not self._closed.wait(0.05):
            with suppress(DatabaseUnavailable):
                self._abandon_some()
                if time.monotonic() < look_at:
                    continue
                look_at = time.monotonic() + _LOOK_SECONDS
                with self._workspace.database.read() as tx:
                    ended = self._needing(tx, _ENDED)
                for item_id in ended:
                    self._attend_to(item_id)
                    self._abandon_some()

    def _needing(self, tx, which):
        return sorted(set(tx.execute(which).scalars()) - self._left | set(tx.execute(_IN_DOUBT).scalars()))

    def _catch_up(self):
        new = self._ledger.effects[self._read :]
        self._read += len(new)
        for entry in new:
            self._entries[entry.instance].append(entry)
        self._to_abandon += [entry for entry in new if entry.kind == "began"]

    def _abandon_some(self):
        self._catch_up()
        while self._to_abandon:
            entry = self._to_abandon.pop()
            # The item may have ended by now.
            with suppress(Conflict):
                if entry.item % 2:
                    self._act(entry.item, Abandon())
                else:
                    with self._caller.write() as context:
                        cancel_instance(context.tx, entry.instance)
                self.did["abandoned or cancelled"] += 1

    def _attend_to(self, item_id):
        with self._workspace.database.read() as tx:
            item = get_item(tx, item_id)
            doubts = steps_in_doubt(tx, item)
        # The same each time, since a choice whose confirmation was lost is made again.
        random = Random(f"{self._seed} {item.reference} {item.attempt}")
        try:
            if doubts:
                self._resolve(item, doubts[0], random)
            elif item.attempt >= _MOST_ATTEMPTS or random.random() < 0.2:
                self._left.add(item.id)
            else:
                self._retry(item, random.choice(["resume", "repeat"]))
        except DatabaseUnavailable:
            raise
        except Exception:
            self.errors.append(f"item {item.id}: {traceback.format_exc()[-1500:]}")
            self._left.add(item.id)

    def _retry(self, item, choice):
        try:
            self._act(item.id, Retry())
            self.did["retries"] += 1
        except ChoiceNeeded:
            if choice == "repeat":
                self.repeats.add(item.id)
            self._act(item.id, Retry(finished_steps=choice))
            self.did[f"retries with --{choice}"] += 1

    def _resolve(self, item, doubt, random):
        if random.random() < 0.3:
            # If this were allowed, the ledger would show the effect twice.
            with suppress(InDoubt):
                self._act(item.id, Retry(finished_steps="resume"))
                return
        call = (doubt.element, None if doubt.round is None else doubt.round - 1)
        # Its handler may still be running, or frozen. So the call is stopped at the target system before looking.
        call_off(self._workspace.project.root, doubt.instance_id, *call)
        self._catch_up()
        done = any(
            (each.step, each.round) == call and each.kind == "effect" for each in self._entries[doubt.instance_id]
        )
        done = done if self._truthful else random.random() < 0.5
        result = result_of(doubt.element, doubt.instance_id) if done and doubt.round is None else None
        self._act(item.id, Resolve(done=done, result=result, step=doubt.label))
        self.did["resolved as done" if done else "resolved as not done"] += 1

    def _act(self, item_id, action):
        ActOnItem(item_id=item_id, do=action).run(self._caller)
