"""How two versions of a diagram differ, and what that means for work that began on the earlier one."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from maestro_queues.diagram.effects import DECLARED_IN_DIAGRAM
from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.model import Behaviour, Node

Rename = Callable[[str], str]


@dataclass(frozen=True)
class Renaming:
    """What an operator says has become of elements: each old id has a new one, or none if its work may be forgotten."""

    given: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, element: str) -> str:
        if new := self.given.get(element):
            return new
        call, _, own = element.rpartition("/")
        return f"{self(call)}/{own}" if call else element

    def forgets(self, element: str) -> bool:
        return self.given.get(element) == ""


def acts(node: Node) -> bool:
    """Whether running it twice could be told from running it once."""
    return node.behaviour in (Behaviour.HANDLER, *DECLARED_IN_DIAGRAM) and node.behaviour is not Behaviour.HUMAN


def is_work(node: Node) -> bool:
    return acts(node) or node.behaviour is Behaviour.HUMAN


def keeps_its_place(old: Diagram, element: str, new: Diagram, rename: Rename) -> bool:
    """Whether it is still there, in the same subprocesses and loops. Its record and its keys depend on those."""
    if (renamed := rename(element)) not in new.nodes:
        return False
    before = [(rename(each.id), old.round_signs(each)) for each in (old.nodes[element], *old.ancestors(element))]
    return before == [(each.id, new.round_signs(each)) for each in (new.nodes[renamed], *new.ancestors(renamed))]


def likely_renames(old: Diagram, new: Diagram) -> dict[str, str]:
    """For a person to confirm: each element that is gone, and the one new element that could be it."""

    def neighbours(diagram: Diagram, node: Node) -> set[str]:
        sources = {flow.source for flow in diagram.incoming(node.id)}
        return {*sources, *(flow.target for flow in diagram.outgoing(node.id)), *filter(None, [node.attached_to])}

    added = [node for node in new.nodes.values() if node.id not in old.nodes]
    found: dict[str, str] = {}
    for gone in (node for node in old.nodes.values() if node.id not in new.nodes):
        if (rename := Renaming(found))(gone.id) in new.nodes:
            continue
        alike = [each for each in added if (each.kind, each.behaviour) == (gone.kind, gone.behaviour)]
        if len(alike) > 1:
            alike = [each for each in alike if neighbours(new, each) & set(map(rename, neighbours(old, gone)))]
        if len(alike) == 1:
            found[gone.id] = alike[0].id
    targets = list(found.values())
    return {gone: target for gone, target in found.items() if targets.count(target) == 1}


class _Course:
    """What lies before and behind the tokens at some elements, whatever the conditions."""

    def __init__(self, diagram: Diagram, at: Collection[str]) -> None:
        self._diagram, self._at = diagram, at

    @cached_property
    def ahead(self) -> set[str]:
        diagram, nodes = self._diagram, [self._diagram.nodes[each] for each in self._at]
        holders = {node.scope for node in nodes}
        # The inside of a subprocess that is under way lies ahead only from its tokens on, or in a further round.
        following = (
            each.id
            for node in nodes
            for each in diagram.leads_to(node.id)
            if node.loop or node.id not in holders or each not in diagram.starts(node.id)
        )
        return diagram.downstream((*following, *(start.scope or "" for start in diagram.event_starts(None))))

    @cached_property
    def behind(self) -> set[str]:
        """What a run from the start can pass on its way to the tokens."""
        diagram, holders = self._diagram, {self._diagram.nodes[each].scope for each in self._at}
        before: dict[str, list[str]] = {}

        def following(element: str) -> list[str]:
            onward = [each.id for each in diagram.leads_to(element)]
            if element in self._at:
                onward = [each for each in onward if element in holders and diagram.nodes[each].scope != scope(element)]
            for each in onward:
                before.setdefault(each, []).append(element)
            return onward

        def scope(element: str) -> str | None:
            return diagram.nodes[element].scope

        reachable((start.id for start in diagram.starts()), following)
        passed = reachable(self._at, lambda element: before.get(element, ())).difference(self._at)
        return passed | {each for each in diagram.nodes if any(a.id in passed for a in diagram.ancestors(each))}


class Crossing:
    """An instance that stands at some elements goes over to another version. All ids are the new version's."""

    def __init__(self, old: Diagram, new: Diagram, renaming: Renaming, at: Collection[str]) -> None:
        self._new, self._renaming, self._at = new, renaming, at
        self._former = {renaming(element): node for element, node in old.nodes.items()}
        self._undoable = set(map(renaming, old.compensation.handlers))
        before, self._after = _Course(old, [self._former[each].id for each in at]), _Course(new, at)
        self._was_ahead, self._was_behind = set(map(renaming, before.ahead)), set(map(renaming, before.behind))

    def obstacles(self, entered: Collection[str], with_values: Collection[str]) -> Iterator[str]:
        """How the item's work would go wrong, even if it is marked exactly once."""
        for element, why in self._if_entered.items():
            if element in entered:
                yield why
        for element, why in self._unless_entered.items():
            if element not in entered:
                yield why
        for variable, why in self._unless_set.items():
            if variable not in with_values:
                yield why

    @cached_property
    def passed_over(self) -> list[str]:
        """New steps that lie behind the tokens."""
        missed = self._after.behind - self._after.ahead - self._former.keys()
        return [node.id for node in self._work if node.id in missed]

    @cached_property
    def _work(self) -> list[Node]:
        steps = (node for node in self._new.nodes.values() if is_work(node) and node.id not in self._at)
        return [node for node in steps if not self._renaming.forgets(node.id)]

    @cached_property
    def _if_entered(self) -> dict[str, str]:
        found, after = {}, self._after
        for step in (node.id for node in self._work if acts(node) and node.id in self._former):
            came_round = step in self._was_ahead and (step in after.behind or step not in self._was_behind)
            if step in after.ahead and not came_round:
                found[step] = (
                    f"It has been through '{step}', which now lies ahead of it and would run again. "
                    f"If it may, map {step}= with no new id."
                )
        for step in self._new.compensation.handlers.keys() & self._former.keys() - set(self._at):
            if step not in self._undoable and not self._renaming.forgets(step):
                found[step] = (
                    f"It went through '{step}' before that had a compensation handler, so it could not be undone. "
                    f"If it need not be, map {step}= with no new id."
                )
        return found

    @cached_property
    def _unless_entered(self) -> dict[str, str]:
        missed = self._was_ahead & self._after.behind - self._after.ahead
        return {
            step: f"It has yet to run '{step}', which now lies behind it. If it need not, map {step}= with no new id."
            for step in (node.id for node in self._work if node.id in missed)
        }

    @cached_property
    def _unless_set(self) -> dict[str, str]:
        """The variables that are read ahead, and that only a row behind the tokens sets which it did not before."""
        new, onward = self._new, self._after.ahead.union(self._at)

        def written(node: Node | None) -> set[str]:
            rows = node.outputs if node else ()
            return {row.var for row in rows if row.var} if node and not node.call else set()

        sites = (site for site in new.analysis.sites if getattr(site.owner, "source", site.owner.id) in onward)
        read = {key for site in sites for key in site.keys_read("vars")}
        read = read.difference(*(written(new.nodes[each]) for each in onward))
        return {
            variable: f"It has no value for '{variable}', which is read ahead of it and set behind it, by '{element}'."
            for element in sorted(self._after.behind)
            if not self._renaming.forgets(element)
            for variable in sorted(read & written(new.nodes[element]) - written(self._former.get(element)))
        }
