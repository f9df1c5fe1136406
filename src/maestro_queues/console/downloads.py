"""Exports, sent as they are made."""

from starlette.responses import Response, StreamingResponse

from maestro_queues.operations.export import Export


def download(export: Export) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{export.file_name}"'}
    return StreamingResponse(export.pieces, headers=headers, media_type=export.media_type)
