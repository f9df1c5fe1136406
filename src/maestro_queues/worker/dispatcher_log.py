"""Tell the worker's log of a dispatcher that needs someone. Nobody is watching a run that a schedule started."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from maestro_queues.access.principal import MASKED
from maestro_queues.operations.dispatcher_health import dispatcher_health
from maestro_queues.operations.viewer import Viewer
from maestro_queues.store.database import Database

logger = logging.getLogger(__name__)

# Long enough that a fault is seen even if a later run ends before the next pass.
_WINDOW = timedelta(minutes=1)


class DispatcherLog:
    def __init__(self, database: Database, names: Sequence[str]) -> None:
        self._database, self._names = database, names
        self._told: set[tuple[str, str, object]] = set()

    def tell(self) -> int:
        """Each trouble once, for as long as it lasts."""
        with self._database.read() as tx:
            healths = dispatcher_health(tx, Viewer(tx, MASKED), self._names, None, _WINDOW)
        troubles = {
            (health.name, each.code, health.last_error if each.code == "faulted" else each.dispatch_id): each
            for health in healths
            for each in health.troubles
            if each.needs_attention or each.code == "faulted"
        }
        for key in troubles.keys() - self._told:
            logger.warning("Dispatcher '%s': %s", key[0], troubles[key].sentence)
        self._told = set(troubles)
        return 0
