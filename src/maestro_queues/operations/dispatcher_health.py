"""Whether each dispatcher is feeding its queue, and if not, why."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import func, select

from maestro_queues.intake.dispatches import latest_fault
from maestro_queues.intake.pauses import paused_dispatchers
from maestro_queues.intake.read_only import dispatch_files, dispatches
from maestro_queues.operations.health_views import DispatcherHealth, Trouble
from maestro_queues.operations.mask import WITHHOLD
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues.queue import Pause
from maestro_queues.runtime.read_only import instances
from maestro_queues.runtime.session_faults import faults_of
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import describe_duration

# A run that is merely slower than its schedule needs nobody yet.
_PATIENCE = timedelta(minutes=5)


def dispatcher_health(
    tx: Transaction, viewer: Viewer, names: Iterable[str], queue_ids: Collection[int] | None, window: timedelta
) -> list[DispatcherHealth]:
    """With `queue_ids`, only of those whose last run fed one of these queues."""
    if not (names := list(names)):
        return []
    c, pauses, healths = dispatches.c, paused_dispatchers(tx), []
    for name in names:
        newest = select(c.id, c.queue_id, c.error).where(c.dispatcher == name).order_by(c.id.desc()).limit(1)
        last = tx.execute(newest).first()
        if queue_ids is not None and (last is None or last.queue_id not in queue_ids):
            continue
        troubles, pause = [*_held_back(tx, name), *_unmoved(tx, name)], shown_pause(viewer, pauses.get(name))
        logins = {each.with_cure(name, of_queue=False): each.gave_up for each in faults_of(tx, name).values()}
        troubles += [Trouble(code="no_session", sentence=why, needs_attention=lost) for why, lost in logins.items()]
        if pause is not None:
            sentence = (
                f"It was paused by {pause.by} {_ago(tx, pause.at)} ago{': ' + pause.reason if pause.reason else '.'}"
            )
            troubles.append(Trouble(code="paused", sentence=sentence, needs_attention=True))
        recent = (c.dispatcher == name, c.error.is_not(None), c.ended_at >= tx.now - window)
        faults, error = tx.execute(select(func.count()).where(*recent)).scalar_one(), None
        if (fault := latest_fault(tx, name)) and fault.ended_at and viewer.reader.sees(fault.queue_id):
            is_last = tx.execute(newest.where(c.ended_at.is_not(None))).one().error is not None
            if is_last or faults:
                error = viewer.show(fault).error
                often = f", as {faults:,} have in the last {describe_duration(window)}" * (faults > 1)
                sentence = f"Dispatch {fault.id} faulted {_ago(tx, fault.ended_at)} ago{often}. {error}"
                troubles.append(
                    Trouble(code="faulted", sentence=sentence, needs_attention=is_last, dispatch_id=fault.id)
                )
        healths.append(
            DispatcherHealth(
                name=name,
                last_dispatch_id=last.id if last else None,
                paused=pause,
                faults=faults,
                last_error=error,
                troubles=troubles,
            )
        )
    return healths


def shown_pause(viewer: Viewer, pause: Pause | None) -> Pause | None:
    """Someone typed its reason, so it may quote anything."""
    return replace(pause, reason=WITHHOLD.text(pause.reason)) if pause and viewer.hidden_names() else pause


def _held_back(tx: Transaction, name: str) -> Iterator[Trouble]:
    c = dispatches.c
    holding = (
        select(c.id, c.holds_firing_since, instances.c.status)
        .join_from(dispatches, instances, instances.c.id == c.instance_id)
        .where(c.dispatcher == name, c.ended_at.is_(None), c.holds_firing_since.is_not(None))
    )
    for run in tx.execute(holding.limit(1)):
        dispatch_id, since = run.id, run.holds_firing_since
        sentence = f"Its next firing has been held back for {_ago(tx, since)}, until dispatch {dispatch_id} ends."
        if waiting := run.status == "waiting":
            sentence += (
                " That run is waiting. If it waits only to learn how its items end, remove the wait: "
                f"`maestro-queues dispatches show {dispatch_id}` follows them."
            )
        attention = waiting or tx.now - since > _PATIENCE
        yield Trouble(code="held_back", sentence=sentence, needs_attention=attention, dispatch_id=dispatch_id)


def _unmoved(tx: Transaction, name: str) -> Iterator[Trouble]:
    files = dispatch_files.c
    stuck = (
        select(files.dispatch_id, files.move_problem)
        .join_from(dispatch_files, dispatches, dispatches.c.id == files.dispatch_id)
        .where(files.move_state.is_not(None), files.move_problem.is_not(None), dispatches.c.dispatcher == name)
    )
    for file in tx.execute(stuck.limit(1)):
        sentence = f"{file.move_problem} Its rows will not be added again."
        yield Trouble(code="not_moved", sentence=sentence, needs_attention=True, dispatch_id=file.dispatch_id)


def _ago(tx: Transaction, moment: datetime) -> str:
    return describe_duration(max(tx.now, moment) - moment)
