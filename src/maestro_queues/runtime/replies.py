"""Keep a reply in the item's record, for a later delivery that does not send its request again."""

import json
from hashlib import sha256
from typing import Any

from maestro_queues.diagram.effects import RepeatPolicy, declared_policy
from maestro_queues.engine.requests import AwaitMessage
from maestro_queues.queues.steps import StepRecord, StepState, find_step
from maestro_queues.runtime.effects import is_later_delivery, write_pending
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.repeats import reused
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction


def keep_reply(run: Run, wait: AwaitMessage, payload: Any) -> None:
    """Once the engine has taken it. One that loses to a timer goes to another wait instead."""
    if run.item is not None and wait.element in run.deployment.replies:
        run.effects.unwritten[Effect(wait.element, _occurrence(wait), once=True)] = (StepState.FINISHED, payload)


def earlier_reply(tx: Transaction, run: Run, wait: AwaitMessage) -> StepRecord | None:
    """None if the instance must wait for a new message."""
    item, deployment = run.item, run.deployment
    if item is None or wait.element not in deployment.replies:
        return None
    if not (is_later_delivery(item) or wait.element in deployment.retried_steps):
        return None
    is_once = declared_policy(deployment.program.diagram.nodes[wait.element]) is RepeatPolicy.ONCE
    if not (is_once or run.engine.trail.has_reused(deployment.replies[wait.element])):
        return None
    write_pending(tx, run)
    record = find_step(tx, item, wait.element, _occurrence(wait))
    return record and reused(tx, run, wait, record)


def _occurrence(wait: AwaitMessage) -> str:
    """A corrected payload may make it wait for another message. The correlation may be sensitive."""
    return f"{wait.occurrence}:{sha256(json.dumps([wait.name, wait.correlation]).encode()).hexdigest()[:16]}"
