"""What a dispatcher's source would add, without running its diagram."""

from dataclasses import replace

from maestro_queues.errors import Invalid
from maestro_queues.intake.accounts import rejects_of
from maestro_queues.intake.batch import Preview, check_all_or_nothing, to_entries
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.rejects import Rejects
from maestro_queues.intake.report import Report
from maestro_queues.intake.source import read_source
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.workspace import Workspace


def preview_dispatch(workspace: Workspace, deployment: Deployment) -> tuple[Report, list[Rejects]]:
    project, name = workspace.project, deployment.name
    if deployment.dispatcher is None or deployment.source_queue is None or not deployment.has_file_source:
        raise Invalid(
            f"A dry run reads a dispatcher's `source` for its `queue`, and '{name}' does not use both. "
            "To run its diagram on a throw-away database, use: maestro-queues try"
        )
    deployment.check_source()
    queue = workspace.queue_as_declared(deployment.source_queue)
    source = read_source(project, name, queue)
    if source.error is not None:
        raise source.error
    whole, preview = deployment.dispatcher.commit == "all-or-nothing", Preview(queue)
    settings = intake_settings(project, queue.name, name)
    reports, rejects = [Report(warnings=tuple(source.warnings))], []
    for file in source.files:
        items = replace(source, files=[file]).items
        if whole:
            check_all_or_nothing(len(items))
        entries = to_entries(items, queue, project.zone, settings)
        with workspace.database.read() as tx:
            report = file.report + preview.of(tx, entries, all_or_nothing=whole)
        reports.append(replace(report, added=0, grouped=0) if whole and report.rejected else report)
        if file.layout is not None:
            rejects.append(rejects_of(file.label, file.layout, iter(file.rows), report, whole=whole))
    return Report.total(reports), rejects
