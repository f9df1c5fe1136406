"""One diagram under examination, with what several rules need to know about it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour, DiagramRole, Node
from maestro_queues.diagram.obstacles import bad_connections, bad_starts, dangling_references, unsupported
from maestro_queues.diagram.sites import Site
from maestro_queues.diagram.vocabulary import SOURCE
from maestro_queues.expressions.tree import Parts
from maestro_queues.lint.proof.prover import MAX_STATES, Flaw, Proof, prove
from maestro_queues.lint.proof.search import Verdict
from maestro_queues.lint.schemas import Schema, is_always_set
from maestro_queues.lint.suppression import find_suppressions
from maestro_queues.patterns.pattern import load_pattern

if TYPE_CHECKING:
    from maestro_queues.lint.uses import Use

_FLAW_RULES = ("unmarked-path", "double-mark", "stuck-path", "missing-add")


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    diagram: Diagram
    role: DiagramRole | None
    use: Use | None = None
    """What a project does with it."""
    max_states: int = MAX_STATES

    @property
    def sites(self) -> tuple[Site, ...]:
        return self.diagram.analysis.sites

    @cached_property
    def is_whole(self) -> bool:
        """Whether its tokens can be followed. If not, an error that cannot be suppressed says why."""
        checks = (unsupported, dangling_references, bad_connections, bad_starts)
        diagram = self.diagram
        return not (diagram.duplicates or diagram.bad_calls or any(True for check in checks for _ in check(diagram)))

    @cached_property
    def proof(self) -> Proof | None:
        if not self.is_whole:
            return None
        goal = Behaviour.MARK if self.role == "performer" else Behaviour.ADD
        # A flaw that is suppressed settles nothing, so the search must then go on past it.
        exhaustive = any(each.rule in _FLAW_RULES for each in find_suppressions(self.diagram))
        return prove(
            self.diagram, goal, max_states=self.max_states, exhaustive=exhaustive, is_always_set=self._is_always_set
        )

    @cached_property
    def item_schema(self) -> Schema | None:
        """That of the queue which it performs."""
        return self.use.schema_of(self.use.name) if self.use and self.role == "performer" else None

    @cached_property
    def _payloads(self) -> list[Parts]:
        """The paths at which a performer in a project finds its item's payload."""
        as_record = self.use is not None and self.use.project.queue(self.use.name).queue_item == "record"
        variables = [("vars", each, *["SpecificContent"] * as_record) for each in self.diagram.analysis.item_ids]
        return [*variables, ("metadata", "QueueItem", "SpecificContent")]

    def field_of(self, path: Parts) -> Parts:
        """The part of a path that lies inside the payload."""
        return next((path[len(start) :] for start in self._payloads if path[: len(start)] == start), ())

    def _is_always_set(self, path: Parts) -> bool | None:
        return is_always_set(self.item_schema, self.field_of(path)) if self.item_schema else None

    def fixed_text(self, node: Node, written: str) -> str | None:
        """The value of a literal, or of an expression that reads only bindings. None when only a run can tell."""
        return self.diagram.process_of(node.id).fixed_text(written, self.use.bindings if self.use else {})

    @cached_property
    def processes(self) -> list[Case]:
        """A case for the diagram's own process, and for each that it calls."""
        return [self if each is self.diagram else replace(self, diagram=each) for each in self.diagram.processes]

    def flaws(self, *verdicts: Verdict) -> list[Flaw]:
        return self.proof.having(*verdicts) if self.proof else []


def role_by_content(diagram: Diagram) -> DiagramRole | None:
    nodes, adds = diagram.nodes.values(), diagram.having(Behaviour.ADD)
    mentioned = {*diagram.variables, *diagram.analysis.variables_read}
    # A diagram that adds an item often calls the result its queue item.
    results = {row.var for node in adds for row in node.outputs}
    if (diagram.analysis.item_ids & mentioned) - results:
        return "performer"
    feeds = bool(diagram.analysis.ids_of(SOURCE) & mentioned) or any(is_named(node, "bulk_add") for node in nodes)
    marks = diagram.having(Behaviour.MARK) or any(node.type in load_pattern().invented_types for node in nodes)
    if marks and not (feeds and any(is_named(node, "fetch_source") for node in nodes)):
        return "performer"
    return "dispatcher" if feeds else None
