"""The HTTP API: our own under /api/v1, and Orchestrator's under /odata."""

from maestro_queues.api.app import create_app

__all__ = ["create_app"]
