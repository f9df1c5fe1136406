"""A workflow's state as small, plain JSON: live tokens and variables, with no spec and no finished task.

Users' values sit in it untouched, so no key of theirs can be mistaken for one of ours.
"""

from dataclasses import MISSING, asdict, fields
from datetime import datetime
from typing import Any, cast

from SpiffWorkflow import TaskState

from maestro_queues.diagram.vocabulary import ITEM
from maestro_queues.engine.first_format import carry_stored_refusal
from maestro_queues.engine.patches import TrackedDict
from maestro_queues.engine.program import Program
from maestro_queues.engine.refusals import Carried, Refusal, Refusals, Stage, still_standing
from maestro_queues.engine.requests import REQUEST_KINDS, Fault, Mark, Request, StepError
from maestro_queues.engine.saved import FORMAT, SavedCarried, SavedRefusal, SavedScope, SavedToken, Snapshot
from maestro_queues.engine.scope import CalledScope, Scope, Subworkflow
from maestro_queues.engine.tokens import Caught, Reply, Token
from maestro_queues.engine.trail import Trail
from maestro_queues.engine.undo_log import Finished, UndoLog
from maestro_queues.engine.undoing import open_scope
from maestro_queues.engine.workflow import MaestroWorkflow
from maestro_queues.errors import Invalid

_KINDS: dict[str, type[Request]] = {kind.__name__: kind for kind in REQUEST_KINDS}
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


def take_snapshot(
    workflow: MaestroWorkflow, *, with_undo_log: bool = True, with_payload: bool = True
) -> dict[str, Any]:
    """The state of a workflow that is not in the middle of its steps.

    A host that stores the undo log's changes as they come may leave the log out, and give it back to restore.
    Likewise the item's payload, which it gives back in the metadata.
    """
    saver = Saver(workflow, copies_tracked=True)
    frame = saver.frame(with_undo_log=with_undo_log, with_payload=with_payload)
    # In order of creation, so each follows the token that holds it.
    return frame | {"tokens": list(map(saver.token, workflow.live.values()))}


