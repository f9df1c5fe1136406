"""A client of the HTTP API, for dispatchers and performers that run somewhere else."""

from maestro_queues.client.batch import ClaimedBatch
from maestro_queues.client.claimed import ClaimedItem
from maestro_queues.client.client import Client
from maestro_queues.client.connection import ClaimLost, Refused, Unreachable

__all__ = ["ClaimLost", "ClaimedBatch", "ClaimedItem", "Client", "Refused", "Unreachable"]
