"""Exports, sent as they are made."""

from collections.abc import Iterator

from starlette.responses import Response, StreamingResponse

from maestro_queues.console.visit import Visit
from maestro_queues.operations.export import MEDIA_TYPES, ExportFormat


def export_format(visit: Visit) -> ExportFormat:
    return "jsonl" if visit.text("format") == "jsonl" else "csv"


def download(pieces: Iterator[str], name: str, form: ExportFormat) -> Response:
    """`name` goes into a header, so it is never a user's text."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingResponse(pieces, headers=headers, media_type=MEDIA_TYPES[form])
