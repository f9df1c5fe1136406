"""What must hold before a deployment runs, or is previewed."""

from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.workspace import Workspace


def require_runnable(workspace: Workspace, deployment: Deployment) -> None:
    """It changes nothing."""
    deployment.require_handlers()
    if deployment.role == "performer":
        workspace.require_own(deployment.name, "perform it")
    else:
        workspace.require_own_dispatcher(deployment.name, deployment.source_queue)
    for name in filter(None, deployment.program.queue_names(deployment.bindings)):
        workspace.require_queue(name)
