"""Carry a saved instance over to another version of its diagram.

Its tokens keep their ids, their requests and their occurrences. Only watchers come and go: one whose event is gone is
withdrawn, and a new one begins to wait now. No other token takes a step. Whether the instance can still end well from
there is for the validator to say.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from maestro_queues.diagram.changes import Rename
from maestro_queues.diagram.places import Situation
from maestro_queues.engine.counterparts import CannotMove, Counterparts
from maestro_queues.engine.element import Element
from maestro_queues.engine.failures import Incident
from maestro_queues.engine.instance import Instance
from maestro_queues.engine.listeners import CONDITION, THROWING
from maestro_queues.engine.requests import Mark
from maestro_queues.engine.scope import CalledScope, Scope
from maestro_queues.engine.situation import has_begun, situation_of
from maestro_queues.engine.snapshot import restore_snapshot, take_snapshot
from maestro_queues.engine.specs.gateways import Join
from maestro_queues.engine.tokens import Token
from maestro_queues.engine.undo_log import Finished, UndoLog
from maestro_queues.engine.workflow import MaestroWorkflow


@dataclass(frozen=True, kw_only=True, slots=True)
class Moved:
    instance: Instance
    """On the new version. Its changes are the requests that new watchers have opened."""
    situation: Situation
    withdrawn: list[str]
    """The requests of the watchers that are gone."""
    dropped: list[str]
    """Their events."""
    armed: list[str]


def move_instance(counterparts: Counterparts, snapshot: dict[str, Any], now: datetime, **settings: Any) -> Moved:
    """`settings` are as for `Instance.restore`. Raises CannotMove."""
    old, new = counterparts.old, counterparts.new
    if old.diagram.language != new.diagram.language:
        raise CannotMove(f"Its diagram's language is {old.diagram.language}, and is now {new.diagram.language}.")
    before = restore_snapshot(old, snapshot, **settings)
    for token in before.live.values():
        _require_at_rest(token)
        if not token.task_spec.watching:
            _require_counterpart(counterparts, token)
    for refusal in before.refusals.standing:
        if counterparts.rename(step := refusal.element) not in new.diagram.nodes:
            raise CannotMove(f"'{step}' has refused the item, and is gone. If it was renamed, map {step}=NEW.")
    dropped, missing = _compare_watchers(counterparts, before)
    for token in dropped:
        token.discard()
    saved = take_snapshot(before, with_undo_log=False)
    _rename(saved, counterparts)
    log = _renamed_log(before.undo_log, counterparts.rename) if old.compensates and new.compensates else None
    after = restore_snapshot(new, saved, undo_log=log, clock=lambda: now, **settings)
    moved = Instance(after)
    _add_variables(after)
    _arm(after, missing)
    return Moved(
        instance=moved,
        situation=situation_of(after),
        withdrawn=Instance(before).take_changes()[1],
        dropped=sorted({token.task_spec.bpmn_id for token in dropped}),
        armed=sorted({watch.bpmn_id for _, _, watch in missing}),
    )


def renamed_step(step: Finished, rename: Rename) -> Finished:
    """An entry of the undo log."""
    return replace(
        step,
        element=rename(step.element),
        within=[[rename(element), occurrence] for element, occurrence in step.within],
        rounds=[[*each, call and rename(call)] for *each, call in step.rounds],
    )


def _require_at_rest(token: Token) -> None:
    spec, data = token.task_spec, token.internal_data
    if token.workflow.undoing is not None or "start" in data:
        raise CannotMove("It is undoing finished steps. Move it once that is over.")
    if data.get("seen"):
        raise CannotMove(f"Some of the events that '{spec.bpmn_id}' waits for have happened. Move it once all have.")
    is_woken = token.answer is not None or "payload" in data or data.get("waits_for") == THROWING
    is_starting = not has_begun(token) and (spec.watching or isinstance(spec, Join))
    if is_woken or is_starting or isinstance(token.request, Mark):
        raise CannotMove(f"It was stopped in the middle of '{spec.bpmn_id}'. A worker of its version must finish that.")


def _require_counterpart(counterparts: Counterparts, token: Token) -> None:
    spec = counterparts.of(token.task_spec)
    if (arrived := token.internal_data.get("arrived")) is not None:
        assert isinstance(spec, Join)
        flows, element = {counterparts.flows.get(flow) for flow in arrived}, token.task_spec.bpmn_id
        if len(flows) < len(arrived) or not flows <= set(spec.incoming):
            raise CannotMove(f"It has reached '{element}' by a flow that no longer leads there.")
        if len(flows) == len(spec.incoming):
            raise CannotMove(f"It waits at '{element}' for a branch that no longer leads there.")


def _scopes(workflow: MaestroWorkflow) -> Iterator[Scope]:
    yield workflow
    yield from (scope for scope in workflow.subprocesses.values() if not scope.completed)


def _compare_watchers(
    counterparts: Counterparts, workflow: MaestroWorkflow
) -> tuple[list[Token], list[tuple[int | None, int | None, Element]]]:
    """The watchers to withdraw. And those to add, each with the ids of its scope's host and of its own holder."""
    dropped: list[Token] = []
    missing: list[tuple[int | None, int | None, Element]] = []

    def compare(holder: Token, old: list[Element], new: list[Element]) -> None:
        kept, host = counterparts.of_watches(old, new), holder.workflow.host
        watchers = (each for each in holder.children if each.task_spec in old)
        dropped.extend(each for each in watchers if each.task_spec not in kept)
        own = holder.id if holder.id in workflow.live else None
        missing.extend((host and host.id, own, each) for each in new if each not in kept.values())

    for scope in _scopes(workflow):
        program = counterparts.new
        process = program.subprocess_specs[counterparts.rename(scope.spec.name)] if scope.host else program.spec
        if not scope.interrupted:
            compare(scope.task_tree, scope.spec.watches, process.watches)
    for token in workflow.live.values():
        if not token.task_spec.watching and has_begun(token) and "arrived" not in token.internal_data:
            compare(token, token.task_spec.watches, counterparts.of(token.task_spec).watches)
    return dropped, missing