class Saver:
    """Makes the parts of one snapshot. Later steps change none of them, but for a `TrackedDict` that is not copied."""

    __slots__ = ("_copied", "_indexes", "_workflow")

    def __init__(self, workflow: MaestroWorkflow, *, copies_tracked: bool) -> None:
        self._workflow = workflow
        self._indexes = {refusal: index for index, refusal in enumerate(workflow.refusals.standing)}
        self._copied = (dict, TrackedDict) if copies_tracked else (dict,)

    def frame(self, *, with_undo_log: bool, with_payload: bool) -> dict[str, Any]:
        """All but the tokens."""
        workflow = self._workflow
        state: dict[str, Any] = {
            "format": FORMAT,
            "diagram": workflow.program.diagram.digest[:12],
            "counters": [workflow.last_token, workflow.last_request, workflow.steps],
            "variables": workflow.data.copy(),
            **workflow.trail.save(),
            "scope": self._scope(workflow),
        }
        if not with_payload and (payload := _payload(workflow)) is not None and workflow.data.get(ITEM) is payload:
            state["variables"][ITEM], state["without_payload"] = None, True
        if self._indexes:
            state["refusals"] = [_save_refusal(refusal) for refusal in self._indexes]
            state["unrefused"] = workflow.refusals.unrefused.copy()
        if workflow.keys_by_position:
            state["keys_by_position"] = True
        if workflow.round_aliases:
            state["round_aliases"] = workflow.round_aliases
        if workflow.loop_steps:
            state["loop_steps"] = workflow.loop_steps.copy()
        if workflow.program.compensates and (with_undo_log or workflow.undo_log.changed):
            state["undo_log"] = _detached(workflow.undo_log.save(), self._copied)
        if workflow.answers:
            state["answers"] = [
                [token.id, result, error and asdict(error)]
                for token, (result, error) in workflow.answers
                if token.id in workflow.live
            ]
        if workflow.completed:
            state["ended"] = {"success": workflow.success, "fault": asdict(workflow.fault) if workflow.fault else None}
        return state

    def token(self, token: Token) -> SavedToken:
        spec = token.task_spec.name
        saved: SavedToken = {"id": token.id, "spec": spec, "state": token._state, "parent": token._parent}
        if self._indexes:
            if carried := token.standing:
                saved["carried"] = self._carried(carried)
            if carried := still_standing(token.from_rounds):
                saved["from_rounds"] = self._carried(carried)
        if token.occurrence:
            saved["occurrence"] = token.occurrence
        if token.internal_data:
            saved["data"] = _detached(token.internal_data, self._copied)
        if token.caught is not None:
            saved["caught"] = list(token.caught)
        if token.request is not None:
            saved["request"] = _save_request(token.request)
        if token.answer is not None:
            saved["woken"] = True
        if (inner := token.top.subprocesses.get(token.id)) is not None:
            saved["scope"] = self._scope(inner)
        return saved

    def _scope(self, scope: Scope) -> SavedScope:
        saved: SavedScope = {"visits": scope.visits.copy()}
        if scope.interrupted:
            saved["interrupted"] = True
        if scope.caught is not None:
            saved["caught"] = list(scope.caught)
        if self._indexes and (carried := still_standing(scope.carried)):
            saved["carried"] = self._carried(carried)
        if scope.ended_clear:
            saved["ended_clear"] = True
        if scope.own is not None:
            saved["own"] = scope.own.copy()
        if scope.state:
            saved["state"] = _detached(scope.state)
        if (step := scope.undoing) is not None:
            saved["undoing"] = {"element": step.element, "occurrence": step.occurrence, "rounds": step.rounds}
        if scope.call is scope:
            saved["variables"] = scope.data.copy()
        return saved

    def _carried(self, carried: Carried) -> SavedCarried:
        return [self._indexes[carried.refusal], int(carried.stage)]


def restore_snapshot(
    program: Program, snapshot: dict[str, Any], *, undo_log: UndoLog | None = None, **settings: Any
) -> MaestroWorkflow:
    """Continue from a snapshot. `settings` are the workflow's `metadata`, `bindings`, `zone`, `clock` and `always`."""
    state = cast("Snapshot", snapshot)
    if state.get("format") not in range(1, FORMAT + 1):
        raise BadSnapshot(f"The saved state has format {state.get('format')}, and this version reads up to {FORMAT}.")
    if not program.diagram.digest.startswith(state["diagram"]):
        raise BadSnapshot(f"The saved state belongs to another version of {program.diagram.name}. Load that version.")
    workflow = MaestroWorkflow(program, deserializing=True, **settings)
    workflow.last_token, workflow.last_request, workflow.steps = state["counters"]
    workflow.data.update(state["variables"])
    if "without_payload" in state:
        if (payload := _payload(workflow)) is None:
            raise BadSnapshot("The saved state needs its item's payload, and was given no item.")
        workflow.data[ITEM] = payload
    workflow.trail = Trail.load(state)
    workflow.keys_by_position = state["format"] == 1 or "keys_by_position" in state
    workflow.round_aliases = state.get("round_aliases", {})
    workflow.loop_steps = dict(state.get("loop_steps", {}))
    if "undo_log" in state:
        workflow.undo_log.load(state["undo_log"])
    elif undo_log is not None:
        workflow.undo_log = undo_log
    refusals = _load_refusals(workflow.refusals, state)
    _load_scope(workflow, state["scope"], refusals)
    answers = state.get("answers", ())
    answered = {token_id for token_id, _, _ in answers}
    for saved in state["tokens"]:
        token = _load_token(workflow, saved, refusals)
        if token.request is None:
            if token.state == TaskState.READY:
                workflow.ready.append(token)
        elif token.id not in answered:
            workflow.register(token, token.request)
    workflow.requests = dict(sorted(workflow.requests.items(), key=lambda entry: int(entry[0])))
    for token_id, result, error in answers:
        workflow.answers.append((workflow.live[token_id], Reply(result, error and StepError(**error))))
    if ended := state.get("ended"):
        workflow.completed, workflow.success = True, ended["success"]
        if fault := ended["fault"]:
            workflow.fault = _load_fault(fault)
    if state["format"] == 1:
        carry_stored_refusal(workflow)
    return workflow


