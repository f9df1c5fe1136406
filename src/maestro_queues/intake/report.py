"""What became of the rows of a source."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from maestro_queues.intake.problems import BadFile

MOST_REJECTED = 100_000


@dataclass(frozen=True, kw_only=True, slots=True)
class Rejection:
    row: int
    """As the user sees it: a spreadsheet's row, a JSON Lines file's line, or a position in a list, from 1."""
    reason: str
    file: str | None = None
    """Set when the source is a glob."""

    def as_json(self) -> dict[str, Any]:
        return {"row": self.row, "reason": self.reason} | ({"file": self.file} if self.file else {})


@dataclass(frozen=True, kw_only=True, slots=True)
class Skip:
    """Consecutive rows that were already in the queue. A file fed twice is one of these, not one per row."""

    row: int
    last_row: int
    reason: str
    file: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class RefusedFile:
    file: str
    reason: str
    """It begins with the file's name."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Report:
    read: int = 0
    added: int = 0
    """Items. The other counts are of rows."""
    grouped: int = 0
    """Rows that went into the item of an earlier row."""
    duplicates: int = 0
    rejected: tuple[Rejection, ...] = ()
    skipped: tuple[Skip, ...] = ()
    """The rows that `duplicates` counts."""
    warnings: tuple[str, ...] = ()
    refused: tuple[RefusedFile, ...] = ()
    """Those of a dispatcher's files that could not be read at all."""

    @property
    def withheld(self) -> int:
        """Good rows that an all-or-nothing commit left out because others failed."""
        return self.read - self.added - self.grouped - self.duplicates - len(self.rejected)

    @staticmethod
    def total(reports: Sequence["Report"]) -> "Report":
        return Report(
            read=sum(report.read for report in reports),
            added=sum(report.added for report in reports),
            grouped=sum(report.grouped for report in reports),
            duplicates=sum(report.duplicates for report in reports),
            rejected=tuple(rejection for report in reports for rejection in report.rejected),
            skipped=tuple(skip for report in reports for skip in report.skipped),
            warnings=tuple(dict.fromkeys(warning for report in reports for warning in report.warnings)),
            refused=tuple(file for report in reports for file in report.refused),
        )

    def __add__(self, other: "Report") -> "Report":
        return Report.total((self, other))

    def as_json(self) -> dict[str, Any]:
        rejected = sorted(self.rejected, key=lambda rejection: (rejection.file or "", rejection.row))
        return {
            "read": self.read,
            "added": self.added,
            "duplicates": self.duplicates,
            "rejected": [rejection.as_json() for rejection in rejected],
        } | ({"refused": [asdict(file) for file in self.refused]} if self.refused else {})


def check_rejected(count: int) -> None:
    """A small file can hold millions of bad rows, and each costs memory."""
    if count >= MOST_REJECTED:
        raise BadFile(f"{count:,} of its rows are rejected, so the rest was not read. Check that it is the right file.")
