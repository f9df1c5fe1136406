"""What a dispatcher's source would add, without running its diagram."""

from dataclasses import replace

from maestro_queues import intake
from maestro_queues.errors import Invalid
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.workspace import Workspace


def preview_dispatch(workspace: Workspace, deployment: Deployment) -> intake.Report:
    project, name = workspace.project, deployment.name
    if deployment.dispatcher is None or deployment.source_queue is None or not deployment.has_file_source:
        raise Invalid(
            f"A dry run reads a dispatcher's `source` for its `queue`, and '{name}' does not use both. "
            "To run its diagram on a throw-away database, use: maestro-queues try"
        )
    deployment.check_source()
    queue = workspace.queue(deployment.source_queue)
    source = intake.read_source(project, name, queue)
    whole = deployment.dispatcher.commit == "all-or-nothing"
    if whole:
        intake.check_all_or_nothing(len(source.items))
    entries = intake.to_entries(source.items, queue, project.zone, intake.intake_settings(project, queue.name, name))
    with workspace.database.read() as tx:
        report = source.report + intake.Preview(queue).of(tx, entries, all_or_nothing=whole)
    return replace(report, added=0) if whole and report.rejected else report
