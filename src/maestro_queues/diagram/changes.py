"""How two versions of a diagram differ."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from maestro_queues.diagram.effects import DECLARED_IN_DIAGRAM
from maestro_queues.diagram.graph import Diagram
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