def _payload(workflow: MaestroWorkflow) -> Any:
    return workflow.names["metadata"].get("QueueItem", {}).get("SpecificContent")


def _load_fault(saved: dict[str, Any]) -> Fault:
    mark = Mark(**saved["item_mark"]) if saved.get("item_mark") else None
    return Fault(kind=saved["kind"], element=saved["element"], error=StepError(**saved["error"]), item_mark=mark)


def _save_refusal(refusal: Refusal) -> SavedRefusal:
    return {
        "outcome": refusal.outcome,
        "element": refusal.element,
        "values": refusal.values.copy(),
        "skipped": refusal.skipped.copy(),
        "reviewed": refusal.reviewed,
    }


def _load_refusals(refusals: Refusals, state: Snapshot) -> list[Refusal]:
    refusals.unrefused.update(state.get("unrefused", {}))
    for saved in state.get("refusals", ()):
        refusal = refusals.add(saved["outcome"], saved["element"], saved["values"])
        refusal.skipped, refusal.reviewed = saved["skipped"].copy(), saved["reviewed"]
    return list(refusals.standing)


def _load_carried(saved: SavedCarried, refusals: list[Refusal]) -> Carried:
    return Carried(refusals[saved[0]], Stage(saved[1]))


def _load_token(workflow: MaestroWorkflow, saved: SavedToken, refusals: list[Refusal]) -> Token:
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
    if "waits_for" in token.internal_data:
        workflow.listeners.add(token, token.internal_data["waits_for"])
    if "visit" in token.internal_data:
        workflow.undo_log.hold(token.task_spec.bpmn_id, token.occurrence.partition(":")[0])
    if "caught" in saved:
        token.caught = Caught(*saved["caught"])
    if "carried" in saved:
        token.carried = _load_carried(saved["carried"], refusals)
    if "from_rounds" in saved:
        token.from_rounds = _load_carried(saved["from_rounds"], refusals)
    if "request" in saved:
        token.request = _load_request(token, saved["request"])
    if "woken" in saved:
        token.answer = Reply()
    if "scope" in saved and (step := saved["scope"].get("undoing")):
        _load_scope(open_scope(token, Finished(**step, number=0, variables={})), saved["scope"], refusals)
    elif "scope" in saved:
        spec = workflow.subprocess_specs[token.task_spec.bpmn_id]
        _load_scope((CalledScope if spec.called else Subworkflow)(spec, token), saved["scope"], refusals)
    return token


def _load_scope(scope: Scope, saved: SavedScope, refusals: list[Refusal]) -> None:
    scope.visits.update(saved["visits"])
    scope.interrupted = "interrupted" in saved
    if "caught" in saved:
        scope.caught = Caught(*saved["caught"])
    if "carried" in saved:
        scope.carried = _load_carried(saved["carried"], refusals)
    scope.ended_clear = "ended_clear" in saved
    if "own" in saved:
        scope.own = saved["own"].copy()
    scope.state = _detached(saved.get("state", {}))
    scope.data.update(saved.get("variables", {}))


def _detached(data: dict[str, Any], kinds: tuple[type, ...] = (dict,)) -> dict[str, Any]:
    # Joins and loops keep tallies in dicts, which they change in place.
    return {key: value.copy() if type(value) in kinds else value for key, value in data.items()}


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
