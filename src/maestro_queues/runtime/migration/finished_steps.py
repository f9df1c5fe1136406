"""Would the current diagram still know the steps that an item has been through?

It knows one by its id and by the subprocesses and loops around it. One that it does not know would run again, under
another idempotency key, when the item is retried or comes back from a postponement.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from maestro_queues.diagram.changes import Renaming, acts, keeps_its_place
from maestro_queues.diagram.effects import awaits_reply
from maestro_queues.diagram.graph import Diagram
from maestro_queues.engine.migration import renamed_step
from maestro_queues.engine.undo_log import Finished
from maestro_queues.queues.renamed_steps import present_id, renamed_occurrence
from maestro_queues.queues.steps import StepRecord, StepState
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.migration.chains import Chain, StoredDiagrams, StoredInstance

_OF_UNDOING = (StepState.UNDOABLE, StepState.UNDONE, StepState.SHARED)


@dataclass(kw_only=True, slots=True)
class StepChanges:
    renames: dict[str, str] = field(default_factory=dict)
    """For the item's log."""
    records: list[tuple[StepRecord, StepRecord]] = field(default_factory=list)
    """Each that changes, before and after."""
    lost: set[str] = field(default_factory=set)
    """The steps that would not be known, by their present ids."""

    def __bool__(self) -> bool:
        return bool(self.renames or self.records or self.lost)


class FinishedSteps:
    def __init__(self, current: Deployment, diagrams: StoredDiagrams, renaming: Renaming) -> None:
        self._current, self._diagram = current, current.program.diagram
        self._diagrams, self._renaming = diagrams, renaming
        self._acting = {node.id for node in self._diagram.nodes.values() if acts(node)}

    def changes(self, chain: Chain) -> StepChanges:
        changes, in_place = StepChanges(), set[str]()
        recorded = {each.element for each in chain.records if _is_placed(each)}
        for instance in chain.instances:
            in_place |= self._follow(chain, instance, recorded, changes)
        for record in chain.records:
            step = self._renaming(record.element)
            is_there = record.element in in_place or record.position == self._current.positions.get(step)
            is_known = is_there or not _is_placed(record)
            if self._renaming.forgets(record.element) and not is_known:
                changes.renames[record.element] = ""
            elif not is_known and record.element not in changes.renames:
                changes.lost.add(record.element)
            if (after := self._renamed(record, forgotten=changes.renames.get(record.element) == "")) != record:
                changes.records.append((record, after))
        taken = {(each.element, each.occurrence) for each in chain.records}
        for before, after in changes.records:
            if (key := (after.element, after.occurrence)) != (before.element, before.occurrence):
                changes.lost.update([before.element] * (key in taken))
                taken.add(key)
        return changes

    def _follow(self, chain: Chain, instance: StoredInstance, recorded: set[str], changes: StepChanges) -> set[str]:
        """Follow each element of one instance's path to the current diagram. Returns those that are in place."""
        old, in_place = self._diagrams[instance.digest], set()
        present = partial(present_id, chain.latest, since=instance.ended_at)

        def rename(element: str) -> str:
            return self._renaming(present(element))

        for element in old.nodes.keys() & instance.entered:
            if not (step := present(element)):
                continue
            if keeps_its_place(old, element, self._diagram, rename):
                in_place.add(step)
                if (renamed := self._renaming(step)) != step:
                    changes.renames[step] = renamed
            elif (
                step in recorded
                or (acts(old.nodes[element]) and self._may_be_there(old, rename(element)))
                # A later delivery would wait for a reply that has come already.
                or (awaits_reply(old.nodes[element]) and any(each.element == step for each in chain.records))
            ):
                around = (present(each.id) for each in old.ancestors(element))
                if any(map(self._renaming.forgets, (step, *around))):
                    changes.renames[step] = ""
                else:
                    changes.lost.add(step)
        return in_place

    def _may_be_there(self, old: Diagram, step: str) -> bool:
        """In another place, or as one of the steps that are new."""
        return step in self._acting or not self._acting <= set(map(self._renaming, old.nodes))

    def _renamed(self, record: StepRecord, *, forgotten: bool) -> StepRecord:
        if forgotten:
            return replace(record, position=None)
        rename, result = self._renaming, record.result
        if record.state is StepState.UNDOABLE and result is not None:
            result = renamed_step(Finished(**result), rename).as_json()
        step = rename(record.element)
        return replace(
            record,
            element=step,
            occurrence=renamed_occurrence(record.occurrence, str if record.state in _OF_UNDOING else rename),
            position=None if record.position is None else self._current.positions.get(step, record.position),
            result=result,
        )


def _is_placed(record: StepRecord) -> bool:
    return record.position is not None and record.state is not StepState.NOT_DONE