def _rename(saved: dict[str, Any], counterparts: Counterparts) -> None:
    rename, flows = counterparts.rename, counterparts.flows

    def rename_keys(holder: dict[str, Any], part: str, change: Rename = counterparts.name) -> None:
        if part in holder:
            holder[part] = {change(key): value for key, value in holder[part].items()}

    saved["diagram"] = counterparts.new.diagram.digest[: len(saved["diagram"])]
    saved["path"] = [rename(element) for element in saved["path"]]
    saved["flows"] = [flows[flow] for flow in saved["flows"] if flow in flows]
    rename_keys(saved, "loop_steps")
    rename_keys(saved, "round_aliases", rename)
    for refusal in saved.get("refusals", ()):
        refusal["element"] = rename(refusal["element"])
        rename_keys(refusal, "skipped")
    scopes = [saved["scope"], *(token["scope"] for token in saved["tokens"] if "scope" in token)]
    for scope in scopes:
        rename_keys(scope, "visits")
    for token in saved["tokens"]:
        token["spec"] = counterparts.name(token["spec"])
        rename_keys(token.get("data", {}), "loops")
        rename_keys(token.get("data", {}), "arrived", flows.__getitem__)
    for holder in (*scopes, *saved["tokens"]):
        if "caught" in holder:
            holder["caught"][1] = counterparts.name(holder["caught"][1])


def _renamed_log(log: UndoLog, rename: Rename) -> UndoLog:
    renamed = UndoLog()
    undone = ((rename(element), occurrence) for element, occurrence in log.last_undone())
    renamed.inherit((renamed_step(step, rename) for step in log.steps.values()), undone)
    return renamed


def _add_variables(workflow: MaestroWorkflow) -> None:
    """Those that the new version declares get their defaults."""
    for scope in _scopes(workflow):
        if scope.host is None or isinstance(scope, CalledScope):
            variables = scope.called if isinstance(scope, CalledScope) else workflow.program.variables
            scope.data.update(variables.initial({}) | scope.data)


def _arm(workflow: MaestroWorkflow, missing: Collection[tuple[int | None, int | None, Element]]) -> None:
    unstarted = set(workflow.ready)
    for token in list(workflow.live.values()):
        # An escalation is listened for under its event's id.
        if token.internal_data.get("waits_for", CONDITION) != CONDITION:
            workflow.listeners.remove(token)
            catch: Any = getattr(token.task_spec, "event", token.task_spec)
            catch.arm(token)
    for host, holder_id, watch in missing:
        scope: Scope = workflow if host is None else workflow.subprocesses[host]
        # In a Python diagram, a new token takes its data from the one that is stepping.
        holder = workflow.stepping = None if holder_id is None else workflow.live[holder_id]
        beside = holder or scope.host
        scope.spawn(watch, holder and holder.caught, beside and beside.carried, holder)
        workflow.stepping = None
    for token in iter(lambda: next(_unarmed(workflow), None), None):
        workflow.ready.remove(token)
        workflow.step(token)
        if (fault := workflow.fault) is not None:
            raise CannotMove(f"It cannot begin to wait for '{fault.element}': that fails with {fault.error.code}.")
    for scope in _scopes(workflow):
        for join in list(scope.joins.values()):
            join.task_spec.reconsider(join)
    due = [*(each for each in workflow.ready if each not in unstarted), *_happened(workflow)]
    if due:
        raise CannotMove(f"'{due[0].task_spec.bpmn_id}' would go on at once, and an instance moves only at rest.")


def _unarmed(workflow: MaestroWorkflow) -> Iterator[Token]:
    return (each for each in workflow.ready if each.task_spec.watching and each.answer is None)


def _happened(workflow: MaestroWorkflow) -> Iterator[Token]:
    for token in workflow.listeners.of(CONDITION) if workflow.program.listens else ():
        try:
            if token.task_spec.has_happened(token):
                yield token
        except Incident as error:
            raise CannotMove(f"The condition of '{token.task_spec.bpmn_id}' fails with {error.code}.") from None
