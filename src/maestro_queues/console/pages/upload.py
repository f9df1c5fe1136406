"""Add a file's rows to a queue. Nothing is kept between the preview and the real thing: the browser sends it twice."""

import tempfile
from pathlib import Path

from starlette.datastructures import UploadFile
from starlette.responses import Response

from maestro_queues.access.roles import Right
from maestro_queues.console.rendering import counted
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Invalid, MaestroError
from maestro_queues.intake.importing import Imported, import_file
from maestro_queues.intake.reading import intake_settings
from maestro_queues.intake.rejects import MARKER

pages = Pages()

_COLUMNS = ("reference", "priority", "deadline", "postpone")
_OPTIONS = ("sheet", "day_order", "decimal_mark", "delimiter", "encoding")


@pages.get("/upload", Right.FEED)
def upload_page(visit: Visit) -> Response:
    return visit.page("upload.html", imported=None)


@pages.post("/upload", Right.FEED, takes_file=True)
def upload(visit: Visit) -> Response:
    try:
        if visit.text("step") == "rejects":
            return _rejects(visit)
        imported = _import(visit, dry_run=visit.text("step") != "add")
    except MaestroError as error:
        return visit.page("upload.html", imported=None, error=error)
    if imported.dispatch_id is not None:
        return visit.redirect(f"/dispatches/{imported.dispatch_id}", f"Added {counted(imported.report.added, 'item')}.")
    fields = list(dict.fromkeys(name for _, item in imported.sample for name in item.specific_data))
    return visit.page("upload.html", imported=imported, fields=fields)


def _rejects(visit: Visit) -> Response:
    with tempfile.TemporaryDirectory(prefix="maestro-queues-") as folder:
        path = Path(folder, "rejects")
        _import(visit, dry_run=True, rejects=path)
        content = path.read_bytes()
    is_table = content.decode("utf-8-sig").lstrip('"').startswith(MARKER)
    disposition = f'attachment; filename="rejected-rows.{"csv" if is_table else "jsonl"}"'
    return Response(content, headers={"Content-Disposition": disposition}, media_type="application/octet-stream")


def _import(visit: Visit, *, dry_run: bool, rejects: Path | None = None) -> Imported:
    with visit.read() as tx:
        queue = visit.principal.queue(tx, visit.text("queue"))
    file = visit.form.get("file")
    if not isinstance(file, UploadFile) or not file.filename:
        raise Invalid("Choose a file first.")
    project = visit.workspace.project
    settings = intake_settings(
        project,
        queue.name,
        columns={name: column for name in _COLUMNS if (column := visit.text(f"{name}_column"))},
        header_row=visit.number("header_row"),
        **{name: visit.text(name) or None for name in _OPTIONS},
    )
    return import_file(
        visit.workspace.database,
        queue,
        file.file,
        name=file.filename,
        settings=settings,
        zone=project.zone,
        all_or_nothing=visit.text("commit") == "all-or-nothing",
        dry_run=dry_run,
        rejects=rejects,
        actor=visit.actor,
        trigger="an upload",
    )
