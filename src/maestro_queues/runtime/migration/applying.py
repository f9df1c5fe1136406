"""Carry out plans, beside running workers and people who decide tasks.

A chain is planned with no lock held, since a proof takes time. It is then read again with its items locked, and planned
again if anything has changed. A worker takes an instance, and a person decides a task, only under that same lock.
A wait keeps its row, so whatever answers it before, during or after the move is found by the next worker.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from pydantic_core import to_json
from sqlalchemy import bindparam, update

from maestro_queues.engine.requests import AwaitMessage, HumanTask, Timer
from maestro_queues.errors import Invalid
from maestro_queues.queues import history
from maestro_queues.queues.doubt import refresh_doubt
from maestro_queues.queues.locking import lock_items
from maestro_queues.queues.mark import show_wait
from maestro_queues.queues.renamed_steps import log_renames, rewrite_record
from maestro_queues.runtime import messages
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.migration.chains import of_chains, read_chains
from maestro_queues.runtime.migration.planning import Move, Plan, Planner
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.run import effects_under_way
from maestro_queues.runtime.saved_states import drop_entries
from maestro_queues.runtime.tables import instances, waits
from maestro_queues.runtime.waits import close_waits, describe_waits, lock_waits, open_timer
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.connect import LockBusy
from maestro_queues.store.database import Database
from maestro_queues.store.transaction import Actor, Transaction

SHORT_DIGEST = 12

_INSTANCE = update(instances).where(instances.c.id == bindparam("instance"))
_WAITS = update(waits).where(waits.c.instance_id == bindparam("instance"))
_WAIT = _WAITS.where(waits.c.request_id == bindparam("request"))


def plan_chains(database: Database, planner: Planner, chains: list[int]) -> dict[int, Plan]:
    with database.read() as tx:
        found, now = read_chains(tx, chains, planner.diagrams), tx.now
    return {key: plan for key, chain in found.items() if (plan := planner.plan(chain, now))}


def migrate_chains(database: Database, actor: Actor | None, planner: Planner, chains: list[int]) -> list[Plan]:
    """In one transaction. Returns what became of each."""
    while True:
        plans = plan_chains(database, planner, chains)
        left = [plan for plan in plans.values() if plan.outcome != "moves"]
        if not (moving := {key: plan for key, plan in plans.items() if plan.outcome == "moves"}):
            return left
        with suppress(LockBusy):
            with database.write(actor) as tx:
                done = list(_carry_out(tx, planner, moving))
            return left + done


def _carry_out(tx: Transaction, planner: Planner, plans: dict[int, Plan]) -> Iterator[Plan]:
    lock_items(tx, of_chains(list(plans)))
    chains = read_chains(tx, list(plans), planner.diagrams)
    lock_waits(tx)
    for key, chain in chains.items():
        plan = plans[key] if chain == plans[key].chain else planner.plan(chain, tx.now)
        if plan is not None and plan.outcome == "moves":
            try:
                with tx.savepoint() if any(move.moved.armed for move in plan.moves) else nullcontext():
                    _apply(tx, planner, plan)
            except Invalid:
                plan = plan.stay("It cannot begin to wait for a new message, whose name or reference is too long.")
        if plan is not None:
            yield plan
    tx.wake_workers()


def _apply(tx: Transaction, planner: Planner, plan: Plan) -> None:
    item, renames = plan.chain.latest, plan.steps.renames
    for move in plan.moves:
        _move(tx, planner, move, plan.notes)
    for before, after in plan.steps.records:
        rewrite_record(tx, item, before, after)
    # A forgotten step first, since another may take its id.
    log_renames(tx, plan.chain.attempts.values(), sorted(renames.items(), key=lambda each: (bool(each[1]), each)))
    if item.in_doubt in renames:
        refresh_doubt(tx, item)
    if renames:
        told = (f"'{old}' is now '{new}'" if new else f"'{old}' may run again" for old, new in sorted(renames.items()))
        message = Sentence("Of the steps that it has been through, {told}.", told=public(", and ".join(told)))
        history.record(tx, "steps_renamed", message, queue_id=item.queue_id, item_id=item.id)


def _move(tx: Transaction, planner: Planner, move: Move, notes: list[str]) -> None:
    stored, run, whole = move.stored, move.run, move.stored.mark is not None
    state = to_json(run.engine.snapshot(with_undo_log=whole, with_payload=whole)).decode()
    if stored.is_in_journal:
        drop_entries(tx, [run.id])
    this = {"instance": run.id, "deployment_id": run.deployment_id}
    tx.batch(_INSTANCE, this | {"epoch": stored.epoch + 1, "state": state, "steps": _progress(planner, move)})
    tx.batch(_WAITS, this)
    for request in run.engine.requests.values():
        if request.element not in planner.diagrams[stored.digest].nodes:
            tx.batch(_WAIT, {"instance": run.id, "request": request.id, "element": request.element})
    if move.moved.dropped or move.moved.armed:
        _exchange_waits(tx, move)
    versions = {"old": stored.digest, "new": planner.current.program.diagram.digest}
    shown = {name: public(digest[:SHORT_DIGEST]) for name, digest in versions.items()}
    shown["notes"] = public("".join(f" {each}" for each in notes))
    note(tx, run, "migrated", Sentence("Moved from version {old} of the diagram to {new}.{notes}", **shown))


def _progress(planner: Planner, move: Move) -> dict[str, Any]:
    """A step that was cut off when its worker died is still that step."""
    progress = move.stored.steps
    renamed: dict[str, Any] = {}
    for part in ("effects", "idempotent"):
        for request_id, effect in effects_under_way(progress, part).items():
            element = planner.renaming(effect.element)
            position = planner.current.positions[element]
            renamed.setdefault(part, {})[request_id] = effect._replace(element=element, position=position)
    for saved, inquiry in progress.get("inquiries", ()):
        effect, asker = Effect(*saved), inquiry["asker"]
        if (element := planner.renaming(effect.element)) in planner.current.positions:
            effect = effect._replace(element=element, position=planner.current.positions[element])
        renamed.setdefault("inquiries", []).append([effect, inquiry | {"asker": asker and planner.renaming(asker)}])
    return progress | renamed


def _exchange_waits(tx: Transaction, move: Move) -> None:
    run = move.run
    run.load_progress(move.stored.steps)
    run.steps.waits.update(move.moved.withdrawn)
    messages.pass_on(tx, close_waits(tx, run, move.moved.withdrawn))
    for request in run.engine.take_changes()[0]:
        if isinstance(request, Timer):
            open_timer(tx, run, request)
        elif isinstance(request, AwaitMessage):
            messages.await_message(tx, run, request)
    for task in (each for each in run.engine.requests.values() if isinstance(each, HumanTask)):
        tx.batch(_WAIT, {"instance": run.id, "request": task.id, "expires_at": run.engine.task_expiry(task.id)})
    if move.stored.status == "waiting" and run.claim is not None and run.mark is None:
        show_wait(tx, run.claim, describe_waits(tx, run))
