"""UiPath Orchestrator's queue API, over the same queue operations as our own."""

from maestro_queues.api.orchestrator import adding, definitions, items, notes, transactions
from maestro_queues.api.orchestrator.protocol import OutcomeUnknown, Prefixes, error_reply, not_served

ROUTERS = [module.router for module in (transactions, adding, items, notes, definitions)]

__all__ = ["ROUTERS", "OutcomeUnknown", "Prefixes", "error_reply", "not_served"]
