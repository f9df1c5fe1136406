"""Users' Python code behind the steps of a diagram: how it is declared, found and called."""

from maestro_queues.handlers.declaration import Handler, Handlers, handler
from maestro_queues.handlers.loading import BadHandlers, load_handlers
from maestro_queues.handlers.outcomes import BusinessError, StepFailure, TechnicalError, defer, failure, success
from maestro_queues.handlers.task import Task, TaskItem

__all__ = [
    "BadHandlers",
    "BusinessError",
    "Handler",
    "Handlers",
    "StepFailure",
    "Task",
    "TaskItem",
    "TechnicalError",
    "defer",
    "failure",
    "handler",
    "load_handlers",
    "success",
]
