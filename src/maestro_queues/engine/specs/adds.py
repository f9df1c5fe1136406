"""The nodes that add items to a queue."""

from typing import Any

from maestro_queues.diagram.behaviour import is_named, plain_name
from maestro_queues.diagram.literals import typed
from maestro_queues.diagram.model import Node
from maestro_queues.diagram.vocabulary import SOURCE
from maestro_queues.engine.element import Loading
from maestro_queues.engine.evaluation import names_at, row_value
from maestro_queues.engine.requests import AddItems
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.closures import Names
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.values import describe, to_text

_COMMIT_MODES = {"allornothing": True, "processallindependently": False, "peritem": False, "onebyone": False}


class AddTask(Activity):
    has_effect = True

    def load(self, node: Node, loading: Loading) -> None:
        self.bulk = node.adds_in_bulk
        self.waits = node.type == "Orchestrator.CreateAndWaitForQueueItem"
        self.queue = loading.compiler.template(node.queue)
        self.queue_is_fixed = all(path[0] == "bindings" for path in self.queue.reads)
        self.commit = loading.compiler.template(node.argument("CommitType") if self.bulk else None)
        body = self._body(node)
        source = f"=vars.{self.variables.id_of(SOURCE)}"
        self.reads_source = body == source or (not body and (self.bulk or is_named(node, "bulk_add")))
        self.items = loading.compiler.template(body or {})

    def _body(self, node: Node) -> Any:
        if (written := node.item_data) is not None:
            return written
        # Old files give the envelope one row for each field.
        return {row.name: row_value(row) for row in node.inputs if row.value and row.name != "CommitType"}

    def queue_name(self, names: Names) -> str | None:
        name = to_text(self.queue.evaluate(names)).strip()
        if not name and not self.queue_is_fixed:
            raise self._refusal("names its queue with an expression that has no value.")
        return name or None

    def begin(self, token: Token) -> None:
        names = names_at(token)
        if self.reads_source:
            items = self.variables.read(names["vars"], SOURCE)
            items = [] if items is None else items
        else:
            items = self.items.evaluate(names)
        if isinstance(items, str):
            items = typed(items, "json")
        single = isinstance(items, dict) and not self.bulk
        if not (single or isinstance(items, list)):
            needed = "a list of items" if self.bulk else "an object, or a list of them"
            raise self._refusal(f"was given {describe(items)} to add. It needs {needed}.")
        if self.waits and not single:
            raise self._refusal("waits for one item, and was given a list. Make the node multi-instance.")
        commit = to_text(self.commit.evaluate(names))
        if commit and plain_name(commit) not in _COMMIT_MODES:
            raise self._refusal(f"has the CommitType '{commit:.80}'. Write AllOrNothing or ProcessAllIndependently.")
        loops = names.get("iterator")
        token.top.ask(
            token,
            AddItems,
            queue=self.queue_name(names),
            items=[items] if single else items,
            single=single,
            wait=self.waits,
            looped=loops[-1]["item"] if loops and single else None,
            all_or_nothing=_COMMIT_MODES.get(plain_name(commit)),
        )

    def _refusal(self, reason: str) -> EvaluationError:
        return EvaluationError(f"'{self.node.label}' {reason}", code="InvalidItem")
