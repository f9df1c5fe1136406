"""The HTTP API: our own under /api/v1, and Orchestrator's under /odata."""
