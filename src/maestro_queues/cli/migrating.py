"""Move instances from a command: show what would happen, ask, move, and report."""

from dataclasses import replace

import typer

from maestro_queues.cli.acting import ConfirmOptions, confirm
from maestro_queues.cli.display import counted, print_json, print_named, remark, say
from maestro_queues.cli.progress import progress_bar
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.migrating import MigrateInstances, MigrationReport
from maestro_queues.runtime.workspace import Workspace

_UPGRADE = "It also upgrades the database, so stop the earlier release's workers and servers first."


def migrate(workspace: Workspace, queue: str, renames: dict[str, str], options: ConfirmOptions) -> None:
    command = MigrateInstances.parse({"queue": queue, "map": renames, "dry_run": True})
    # Opening a database of an earlier release would upgrade it, which a preview must not.
    with workspace.reading() as reading, Workspace(workspace.project, reading.url) as seen:
        report, warning = _run(seen, command, "Proving"), _UPGRADE if reading.is_copy else ""
    if not options.dry_run and (report.moved or report.renamed):
        if not options.as_json and not options.yes:
            _print_groups(report)
        confirm(report.deed, report, options, warning)
        report = _run(workspace, command.model_copy(update={"dry_run": False, "version": report.version}), "Moving")
    elif not options.dry_run:
        report = report.model_copy(update={"dry_run": False})
    if options.as_json:
        print_json(report)
    else:
        _print_groups(report)
        say(report.summary)
    if report.suggested_map:
        hints = " ".join(f"--map {old}={new}" for old, new in report.suggested_map.items())
        remark(f"If these were renamed, add: {hints}")
    raise typer.Exit(1 if report.stayed or report.running else 0)


def _run(workspace: Workspace, command: MigrateInstances, doing: str) -> MigrationReport:
    with progress_bar(doing) as progress:
        return command.run(replace(Caller.local(workspace), progress=progress))


def _print_groups(report: MigrationReport) -> None:
    for group in report.groups:
        say(f"{group.heading}:")
        for line in (*filter(None, [group.reason]), *group.notes):
            say(f"  {line}")
        for number, step in enumerate(group.run, 1):
            say(f"  {number:>3}. {step.text} ({f'{step.file}:' if step.file else 'line '}{step.line})")
        print_named("Items", group.item_ids, group.count)
    if report.more_groups:
        say(f"And {counted(report.more_groups, 'more group')}.")
