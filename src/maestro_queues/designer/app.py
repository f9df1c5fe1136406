"""The routes that the designer's page calls."""

import tempfile
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from maestro_queues.designer.checking import check
from maestro_queues.designer.files import DiagramFiles, Stored, is_decision
from maestro_queues.designer.guard import Guard
from maestro_queues.designer.interchange import with_layout
from maestro_queues.designer.merging import merge
from maestro_queues.designer.overview import overview, source_rows
from maestro_queues.designer.palette import palette, starters
from maestro_queues.designer.python_files import refuse_python
from maestro_queues.designer.trials import Trials
from maestro_queues.designer.xml_text import encode, parse_tags
from maestro_queues.diagram.document import parse_document
from maestro_queues.errors import Conflict, MaestroError, NotFound
from maestro_queues.project.folder import load_project


class Draft(BaseModel):
    """A file as it is being edited. `merging` explains the three versions."""

    path: str
    version: str | None
    original: str
    baseline: str
    edited: str

    def text(self) -> str:
        return merge(self.original, self.baseline, self.edited)


class TrialPlan(BaseModel):
    draft: Draft
    item: dict[str, Any] | None = None
    inputs: dict[str, Any] = {}
    stubs: dict[str, dict[str, Any]] = {}
    real: bool = False


class TrialAnswer(BaseModel):
    kind: Literal["task", "message", "timer"]
    values: dict[str, Any] = {}


def create_app(root: Path, pages: Path, guard: Guard) -> FastAPI:
    """maestro.toml is read for each request, so an edit to it shows at once."""
    files, trials = DiagramFiles(root), Trials()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        trials.close()

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.state.end_waits = trials.stop
    app.middleware("http")(guard)

    @app.exception_handler(MaestroError)
    def refuse(_: Request, error: MaestroError) -> JSONResponse:
        status = 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422
        return JSONResponse({"message": str(error)}, status)

    @app.get("/api/project")
    def project() -> Any:
        return overview(load_project(root), files) | {"palette": palette(), "starters": starters()}

    @app.get("/api/file")
    def open_file(path: str) -> Stored:
        stored = files.read(path)
        parse_tags(stored.text.encode())
        return stored if is_decision(path) else Stored(text=with_layout(stored.text, path), version=stored.version)

    @app.post("/api/file")
    def save_file(draft: Draft) -> Stored:
        text = draft.text()
        if not is_decision(draft.path):
            parse_document(encode(text), draft.path)
        refuse_python(load_project(root), files.path(draft.path), encode(text))
        return files.write(draft.path, text, draft.version)

    @app.post("/api/download")
    def download(draft: Draft) -> Any:
        """A copy inside the project would hold the same ids, and so break the steps that call the file."""
        return {"base64": b64encode(encode(draft.text())).decode()}

    @app.get("/api/version")
    def version(path: str) -> Any:
        return {"version": files.version(path)}

    @app.post("/api/check")
    def check_draft(draft: Draft) -> Any:
        return check(load_project(root), files.path(draft.path), encode(draft.text()))

    @app.get("/api/rows")
    def rows(queue: str) -> Any:
        with tempfile.TemporaryDirectory(prefix="maestro-design-") as folder:
            return source_rows(load_project(root), queue, f"sqlite:///{Path(folder, 'queues.db')}")

    @app.post("/api/trial")
    def start_trial(plan: TrialPlan) -> Any:
        place = {"root": str(root), "path": str(files.path(plan.draft.path)), "text": plan.draft.text()}
        return trials.start(plan.model_dump(exclude={"draft"}) | place)

    @app.post("/api/trial/answer")
    def answer_trial(answer: TrialAnswer) -> Any:
        return trials.answer(answer.model_dump())

    @app.post("/api/trial/stop")
    def stop_trial() -> None:
        trials.stop()

    app.mount("/", StaticFiles(directory=pages, html=True))
    return app
