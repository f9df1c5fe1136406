"""Run dispatchers from a command, and show what they did."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import select

from maestro_queues.cli.display import remark, say
from maestro_queues.cli.reports import print_files, print_report, print_warnings
from maestro_queues.intake.dispatches import Dispatch, get_dispatch
from maestro_queues.intake.read_only import dispatches
from maestro_queues.runtime.read_only import instances
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker


def dispatches_of(workspace: Workspace, worker: Worker) -> list[Dispatch]:
    with workspace.database.read() as tx:
        return [get_dispatch(tx, dispatch_id) for dispatch_id in worker.dispatch_ids.values()]


def unfinished_dispatches(workspace: Workspace, names: Collection[str]) -> dict[int, int]:
    """Runs that were cut off, which a worker of these dispatchers will carry on. Each id with its items so far."""
    c = dispatches.c
    unfinished = (
        select(c.id, c.added)
        .join_from(dispatches, instances, instances.c.id == c.instance_id)
        .where(c.dispatcher.in_(names), c.ended_at.is_(None), instances.c.status != "waiting")
    )
    with workspace.database.read() as tx:
        return {row.id: row.added for row in tx.execute(unfinished.order_by(c.id))}


def show_resumed(workspace: Workspace, unfinished: Mapping[int, int], *, as_json: bool) -> list[Dispatch]:
    with workspace.database.read() as tx:
        resumed = [get_dispatch(tx, dispatch_id) for dispatch_id in unfinished]
    for each in resumed:
        before = unfinished[each.id]
        (remark if as_json else say)(
            f"Resumed dispatch {each.id} of '{each.dispatcher}', which was unfinished after adding {before:,}: "
            f"it added {each.added - before:,} more and rejected {each.rejected:,} in all."
            + (f" It faulted. {each.error}" if each.error else "")
        )
    return resumed


def dispatch_json(dispatch: Dispatch, resumed: Sequence[Dispatch], unfinished: Mapping[int, int]) -> dict[str, Any]:
    its = [
        {"dispatch": each.id, "added": each.added - unfinished[each.id]}
        for each in resumed
        if each.dispatcher == dispatch.dispatcher
    ]
    return dispatch.report.as_json() | {"dispatch": dispatch.id} | ({"resumed": its} if its else {})


def show_dispatch(dispatch: Dispatch, *, as_json: bool) -> None:
    if as_json:
        print_warnings(dispatch.report)
    else:
        print_report(dispatch.report)
        print_files(dispatch.files)
    if dispatch.error is not None:
        remark(f"The dispatcher '{dispatch.dispatcher}' faulted. {dispatch.error}")
    elif dispatch.ended_at is None:
        print(
            f"The dispatcher '{dispatch.dispatcher}' has not finished. A worker will carry it on: "
            f"see maestro-queues instances show {dispatch.instance_id}",
            file=sys.stderr,
        )


def exit_code(runs: Sequence[Dispatch]) -> int:
    return 1 if any(dispatch.error is not None or dispatch.rejected for dispatch in runs) else 0
