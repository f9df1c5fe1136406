"""Durable work queues for BPMN, on SpiffWorkflow. These names are all that a handlers file needs."""

from maestro_queues.handlers.declaration import handler
from maestro_queues.handlers.outcomes import BusinessError, TechnicalError, defer, failure, success
from maestro_queues.handlers.resources import Slot, resource
from maestro_queues.handlers.task import Task

__all__ = ["BusinessError", "Slot", "Task", "TechnicalError", "defer", "failure", "handler", "resource", "success"]
