"""What an instance would repeat, miss or lack on another version of its diagram, though it marks its item once."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from maestro_queues.diagram.changes import Rename, acts
from maestro_queues.diagram.effects import awaits_reply
from maestro_queues.diagram.graph import Diagram, reachable
from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.diagram.people import ASSIGNEE, EXCLUDE, maestro_assignee, named_people
from maestro_queues.diagram.vocabulary import VERDICT


class Risk(NamedTuple):
    step: str
    """An operator accepts the risk by naming this step."""
    text: str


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
                # A token that is still here can have started others only inside it, or on its border.
                inside = [each for each in onward if element in holders and scope(each) != scope(element)]
                onward = inside + [each.id for each in diagram.boundaries(element) if not each.interrupting]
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

    def __init__(self, old: Diagram, new: Diagram, rename: Rename, at: Collection[str]) -> None:
        self._old, self._new, self._rename, self._at = old, new, rename, at
        self._former = {rename(element): node for element, node in old.nodes.items()}
        before, self._after = _Course(old, [self._former[each].id for each in at]), _Course(new, at)
        self._was_ahead, self._was_behind = set(map(rename, before.ahead)), set(map(rename, before.behind))
        self._others = [node for node in new.nodes.values() if node.id not in at]

    def risks(self, entered: Collection[str], with_values: Collection[str]) -> Iterator[Risk]:
        yield from (risk for risk in self._repeated if risk.step in entered)
        # One that was still to come is missed even if an earlier round of a loop has entered it.
        yield from (risk for risk in self._missed if risk.step not in entered or risk.step in self._was_ahead)
        # A variable that is newly declared holds only its default.
        defaults = self._new.variables.keys() - self._old.variables.keys()
        yield from (risk for variable, risk in self._unset if variable not in with_values or variable in defaults)
        yield from self._reassigned

    @cached_property
    def _repeated(self) -> list[Risk]:
        found, after = [], self._after
        undoable = set(map(self._rename, self._old.compensation.handlers))
        for node in (each for each in self._others if each.id in self._former):
            step = node.id
            came_round = step in self._was_ahead and (step in after.behind or step not in self._was_behind)
            if _may_act(node) and step in after.ahead and not came_round:
                found.append(Risk(step, f"It has been through '{step}', which now lies ahead of it and runs again."))
            if step in self._new.compensation.handlers and step not in undoable:
                text = f"It went through '{step}' before that had a compensation handler, so it could not be undone."
                found.append(Risk(step, text))
        return found

    @cached_property
    def _missed(self) -> list[Risk]:
        """A way back, such as a timer's, puts a step ahead as well as behind. The instance need not take that way."""
        after = self._after
        missed = (after.behind - self._was_behind) | (after.behind & self._was_ahead - after.ahead)
        return [
            Risk(step, f"It has yet to run '{step}', which now lies behind it and does not run.")
            if step in self._former
            else Risk(step, f"The new step '{step}' lies behind it, and does not run.")
            for step in (node.id for node in self._others if node.id in missed and _is_work(node))
        ]

    @cached_property
    def _unset(self) -> list[tuple[str, Risk]]:
        """The variables that are read ahead, and that a step behind the tokens sets which it did not before."""
        new, onward = self._new, self._after.ahead.union(self._at)
        behind = [node for node in self._others if node.id in self._after.behind]
        set_ahead = {variable for each in onward for variable in _written(new.nodes[each])}
        read = _read(new, onward) - set_ahead
        setters = [
            (variable, "is", node.id)
            for node in behind
            for variable in sorted(read & _written(node) - _written(self._former.get(node.id)))
        ]

        def until_set(element: str) -> Iterator[str]:
            return (each.id for each in new.leads_to(element) if not _sets_by_name(new.nodes[element]))

        # The diagram does not say what such a step sets. It may be any variable that the earlier one never read.
        known = _read(self._old, self._old.nodes)
        unknown = read & _read(new, reachable(self._at, until_set)) - {*known, *map(self._rename, known), *VERDICT}
        unknown -= {variable for node in behind for variable in _written(node)}
        if (first := next(filter(_sets_by_name, behind), None)) is not None:
            setters += ((variable, "may be", first.id) for variable in sorted(unknown))
        text = "It has no value for '{}', which is read ahead of it and {} set behind it, by '{}'."
        return [(variable, Risk(step, text.format(variable, verb, step))) for variable, verb, step in setters]

    @cached_property
    def _reassigned(self) -> list[Risk]:
        tasks = (self._new.nodes[each] for each in sorted(self._at))
        return [
            Risk(node.id, f"'{node.id}' now names or excludes other people, but its open task keeps those it had.")
            for node in tasks
            if node.behaviour is Behaviour.HUMAN and _people(node) != _people(self._former[node.id])
        ]


def _may_act(node: Node) -> bool:
    return acts(node) or (node.behaviour is Behaviour.SCRIPT and node.python is not None)


def _is_work(node: Node) -> bool:
    return _may_act(node) or node.behaviour in (Behaviour.HUMAN, Behaviour.DECISION) or awaits_reply(node)


def _sets_by_name(node: Node) -> bool:
    return node.behaviour in (Behaviour.HANDLER, Behaviour.DECISION) and not node.outputs


def _written(node: Node | None) -> set[str]:
    return {row.var for row in node.outputs if row.var} if node and not node.call else set()


def _read(diagram: Diagram, elements: Collection[str]) -> set[str]:
    """By these elements, and by the flows that leave them."""
    sites = (site for site in diagram.analysis.sites if getattr(site.owner, "source", site.owner.id) in elements)
    return {key for site in sites for key in site.keys_read("vars")}


def _people(node: Node) -> tuple[object, ...]:
    return named_people(node, ASSIGNEE), named_people(node, EXCLUDE), maestro_assignee(node)
