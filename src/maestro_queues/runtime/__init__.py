"""An instance's life: start, checkpoint, wait, recover, cancel. Owns the transaction of an item and its instance."""

from maestro_queues.runtime.cancel import abandon_item, cancel_instance
from maestro_queues.runtime.deployment import (
    CannotDeploy,
    Deployment,
    load_deployments,
    load_dispatcher,
    load_performer,
)
from maestro_queues.runtime.human_tasks import OpenTask, UnknownTask, complete_task, get_task, list_tasks
from maestro_queues.runtime.messages import Delivery, send_message
from maestro_queues.runtime.records import (
    InstanceRecord,
    InstanceSummary,
    UnknownInstance,
    get_instance,
    list_instances,
)
from maestro_queues.runtime.roster import Unserved, WorkerRecord, live_workers, unserved_instances
from maestro_queues.runtime.start import Started, start_dispatcher
from maestro_queues.runtime.versions import stored_diagram
from maestro_queues.runtime.workspace import Workspace

__all__ = [
    "CannotDeploy",
    "Delivery",
    "Deployment",
    "InstanceRecord",
    "InstanceSummary",
    "OpenTask",
    "Started",
    "UnknownInstance",
    "UnknownTask",
    "Unserved",
    "WorkerRecord",
    "Workspace",
    "abandon_item",
    "cancel_instance",
    "complete_task",
    "get_instance",
    "get_task",
    "list_instances",
    "list_tasks",
    "live_workers",
    "load_deployments",
    "load_dispatcher",
    "load_performer",
    "send_message",
    "start_dispatcher",
    "stored_diagram",
    "unserved_instances",
]
