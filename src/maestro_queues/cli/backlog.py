"""What is left in the queues that a command has drained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maestro_queues.cli.display import say
from maestro_queues.queues.backlog import Backlog, backlog_of
from maestro_queues.queues.queue import Queue, get_queue
from maestro_queues.runtime.admission import closed
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Transaction


def backlogs(workspace: Workspace, deployments: Sequence[Deployment]) -> list[Backlog]:
    with workspace.database.read() as tx:
        return [_backlog(tx, get_queue(tx, each.name)) for each in deployments if each.role == "performer"]


def _backlog(tx: Transaction, queue: Queue) -> Backlog:
    outside_hours = closed(tx, queue)
    return replace(backlog_of(tx, queue), closed=outside_hours.explanation if outside_hours else None)


def print_backlogs(left: Sequence[Backlog]) -> None:
    for sentence in describe_backlogs(left):
        say(sentence)


def describe_backlogs(left: Sequence[Backlog]) -> Iterator[str]:
    for backlog in left:
        counts = {"ready": backlog.ready, "postponed": backlog.postponed, "waiting": backlog.waiting}
        if parts := [f"{count:,} {name}" for name, count in counts.items() if count]:
            yield f"Left in {backlog.queue.name}: {', '.join(parts)}. {backlog.closed or ''}".strip()
        if (pause := backlog.queue.pause) is not None:
            yield f"The queue {backlog.queue.name} is paused, by {pause.by}. {pause.reason}".strip()
