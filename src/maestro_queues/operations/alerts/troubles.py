"""The targets that alerts do not reach, for `status`."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import func, or_, select

from maestro_queues.operations.health_views import AlertTrouble
from maestro_queues.project.folder import Project
from maestro_queues.runtime.read_only import alerts
from maestro_queues.store.transaction import Transaction

_UNATTENDED = timedelta(hours=2)


def alert_troubles(tx: Transaction, project: Project, queue_ids: Collection[int] | None) -> list[AlertTrouble]:
    if not project.settings.alerts:
        return []
    c = alerts.c
    own = [c.project == project.name, *([] if queue_ids is None else [c.queue_id.in_(queue_ids)])]
    stuck = (c.status != "sent", or_(c.error.is_not(None), c.due_at < tx.now - _UNATTENDED))
    counts = (func.count(c.due_at).label("waiting"), func.count(c.ended_at).label("given_up"))
    found = select(c.target, *counts, func.max(c.id).label("latest")).where(*own, *stuck)
    troubles = []
    for row in tx.execute(found.group_by(c.target).order_by(c.target)).all():
        error = tx.execute(select(c.error).where(c.id == row.latest)).scalar() or "No worker or server is sending them."
        if row.target not in project.settings.alert_targets:
            error = "maestro.toml no longer has this target."
        troubles.append(AlertTrouble(target=row.target, waiting=row.waiting, given_up=row.given_up, error=error))
    return troubles
