"""A workflow's state as small, plain JSON: live tokens and variables, with no spec and no finished task.

Users' values sit in it untouched, so no key of theirs can be mistaken for one of ours.
"""

from dataclasses import MISSING, asdict, fields
from datetime import datetime
from typing import Any

from SpiffWorkflow import TaskState

from maestro_queues.engine import requests
from maestro_queues.engine.program import Program
from maestro_queues.engine.requests import Fault, Request, StepError
from maestro_queues.engine.scope import Scope, Subworkflow
from maestro_queues.engine.tokens import Answer, Caught, Token
from maestro_queues.engine.workflow import MaestroWorkflow
from maestro_queues.errors import Invalid

FORMAT = 1

_KINDS: dict[str, type[Request]] = {
    name: kind for name, kind in vars(requests).items() if isinstance(kind, type) and issubclass(kind, Request)
}
_DEFAULTS = {
    name: [
        (field.name, field.default if field.default_factory is MISSING else field.default_factory())
        for field in fields(kind)
        if field.name not in ("element", "occurrence")
    ]
    for name, kind in _KINDS.items()
}


class BadSnapshot(Invalid):
    """Saved state that this program cannot continue."""


def take_snapshot(workflow: MaestroWorkflow) -> dict[str, Any]:
    """The state of a workflow that is not in the middle of its steps."""
    state = {
        "format": FORMAT,
        "diagram": workflow.program.diagram.digest[:12],
        "counters": [workflow.last_token, workflow.last_request, workflow.steps],
        "variables": workflow.data.copy(),
        "path": workflow.path.copy(),
        "flows": sorted(workflow.flows),
        "scope": _save_scope(workflow),
        # In order of creation, so each follows the token that holds it.
        "tokens": [_save_token(token) for token in workflow.live.values()],
    }
    if workflow.answers:
        state["answers"] = [
            [token.id, result, error and asdict(error)]
            for token, (result, error) in workflow.answers
            if token.id in workflow.live
        ]
    if workflow.completed:
        state["ended"] = {"success": workflow.success, "fault": workflow.fault and asdict(workflow.fault)}
    return state


def restore_snapshot(program: Program, state: dict[str, Any], **settings: Any) -> MaestroWorkflow:
    """Continue from a snapshot. `settings` are the workflow's `metadata`, `bindings`, `zone` and `clock`."""
    if state.get("format") != FORMAT:
        raise BadSnapshot(f"The saved state has format {state.get('format')}, and this version reads format {FORMAT}.")
    if not program.diagram.digest.startswith(state["diagram"]):
        raise BadSnapshot(f"The saved state belongs to another version of {program.diagram.name}. Load that version.")
    workflow = MaestroWorkflow(program, deserializing=True, **settings)
    workflow.last_token, workflow.last_request, workflow.steps = state["counters"]
    workflow.data.update(state["variables"])
    workflow.path.extend(state["path"])
    workflow.flows.update(state["flows"])
    _load_scope(workflow, state["scope"])
    answers = state.get("answers", ())
    answered = {token_id for token_id, _, _ in answers}
    for saved in state["tokens"]:
        token = _load_token(workflow, saved)
        if token.request is None:
            if token.state == TaskState.READY:
                workflow.ready.append(token)
        elif token.id not in answered:
            workflow.register(token, token.request)
    workflow.requests = dict(sorted(workflow.requests.items(), key=lambda entry: int(entry[0])))
    for token_id, result, error in answers:
        workflow.answers.append((workflow.live[token_id], Answer(result, error and StepError(**error))))
    if ended := state.get("ended"):
        workflow.completed, workflow.success = True, ended["success"]
        if fault := ended["fault"]:
            workflow.fault = Fault(**fault | {"error": StepError(**fault["error"])})
    return workflow


def _save_token(token: Token) -> dict[str, Any]:
    saved = {"id": token.id, "spec": token.task_spec.name, "state": token._state, "parent": token._parent}
    if token.occurrence:
        saved["occurrence"] = token.occurrence
    if token.internal_data:
        saved["data"] = _detached(token.internal_data)
    if token.caught is not None:
        saved["caught"] = list(token.caught)
    if token.request is not None:
        saved["request"] = _save_request(token.request)
    if token.answer is not None:
        saved["woken"] = True
    if (inner := token.top.subprocesses.get(token.id)) is not None:
        saved["scope"] = _save_scope(inner)
    return saved


def _load_token(workflow: MaestroWorkflow, saved: dict[str, Any]) -> Token:
    parent_id = saved["parent"]
    if parent_id > 0:
        parent = workflow.live[parent_id]
    else:
        parent = (workflow if parent_id == -1 else workflow.subprocesses[-1 - parent_id]).task_tree
    scope = parent.workflow
    token = scope.add(scope.spec.task_specs[saved["spec"]], parent, saved["state"], saved["id"])
    token.occurrence = saved.get("occurrence", "")
    token.internal_data = _detached(saved.get("data", {}))
    if "arrived" in token.internal_data:
        scope.joins[token.task_spec.name] = token
        workflow.unsettled[scope] = None
    if "caught" in saved:
        token.caught = Caught(*saved["caught"])
    if "request" in saved:
        token.request = _load_request(token, saved["request"])
    if "woken" in saved:
        token.answer = Answer()
    if "scope" in saved:
        _load_scope(Subworkflow(workflow.subprocess_specs[token.task_spec.bpmn_id], token), saved["scope"])
    return token


def _save_scope(scope: Scope) -> dict[str, Any]:
    saved: dict[str, Any] = {"visits": scope.visits.copy()}
    if scope.interrupted:
        saved["interrupted"] = True
    if scope.caught is not None:
        saved["caught"] = list(scope.caught)
    if scope.own is not None:
        saved["own"] = scope.own.copy()
    return saved


def _load_scope(scope: Scope, saved: dict[str, Any]) -> None:
    scope.visits.update(saved["visits"])
    scope.interrupted = "interrupted" in saved
    if "caught" in saved:
        scope.caught = Caught(*saved["caught"])
    if "own" in saved:
        scope.own = saved["own"].copy()


def _detached(data: dict[str, Any]) -> dict[str, Any]:
    # Joins and loops keep tallies in dicts, which they change in place.
    return {key: value.copy() if type(value) is dict else value for key, value in data.items()}


def _save_request(request: Request) -> dict[str, Any]:
    saved: dict[str, Any] = {"kind": type(request).__name__}
    for name, default in _DEFAULTS[saved["kind"]]:
        value = getattr(request, name)
        if value != default:
            saved[name] = value.isoformat() if name == "due" else list(value) if name == "options" else value
    return saved


def _load_request(token: Token, saved: dict[str, Any]) -> Request:
    values = dict(saved, element=token.task_spec.bpmn_id, occurrence=token.occurrence)
    if "due" in values:
        values["due"] = datetime.fromisoformat(values["due"])
    if "options" in values:
        values["options"] = tuple(values["options"])
    return _KINDS[values.pop("kind")](**values)
