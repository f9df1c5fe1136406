"""Run dispatchers from a command, and show what they did."""

import sys
from collections.abc import Sequence

from maestro_queues.cli.display import remark
from maestro_queues.cli.reports import print_report, print_warnings
from maestro_queues.intake.dispatches import Dispatch, get_dispatch
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.worker import Worker


def dispatches_of(workspace: Workspace, worker: Worker) -> list[Dispatch]:
    with workspace.database.read() as tx:
        return [get_dispatch(tx, dispatch_id) for dispatch_id in worker.dispatch_ids.values()]


def show_dispatch(dispatch: Dispatch, *, as_json: bool) -> None:
    if as_json:
        print_warnings(dispatch.report)
    else:
        print_report(dispatch.report)
    if dispatch.error is not None:
        remark(f"The dispatcher '{dispatch.dispatcher}' faulted. {dispatch.error}")
    elif dispatch.ended_at is None:
        print(
            f"The dispatcher '{dispatch.dispatcher}' has not finished. A worker will carry it on: "
            f"see maestro-queues instances show {dispatch.instance_id}",
            file=sys.stderr,
        )


def exit_code(dispatches: Sequence[Dispatch]) -> int:
    return 1 if any(dispatch.error is not None or dispatch.rejected for dispatch in dispatches) else 0
