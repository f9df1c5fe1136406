"""Begin instances: one per claimed item, or one per run of a dispatcher."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from maestro_queues.engine.instance import Instance
from maestro_queues.intake.dispatches import open_dispatch
from maestro_queues.intake.pauses import require_not_paused
from maestro_queues.intake.read_only import dispatches
from maestro_queues.jsondata import plain
from maestro_queues.project.settings import QueueSettings
from maestro_queues.queues import history
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.lookup import has_keys_by_position
from maestro_queues.queues.moves import Move
from maestro_queues.queues.queue import Queue, find_queue
from maestro_queues.runtime.admission import claim_for_instances
from maestro_queues.runtime.checkpoint import note, save_checkpoint
from maestro_queues.runtime.compensation import inherited_log
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.driver import Driver
from maestro_queues.runtime.loop_lists import inherited_aliases
from maestro_queues.runtime.ownership import find_or_create_queue
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.tables import instances
from maestro_queues.runtime.versions import Versions, register
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.keys import new_key
from maestro_queues.store.transaction import Transaction

logger = logging.getLogger(__name__)

_BY_COMMAND = "a command"

_CLAIMED = Sentence("Claimed, and its instance started.")


@dataclass(frozen=True, kw_only=True, slots=True)
class Started:
    dispatcher: str
    dispatch_id: int
    instance_id: str


def start_performers(
    tx: Transaction, versions: Versions, queue: Queue, limit: int, inputs: Mapping[str, Any] | None = None
) -> list[Run]:
    """Claim items, each with a new instance that the caller must settle in this same transaction."""
    deployment, runs = versions.current, []
    as_record = isinstance(deployment.settings, QueueSettings) and deployment.settings.queue_item == "record"
    for claim in claim_for_instances(tx, queue, limit):
        item, instance_id = claim.item, new_key()
        run = Run(
            id=instance_id,
            deployment=deployment,
            deployment_id=versions.current_id,
            queue=queue,
            claim=Claim(item=item, token=claim.token, instance_id=instance_id),
        )
        settings = run.engine_settings(item)
        given = settings["metadata"]["QueueItem"] if as_record else item.specific_data
        engine = Instance.start(
            deployment.program,
            inputs={**(inputs or {}), "queueItem": given},
            keys_by_position=deployment.program.loops_over_lists and has_keys_by_position(tx, item),
            round_aliases=inherited_aliases(tx, deployment, item),
            undo_log=inherited_log(tx, deployment, item),
            **settings,
        )
        run.driver = Driver(engine)
        history.record_move(tx, item, Move.CLAIM, _CLAIMED, instance_id)
        runs.append(run)
    return runs


def start_dispatcher(
    tx: Transaction,
    deployment: Deployment,
    *,
    trigger: str,
    inputs: Mapping[str, Any] | None = None,
    message: str | None = None,
    start: str | None = None,
    worker_id: str | None = None,
) -> Started:
    """Store a dispatcher's instance: for this worker, or as ready for any that has its handlers."""
    assert deployment.dispatcher is not None
    queue = find_or_create_queue(tx, deployment.project, deployment.source_queue) if deployment.source_queue else None
    run = Run(id=new_key(), deployment=deployment, deployment_id=register(tx, deployment), queue=queue)
    engine = Instance.start(
        deployment.program,
        inputs=plain(inputs or {}, "an input", wrapping=4),
        message=message,
        start=start,
        **run.engine_settings(None),
    )
    run.driver = Driver(engine)
    run.dispatch_id = open_dispatch(
        tx,
        dispatcher=deployment.name,
        queue_id=queue.id if queue else None,
        source=deployment.dispatcher.source,
        trigger=trigger,
        instance_id=run.id,
        may_feed=_may_feed(deployment),
    )
    save_checkpoint(tx, run, "running" if worker_id else "ready", worker_id)
    started = Sentence("The dispatcher '{name}' was started by {by}.", name=public(deployment.name), by=public(trigger))
    note(tx, run, "started", started)
    tx.wake_workers()
    return Started(dispatcher=deployment.name, dispatch_id=run.dispatch_id, instance_id=run.id)


def _may_feed(deployment: Deployment) -> list[str] | None:
    """None if an add works out its queue as it runs."""
    if not deployment.program.has_fixed_queues:
        return None
    return list(filter(None, (deployment.source_queue, *deployment.program.queue_names(deployment.bindings))))


def start_or_join(tx: Transaction, deployment: Deployment, inputs: Mapping[str, Any], worker_id: str) -> int:
    """A command's run of a dispatcher, as the id of its dispatch.

    Where references do not keep rows from being added twice, a second run beside an interrupted one would.
    So the command finishes that one instead.
    """
    tx.lock(f"dispatcher/{deployment.name}")
    require_not_paused(tx, deployment.name)
    queue = find_queue(tx, deployment.source_queue) if deployment.source_queue else None
    if not inputs and queue is not None and queue.policy.unique_reference != "always":
        unfinished = (
            select(dispatches.c.id)
            .join(instances, instances.c.id == dispatches.c.instance_id)
            .where(dispatches.c.dispatcher == deployment.name, dispatches.c.ended_at.is_(None))
            .where(dispatches.c.trigger == _BY_COMMAND, instances.c.status != "waiting")
        )
        if (dispatch_id := tx.execute(unfinished).scalar()) is not None:
            logger.warning(
                "Dispatch %s of '%s' is unfinished. Finishing it instead of starting another.",
                dispatch_id,
                deployment.name,
            )
            return int(dispatch_id)
    trigger = f"{_BY_COMMAND} with inputs" if inputs else _BY_COMMAND
    return start_dispatcher(tx, deployment, trigger=trigger, inputs=inputs, worker_id=worker_id).dispatch_id
