"""Storage format 1 kept no record of steps, only each instance's path. Infer from that which may have finished."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from maestro_queues.diagram.effects import DECLARED_IN_DIAGRAM
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour
from maestro_queues.diagram.vocabulary import OUTCOME
from maestro_queues.queues import steps
from maestro_queues.queues.item import Item
from maestro_queues.queues.renamed_steps import present_id
from maestro_queues.queues.steps import ANY_OCCURRENCE, WHOLE_INSTANCE, StepRecord, StepState
from maestro_queues.runtime.records import InstanceRecord, get_instance
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction


def note_unrecorded_steps(tx: Transaction, run: Run, item: Item, recorded: Collection[str]) -> None:
    """Replace each row that stands for a whole instance with one for each step that it may have finished."""
    diagram, entered = run.deployment.program.diagram, set()
    for instance_id in set(steps.unrecorded_instances(tx, item)) - {run.id}:
        instance = _with_present_ids(item, get_instance(tx, instance_id, whole=True))
        unfinished = _unfinished_step(diagram, instance)
        entered |= {each for each in _steps(diagram, instance.path) if each != unfinished or each in recorded}
        steps.forget_step(tx, item, WHOLE_INSTANCE, instance_id)
    records = (StepRecord(element=each, occurrence=ANY_OCCURRENCE, state=StepState.UNRECORDED) for each in entered)
    steps.save_steps(tx, item, records)


def _with_present_ids(item: Item, instance: InstanceRecord) -> InstanceRecord:
    present = partial(present_id, item, since=instance.ended_at)
    fault = instance.fault and instance.fault | {"element": present(instance.fault["element"])}
    return replace(instance, path=list(map(present, instance.path)), fault=fault)


def _steps(diagram: Diagram, path: list[str]) -> list[str]:
    kinds = (Behaviour.HANDLER, *DECLARED_IN_DIAGRAM)
    return [each for each in path if each in diagram.nodes and diagram.nodes[each].behaviour in kinds]


def _unfinished_step(diagram: Diagram, instance: InstanceRecord) -> str | None:
    """The step that raised, refused or deferred, where the path leaves no doubt which it was."""
    path = [each for each in instance.path if each in diagram.nodes]
    entered = _steps(diagram, path)
    if instance.fault is not None and instance.fault["kind"] == "error":
        step = None if instance.fault["code"] == "InvalidResult" else instance.fault["element"]
    elif caught := [place for place, each in enumerate(path) if _catches_an_error(diagram, each)]:
        forks = any(diagram.nodes[each].kind in ("parallelGateway", "inclusiveGateway") for each in path)
        step = None if forks else next(reversed(_steps(diagram, path[: caught[0]])), None)
    elif len(entered) == 1 and instance.variables.get(OUTCOME) in ("failure", "defer"):
        # With two steps, that release ran the second even after the first had refused.
        step = entered[0]
    else:
        step = None
    if step not in entered or entered.count(step) > 1:
        return None
    return None if any(node.loop for node in (diagram.nodes[step], *diagram.ancestors(step))) else step


def _catches_an_error(diagram: Diagram, element: str) -> bool:
    node = diagram.nodes[element]
    return node.kind in ("boundaryEvent", "startEvent") and any(event.kind == "error" for event in node.events)
