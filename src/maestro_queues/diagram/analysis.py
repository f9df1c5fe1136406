"""What a diagram's expressions do with its variables. The engine and the validator both ask here, and nowhere else.

Expressions use a variable's id, while callers, handlers and marks use its name. This is where the two meet.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from maestro_queues.diagram.model import MultiInstance, Node, Variable, qualified
from maestro_queues.diagram.sites import Site, SiteKind, find_sites
from maestro_queues.diagram.vocabulary import ITEM, OUTCOME, OUTCOMES, VERDICT
from maestro_queues.expressions.tree import Parts, with_paths
from maestro_queues.expressions.usage import Usage

if TYPE_CHECKING:
    from maestro_queues.diagram.graph import Diagram


class Analysis:
    """Get one as `diagram.analysis`."""

    def __init__(self, diagram: Diagram) -> None:
        self._diagram = diagram
        self._named: dict[str, list[Variable]] = {}
        for variable in diagram.variables.values():
            self._named.setdefault(variable.name, []).append(variable)
        self.sites = tuple(map(self._seen_from_outside, find_sites(diagram)))
        self._conditions = {(site.owner.id, site.kind): site for site in self.sites if site.steers}
        self.variables_read = frozenset(key for site in self.sites for key in site.keys_read("vars"))
        """Everything that follows `vars.` somewhere, declared or not."""
        self.variables_tested = frozenset(key for site in self.sites if site.steers for key in site.keys_read("vars"))
        """Those of them that a condition reads."""
        self.outcome_ids = self.ids_of(OUTCOME)

    def variable_at(self, call: str | None, variable: str) -> str:
        """What a called process's variable goes by here. Those of the item's verdict are shared with the caller.

        In a Python diagram, all are.
        """
        if call is None or self._diagram.language == "python":
            return variable
        own = self._diagram.called[call].analysis
        shared = next((name for name in VERDICT if variable in own.ids_of(name)), None)
        if shared is None:
            return qualified(call, variable)
        return self._working_id(shared) if shared in self._named else shared

    def _seen_from_outside(self, site: Site) -> Site:
        """A called process's variables and bindings are not the caller's, even where they have the same ids."""
        if (call := site.owner.call) is None:
            return site

        def rename(path: Parts) -> Parts:
            if len(path) < 2 or path[0] not in ("vars", "bindings"):
                return path
            name = self.variable_at(call, str(path[1])) if path[0] == "vars" else qualified(call, str(path[1]))
            return (path[0], name, *path[2:])

        # Bindings are overridden by their plain names, which those who read the usage must still find.
        reads = frozenset(rename(path) if path[0] == "vars" else path for path in site.usage.reads)
        compares = frozenset(each._replace(path=rename(each.path)) for each in site.usage.compares)
        usage = replace(site.usage, reads=reads, compares=compares)
        return replace(site, usage=usage, tree=site.tree and with_paths(site.tree, rename))

    def _working_id(self, name: str) -> str:
        if name in self._diagram.variables:
            return name
        return min(self._named[name], key=lambda each: (each.direction != "inputOutput", each.direction == "input")).id

    def ids_of(self, name: str) -> frozenset[str]:
        """Everything that `vars.` may be followed by to read the variable of this name."""
        return frozenset({name, *(variable.id for variable in self._named.get(name, ()))})

    @cached_property
    def written_ids(self) -> dict[str, tuple[str, ...]]:
        """For each declared name, the ids that take a value given under it. The first is the one to read."""
        written: dict[str, tuple[str, ...]] = {}
        for name in self._named:
            working = self._working_id(name)
            # Some files read a variable by its name where they should use its id.
            written[name] = (working, name) if name != working and name in self.variables_read else (working,)
        return written

    @cached_property
    def input_ids(self) -> dict[str, tuple[str, ...]]:
        """The same for the inputs that an instance starts with, which also fill the process's arguments."""
        ids = {
            name: (*self.written_ids[name], *(each.id for each in holders if each.direction == "input"))
            for name, holders in self._named.items()
        }
        arguments = (each for each in self._diagram.variables.values() if each.direction == "input" and not each.scope)
        items = (each.id for each in arguments if each.name.casefold() == ITEM.casefold())
        return ids | {ITEM: (*ids.get(ITEM, (ITEM,)), *items)}

    @cached_property
    def item_ids(self) -> frozenset[str]:
        """The variables that hold the item: those that the trigger fills, and the start event's copies of them."""
        filled = self.ids_of(ITEM) | set(self.input_ids[ITEM])
        sources = {f"=vars.{each}" for each in filled}
        rows = (row for start in self._diagram.starts() for row in start.outputs)
        return filled | {row.var for row in rows if row.var and row.value in sources}

    def condition(self, element: str, kind: SiteKind) -> Site | None:
        """A flow's condition, or a node's `skip` or `loop` condition. None if there is none that is evaluated."""
        return self._conditions.get((element, kind))

    def reads_outcome(self, element: str, kind: SiteKind) -> bool:
        """Whether that condition reads the outcome."""
        site = self.condition(element, kind)
        return site is not None and not self.outcome_ids.isdisjoint(site.keys_read("vars"))

    def outcomes_compared(self, element: str, kind: SiteKind) -> frozenset[str]:
        """The words that that condition compares the outcome with."""
        site = self.condition(element, kind)
        return frozenset() if site is None else _words(site.usage, self.outcome_ids)

    @cached_property
    def outcome_words(self) -> tuple[str, ...]:
        """What the outcome may be set to: the pattern's three words, and those that a condition compares it with."""
        own = (word for key in self._conditions for word in sorted(self.outcomes_compared(*key)))
        return tuple(dict.fromkeys((*OUTCOMES, *own)))

    def is_compared_with_text(self, variable: str) -> bool:
        return any(_words(site.usage, (variable,)) for site in self.sites)

    def skips_rounds(self, node: Node) -> bool:
        """Whether a loop's skip condition is about its elements. Otherwise it skips the loop as a whole."""
        site = self.condition(node.id, "skip")
        alias = node.loop.element if isinstance(node.loop, MultiInstance) else None
        return site is not None and node.loop is not None and not site.usage.names.isdisjoint({"iterator", alias})


def _words(usage: Usage, variables: Iterable[str]) -> frozenset[str]:
    paths = {("vars", variable) for variable in variables}
    return frozenset(word for path, word in usage.compares if path in paths)
