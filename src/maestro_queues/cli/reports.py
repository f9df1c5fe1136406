"""The summary of a dispatch, for people."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from maestro_queues.intake.report import Rejection, Report, Skip

_LISTED = 10


def print_report(report: "Report", *, dry_run: bool = False) -> None:
    print_warnings(report)
    added = "would add" if dry_run else "added"
    print(
        f"Read {counted(report.read, 'row')}: {added} {report.added:,}, "
        f"skipped {counted(report.duplicates, 'duplicate')}, rejected {len(report.rejected):,}."
    )
    _print_rows("Skipped", report.skipped, "")
    _print_rows("Rejected", report.rejected, " --json lists them all, and --rejects FILE saves them for mending.")
    if report.withheld:
        print(f"The commit is all-or-nothing, so {counted(report.withheld, 'good row')} stayed out as well.")


def print_warnings(report: "Report") -> None:
    for warning in report.warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _print_rows(title: str, findings: "Sequence[Rejection | Skip]", advice: str) -> None:
    if findings:
        print(f"{title}:")
    for finding in sorted(findings, key=lambda finding: (finding.file or "", finding.row))[:_LISTED]:
        last = getattr(finding, "last_row", finding.row)
        place = f"row {finding.row}" if last == finding.row else f"rows {finding.row}-{last}"
        print(printable(f"  {f'{finding.file}, ' if finding.file else ''}{place}: {finding.reason}"))
    if len(findings) > _LISTED:
        print(f"  and more.{advice}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
