"""What operators ask and do, written once for the command line, the API and the console.

Whatever could show a sensitive value masks it unless it is called with `reveal=True`.
"""

from maestro_queues.operations.actions import (
    Abandon,
    Action,
    AddComment,
    Change,
    Delete,
    MarkReviewed,
    Outcome,
    Postpone,
    Retry,
    act,
)
from maestro_queues.operations.archive import CannotArchive
from maestro_queues.operations.bulk import ActionPreview, BulkReport, act_on_matches, preview_action
from maestro_queues.operations.comments import (
    Comment,
    NotTheAuthor,
    UnknownComment,
    add_comment,
    delete_comment,
    edit_comment,
    get_comment,
    list_comments,
)
from maestro_queues.operations.detail import ItemDetail, item_detail
from maestro_queues.operations.elements import ElementCounts, element_counts
from maestro_queues.operations.export import MEDIA_TYPES, ExportFormat, export_items, export_logs
from maestro_queues.operations.failures import FailureGroup, FailureGroups, failure_groups
from maestro_queues.operations.filters import (
    FILTER_KEYS,
    ItemFilter,
    ReviewState,
    State,
    parse_choice,
    parse_filter,
    parse_past,
)
from maestro_queues.operations.health import Overview, QueueHealth, Retries, overview, queue_health
from maestro_queues.operations.logs import LogFilter, LogLevel, search_logs, stream_logs
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.operations.masking import Masking
from maestro_queues.operations.metrics import METRICS_MEDIA_TYPE, metrics_text
from maestro_queues.operations.retention import (
    Purged,
    count_expired,
    purge_all_expired,
    purge_expired,
    retention_applies,
)
from maestro_queues.operations.sample_first import (
    SampleRetry,
    SampleRetryItem,
    UnknownSampleRetry,
    advance_sample_retries,
    cancel_sample_retry,
    get_sample_retry,
    list_sample_retries,
    sample_retries_due,
    sample_retry_items,
    start_sample_retry,
)
from maestro_queues.operations.search import HiddenField, Page, count_items, search_items, stream_items
from maestro_queues.operations.standstill import Standstill
from maestro_queues.operations.throughput import Bucket, throughput

__all__ = [
    "FILTER_KEYS",
    "HIDDEN",
    "MEDIA_TYPES",
    "METRICS_MEDIA_TYPE",
    "Abandon",
    "Action",
    "ActionPreview",
    "AddComment",
    "Bucket",
    "BulkReport",
    "CannotArchive",
    "Change",
    "Comment",
    "Delete",
    "ElementCounts",
    "ExportFormat",
    "FailureGroup",
    "FailureGroups",
    "HiddenField",
    "ItemDetail",
    "ItemFilter",
    "LogFilter",
    "LogLevel",
    "MarkReviewed",
    "Masking",
    "NotTheAuthor",
    "Outcome",
    "Overview",
    "Page",
    "Postpone",
    "Purged",
    "QueueHealth",
    "Retries",
    "Retry",
    "ReviewState",
    "SampleRetry",
    "SampleRetryItem",
    "Standstill",
    "State",
    "UnknownComment",
    "UnknownSampleRetry",
    "act",
    "act_on_matches",
    "add_comment",
    "advance_sample_retries",
    "cancel_sample_retry",
    "count_expired",
    "count_items",
    "delete_comment",
    "edit_comment",
    "element_counts",
    "export_items",
    "export_logs",
    "failure_groups",
    "get_comment",
    "get_sample_retry",
    "item_detail",
    "list_comments",
    "list_sample_retries",
    "metrics_text",
    "overview",
    "parse_choice",
    "parse_filter",
    "parse_past",
    "preview_action",
    "purge_all_expired",
    "purge_expired",
    "queue_health",
    "retention_applies",
    "sample_retries_due",
    "sample_retry_items",
    "search_items",
    "search_logs",
    "start_sample_retry",
    "stream_items",
    "stream_logs",
    "throughput",
]
