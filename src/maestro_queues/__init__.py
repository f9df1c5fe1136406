"""Durable work queues for BPMN, on SpiffWorkflow. These names are all that a handlers file needs."""

from maestro_queues.handlers import BusinessError, Task, TechnicalError, defer, failure, handler, success

__all__ = ["BusinessError", "Task", "TechnicalError", "defer", "failure", "handler", "success"]
