"""The summary of a dispatch, for people."""

import sys
from collections.abc import Sequence

from maestro_queues.cli.display import counted, printable, say
from maestro_queues.intake.dispatches import FileOutcome
from maestro_queues.intake.report import Rejection, Report, Skip

_LISTED = 10


def print_report(report: Report, *, dry_run: bool = False) -> None:
    print_warnings(report)
    added = "would add" if dry_run else "added"
    print(
        f"Read {counted(report.read, 'row')}: {added} {report.added:,}, "
        f"skipped {counted(report.duplicates, 'duplicate')}, rejected {len(report.rejected):,}."
    )
    print_rows("Skipped", report.skipped, "")
    print_rows("Rejected", report.rejected, " --json lists them all, and --rejects FILE saves them for mending.")
    for file in report.refused:
        say(f"Refused {file.reason}")
    if report.withheld:
        print(f"The commit is all-or-nothing, so {counted(report.withheld, 'good row')} stayed out as well.")


def print_files(files: Sequence[FileOutcome]) -> None:
    for file in files:
        if file.moved_to is not None:
            say(f"Moved {file.file} to {file.moved_to}.")
        elif file.move_problem is not None:
            say(f"{file.move_problem} Its rows will not be added again.")


def print_warnings(report: Report) -> None:
    for warning in report.warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)


def print_rows(title: str, findings: Sequence[Rejection | Skip], advice: str) -> None:
    if findings:
        print(f"{title}:")
    for finding in sorted(findings, key=lambda finding: (finding.file or "", finding.row))[:_LISTED]:
        last = getattr(finding, "last_row", finding.row)
        place = f"row {finding.row}" if last == finding.row else f"rows {finding.row}-{last}"
        say(f"  {f'{finding.file}, ' if finding.file else ''}{place}: {finding.reason}")
    if len(findings) > _LISTED:
        print(f"  and more.{advice}")
