"""Add a file's rows to a queue. Nothing is kept between the preview and the real thing: the browser sends it twice."""

import tempfile
from pathlib import Path

from starlette import datastructures
from starlette.responses import Response

from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.rejects import MARKER
from maestro_queues.operations.commands.adding import UploadFile, UploadOptions, UploadReport
from maestro_queues.store.keys import new_key

pages = Pages()

_COLUMNS = ("reference", "priority", "deadline", "postpone")


@pages.get("/upload", UploadFile.right)
def upload_page(visit: Visit) -> Response:
    return visit.page("upload.html", report=None)


@pages.post("/upload", UploadFile.right, takes_file=True)
def upload(visit: Visit) -> Response:
    try:
        if visit.text("step") == "rejects":
            return _rejects(visit)
        report = _import(visit, dry_run=visit.text("step") != "add")
    except MaestroError as error:
        return visit.page("upload.html", report=None, error=error)
    if report.dispatch_id is not None:
        return visit.redirect(f"/dispatches/{report.dispatch_id}", f"Added {counted(report.added, 'item')}.")
    fields = list(dict.fromkeys(name for _, item in report.sample for name in item.specific_data))
    return visit.page("upload.html", report=report, fields=fields, request_key=visit.given("request_key") or new_key())


def _rejects(visit: Visit) -> Response:
    with tempfile.TemporaryDirectory(prefix="maestro-queues-") as folder:
        path = Path(folder, "rejects")
        _import(visit, dry_run=True, rejects=path)
        content = path.read_bytes()
    is_table = content.decode("utf-8-sig").lstrip('"').startswith(MARKER)
    disposition = f'attachment; filename="rejected-rows.{"csv" if is_table else "jsonl"}"'
    return Response(content, headers={"Content-Disposition": disposition}, media_type="application/octet-stream")


def _import(visit: Visit, *, dry_run: bool, rejects: Path | None = None) -> UploadReport:
    file = visit.form.get("file")
    if not isinstance(file, datastructures.UploadFile) or not file.filename:
        raise Invalid("Choose a file first.")
    options = {name: visit.given(name) for name in UploadOptions.model_fields} | {
        "column": [f"{name}={column}" for name in _COLUMNS if (column := visit.text(f"{name}_column"))],
        "ignore_column": [name.strip() for name in visit.text("ignore_column").split(",") if name.strip()],
        "dry_run": dry_run,
    }
    return visit.run(
        UploadFile,
        queue=visit.text("queue"),
        file=file.file,
        name=file.filename,
        rejects=rejects,
        request_key=visit.given("request_key"),
        **options,
    )
