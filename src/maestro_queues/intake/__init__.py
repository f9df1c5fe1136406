"""Rows from files and diagrams, turned into items, with a report of what became of each."""

from maestro_queues.intake.batch import Preview, check_all_or_nothing, feed, to_entries, to_item
from maestro_queues.intake.dispatches import (
    Dispatch,
    DispatchSummary,
    UnknownDispatch,
    close_dispatch,
    get_dispatch,
    list_dispatches,
    open_dispatch,
    purge_dispatches,
    record_dispatch,
)
from maestro_queues.intake.importing import Imported, import_file
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.report import Rejection, Report, Skip
from maestro_queues.intake.source import Source, check_source, check_source_rejects, read_source, write_source_rejects
from maestro_queues.intake.source_item import as_source_item

__all__ = [
    "BadFile",
    "Dispatch",
    "DispatchSummary",
    "Imported",
    "Preview",
    "Rejection",
    "Report",
    "Skip",
    "Source",
    "UnknownDispatch",
    "as_source_item",
    "check_all_or_nothing",
    "check_source",
    "check_source_rejects",
    "close_dispatch",
    "feed",
    "get_dispatch",
    "import_file",
    "intake_settings",
    "list_dispatches",
    "open_dispatch",
    "purge_dispatches",
    "read_source",
    "record_dispatch",
    "to_entries",
    "to_item",
    "write_source_rejects",
]
