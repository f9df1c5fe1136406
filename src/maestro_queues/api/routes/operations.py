"""The address of each operation."""

import hashlib
from typing import Annotated

from fastapi import Query, Response, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse

from maestro_queues.api.bodies import accepting
from maestro_queues.api.caller import Feeder, Reader
from maestro_queues.api.command_routes import Route
from maestro_queues.api.guard import api_router
from maestro_queues.operations.commands import (
    acting,
    adding,
    alerts,
    comments,
    dispatching,
    health,
    instances,
    items,
    logs,
    migrating,
    people,
    queues,
    sample_retries,
    tasks,
    tokens,
)
from maestro_queues.operations.metrics import METRICS_MEDIA_TYPE

_ROUTES = {
    "Queues": [
        Route("GET /queues", queues.ListQueues),
        Route("POST /queues", queues.CreateQueue, 201),
        Route("GET /queues/{queue}", queues.GetQueue),
        Route("PUT /queues/{queue}", queues.ReplaceQueueSettings),
        Route("DELETE /queues/{queue}", queues.DeleteQueue, 204),
        Route("GET /queues/{queue}/deletion", queues.PreviewQueueDeletion),
    ],
    "Adding": [
        Route("POST /queues/{queue}/items", adding.AddItem, 201),
        Route("POST /queues/{queue}/items/bulk", adding.AddItems, extra=accepting()),
    ],
    "Items": [
        Route("GET /queues/{queue}/items", items.ListItems),
        Route("GET /queues/{queue}/next", items.ListNextItems),
        Route("GET /items", items.ListItems, name="find_items"),
        Route("GET /items/{item_id}", items.GetItem),
    ],
    "Operating": [
        Route("POST /items/{item_id}/actions", acting.ActOnItem, body="do"),
        Route("POST /queues/{queue}/actions/preview", acting.PreviewAction),
        Route("POST /queues/{queue}/actions", acting.ActOnMatches),
        Route("POST /queues/{queue}/sample-retries", sample_retries.StartSampleRetry, 202),
        Route("GET /queues/{queue}/sample-retries", sample_retries.ListSampleRetries),
        Route("GET /sample-retries/{sample_retry_id}", sample_retries.GetSampleRetry),
        Route("GET /sample-retries/{sample_retry_id}/items", sample_retries.ListSampleRetryItems),
        Route("POST /sample-retries/{sample_retry_id}/cancel", sample_retries.CancelSampleRetry),
        Route("POST /instances/{instance_id}/cancel", instances.CancelInstance, 204, optional_body=True),
        Route("POST /queues/{queue}/instances/migrate", migrating.MigrateInstances, optional_body=True),
        Route("POST /items/{item_id}/comments", comments.PostComment, 201, name="add_comment"),
        Route("GET /comments/{comment_id}", comments.GetComment),
        Route("PUT /comments/{comment_id}", comments.EditComment),
        Route("DELETE /comments/{comment_id}", comments.DeleteComment, 204),
        Route("POST /queues/{queue}/references/release", queues.ReleaseReference),
        Route("GET /queues/{queue}/expired", queues.CountExpired),
        Route("POST /queues/{queue}/purge", queues.PurgeExpired, optional_body=True),
    ],
    "Health": [
        Route("GET /status", health.GetStatus),
        Route("GET /queues/{queue}/health", health.GetQueueHealth),
        Route("GET /queues/{queue}/throughput", health.GetThroughput),
        Route("GET /queues/{queue}/elements", health.GetElementCounts),
        Route("GET /queues/{queue}/failures", items.ListFailureGroups),
        Route("POST /queues/{queue}/pause", queues.PauseQueue, name="pause", optional_body=True),
        Route("POST /queues/{queue}/resume", queues.ResumeQueue, name="resume", optional_body=True),
    ],
    "Logs and exports": [
        Route("GET /logs", logs.SearchLogs),
        Route("GET /logs/export", logs.ExportLogs),
        Route("GET /queues/{queue}/export", items.ExportItems),
    ],
    "Instances and human tasks": [
        Route("GET /instances", instances.ListInstances),
        Route("GET /instances/{instance_id}", instances.GetInstance),
        Route("GET /tasks", tasks.ListTasks),
        Route("GET /tasks/{task_id}", tasks.GetTask),
        Route("POST /tasks/{task_id}/complete", tasks.CompleteTask, 204),
        Route("POST /tasks/complete", tasks.CompleteTasks),
        Route("POST /tasks/{task_id}/reassign", tasks.ReassignTask),
    ],
    "Dispatchers and messages": [
        Route("GET /dispatchers", dispatching.ListDispatchers),
        Route("POST /dispatchers/{dispatcher}/start", dispatching.StartDispatcher, 202, optional_body=True),
        Route("POST /dispatchers/{dispatcher}/pause", dispatching.PauseDispatcher, optional_body=True),
        Route("POST /dispatchers/{dispatcher}/resume", dispatching.ResumeDispatcher),
        Route("GET /dispatches", dispatching.ListDispatches, name="find_dispatches"),
        Route("GET /queues/{queue}/dispatches", dispatching.ListDispatches),
        Route("GET /dispatches/{dispatch_id}", dispatching.GetDispatch),
        Route("GET /dispatches/{dispatch_id}/export", dispatching.ExportDispatch),
        Route("GET /dispatches/{dispatch_id}/rejects", dispatching.ExportRejects),
        Route("POST /messages", dispatching.SendMessage),
    ],
    "Alerts": [
        Route("GET /alerts", alerts.ListAlerts),
        Route("POST /alerts/resend", alerts.ResendAlerts),
        Route("POST /alerts/test", alerts.TryAlertTargets, optional_body=True),
    ],
    "Access": [
        Route("GET /me", tokens.WhoAmI, name="who_am_i"),
        Route("GET /tokens", tokens.ListTokens),
        Route("POST /tokens", tokens.CreateToken, 201),
        Route("DELETE /tokens/{name}", tokens.RevokeToken, 204),
        Route("GET /people", people.ListPeople),
        Route("DELETE /people/{name}", people.RemovePerson, 204),
    ],
}

router = api_router()
for tag, routes in _ROUTES.items():
    for route in routes:
        route.add_to(router, tag)


@router.post("/queues/{queue}/uploads", tags=["Adding"], response_model=adding.UploadReport, openapi_extra=accepting())
def upload_file(
    caller: Feeder, queue: str, file: UploadFile, options: Annotated[adding.UploadOptions, Query()]
) -> Response:
    """A CSV, spreadsheet, JSON or JSON Lines file, read as `maestro-queues add` reads it."""
    content = hashlib.file_digest(file.file, "sha256").digest()  # type: ignore[call-overload]
    file.file.seek(0)
    upload = adding.UploadFile(queue=queue, file=file.file, name=file.filename or "upload", **options.given())
    return JSONResponse(caller.run(upload, content))


metrics_router = api_router("Health", prefix="")


@metrics_router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(caller: Reader) -> Response:
    """The health of the queues that this token may see, in Prometheus's text format."""
    return Response(health.GetMetrics().run(caller), media_type=METRICS_MEDIA_TYPE)
