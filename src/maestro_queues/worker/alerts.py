"""Send alerts beside the work. Each target has a thread, so that a dead one holds up nothing else."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from maestro_queues.runtime.outbox import remove_old_alerts
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.worker.duties import Duty, attempt

_PATIENCE_SECONDS = 2


@contextmanager
def sending_alerts(workspace: Workspace, *, drain: bool) -> Iterator[None]:
    """Raises on entry if a target cannot be used. With `drain`, leaving the block sends what is due."""
    project = workspace.project
    if not project.settings.alerts:
        yield
        return
    from maestro_queues.operations.alerts.sending import sender_for
    from maestro_queues.operations.alerts.watching import Watch

    senders = [sender_for(workspace, name) for name in project.settings.alert_targets]
    watch, stopped = Watch(workspace, expects_workers=not drain), threading.Event()

    def look() -> int:
        watch.look()
        return 0

    def tidy() -> int:
        with workspace.database.write() as tx:
            return remove_old_alerts(tx, project.name, list(project.settings.alert_targets))

    def repeat(duty: Duty) -> None:
        while not stopped.is_set():
            stopped.wait(0.05 if attempt(duty) else duty.every)

    def finish(duty: Duty) -> None:
        while attempt(duty):
            pass

    looking = Duty(name="look for late items and stalled queues", every=30, run=look)
    duties = [looking, Duty(name="remove old alerts", every=3600, run=tidy)]
    duties += [Duty(name=f"alert {each.name}", every=1, run=each.send_due) for each in senders]
    threads = _start(repeat, duties)
    try:
        yield
    finally:
        stopped.set()
        for thread in threads:
            thread.join(_PATIENCE_SECONDS / len(threads))
    if drain:
        for thread in threads:
            thread.join()
        attempt(looking)
        with workspace.database.read() as tx:
            now = tx.now
        last = [Duty(name=f"alert {each.name}", every=0, run=partial(each.send_due, now)) for each in senders]
        for thread in _start(finish, last):
            thread.join()


def _start(work: Callable[[Duty], None], duties: list[Duty]) -> list[threading.Thread]:
    threads = [threading.Thread(target=work, args=[duty], name="maestro-alerts", daemon=True) for duty in duties]
    for thread in threads:
        thread.start()
    return threads
