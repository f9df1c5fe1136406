"""For Prometheus."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from maestro_queues.api.caller import Reader
from maestro_queues.api.guard import api_router
from maestro_queues.operations.metrics import METRICS_MEDIA_TYPE, metrics_text

router = api_router("Health", prefix="")


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(caller: Reader) -> Response:
    """The health of the queues that this token may see, in Prometheus's text format."""
    with caller.read() as tx:
        return Response(metrics_text(tx, caller.principal.queue_ids), media_type=METRICS_MEDIA_TYPE)
