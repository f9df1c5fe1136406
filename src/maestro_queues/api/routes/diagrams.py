"""Check a diagram, and look up activity templates. Nothing here stores or runs what it is sent."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import Query, Request

from maestro_queues.api.bodies import MEGABYTE, accepting
from maestro_queues.api.caller import Reader
from maestro_queues.api.guard import api_router
from maestro_queues.lint.checking import lint_bytes
from maestro_queues.operations.views import View
from maestro_queues.registry import catalog
from maestro_queues.registry.catalog import search_templates
from maestro_queues.registry.template import Template

router = api_router("Diagrams")

_XML = {"required": True, "content": {"application/xml": {"schema": {"type": "string"}}}}


class FindingReply(View):
    file: str
    line: int
    element: str | None
    rule: str
    severity: Literal["error", "warning"]
    message: str
    trace: list[str]
    """The elements of the shortest run that shows it."""
    run: list[dict[str, Any]]


@router.post("/lint", response_model=list[FindingReply], openapi_extra=accepting(10 * MEGABYTE) | {"requestBody": _XML})
async def lint_diagram(
    caller: Reader,
    request: Request,
    pattern: Literal["performer", "dispatcher"] | None = None,
    name: Annotated[str, Query(max_length=200, description="What the findings call the file.")] = "diagram.bpmn",
) -> object:
    """The body is the BPMN file. No findings means that it passed."""
    source = await request.body()
    # A proof can take seconds of processor time, so they are made one at a time.
    findings = await to_thread.run_sync(lint_bytes, source, name, pattern, limiter=request.app.state.proofs)
    return [finding.as_json() for finding in findings]


@router.get("/registry", response_model=list[Template])
def list_templates(caller: Reader, search: Annotated[str, Query(max_length=200)] = "") -> object:
    """The activity templates, or those that mention every word of `search`."""
    return [asdict(template) for template in search_templates(search)]


@router.get("/registry/{type}", response_model=Template)
def get_template(caller: Reader, type: str) -> object:
    """One template. Letter case and the prefix may be left out."""
    return asdict(catalog.get_template(type[:200]))
