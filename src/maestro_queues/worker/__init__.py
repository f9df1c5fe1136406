"""The queue trigger, with its heartbeat and background duties."""

from maestro_queues.worker.duties import Duties
from maestro_queues.worker.tally import Tally
from maestro_queues.worker.worker import Worker

__all__ = ["Duties", "Tally", "Worker"]
