"""Loops whose rounds have data of their own. A multi-instance one may have an input, an output and an item of each."""

from typing import Any

from maestro_queues.diagram.model import MultiInstance, Node
from maestro_queues.diagram.python_parts import PythonParts
from maestro_queues.engine.element import Loading
from maestro_queues.engine.patches import TrackedDict
from maestro_queues.engine.python.values import live, shape_of, stored, with_shape
from maestro_queues.engine.specs.loops import EachLoop, WhileLoop
from maestro_queues.engine.specs.python.around import require
from maestro_queues.engine.specs.python.scripts import data_of
from maestro_queues.engine.task_data import Changes, changes_of
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import EvaluationError


def _left_by(ended: Token) -> Changes:
    """A round's variables are merged into its loop's, so it deletes none."""
    return {variable: change for variable, change in changes_of(ended).items() if len(change) > 1}


class MergingLoop(WhileLoop):
    def round_ended(self, token: Token, ended: Token) -> None:
        data_of(token).take(token, _left_by(ended))
        super().round_ended(token, ended)


class DataLoop(EachLoop):
    """With an output, that is all that its rounds leave behind. Without one, their variables are merged."""

    def load(self, node: Node, loading: Loading) -> None:
        super().load(node, loading)
        assert isinstance(node.loop, MultiInstance)
        parts = node.python or PythonParts()
        self.input, self.output = node.loop.collection or "", parts.loop_output
        self.input_item, self.output_item = parts.input_item, parts.output_item or ""
        diagram = loading.diagram
        inside = {each for each in diagram.nodes if each == node.id or node in diagram.ancestors(each)}
        sites = (site for site in diagram.analysis.sites if site.owner.id in inside or site.owner.scope in inside)
        # Gathering after every round costs the square of their number, so it is done only if a round looks.
        self.shows_progress = self.sequential and any(self.output in site.keys_read("vars") for site in sites)

    def _elements(self, token: Token) -> tuple[list[Any] | None, int]:
        seen = token.variables()
        source = seen.get(self.input)
        items, count = (list(source.values()), len(source)) if isinstance(source, dict) else super()._elements(token)
        shape = shape_of(seen, self.input)
        token.internal_data.update(shapes=shape[1] if isinstance(shape, list) else None, results={}, merged={})
        if self.output is not None:
            existing = seen.get(self.output, {} if isinstance(source, dict) else [])
            if not (isinstance(existing, dict) or existing == [] or self.output == self.input):
                message = f"'{self.node.label}' gathers its results in '{self.output}', which holds something already."
                raise EvaluationError(f"{message} Empty it first.", code="InvalidCollection")
            if self.output not in seen:
                token.assign(self.output, existing)
        return items, count

    def _start(self, token: Token, index: int) -> None:
        super()._start(token, index)
        if self.input_item is not None:
            items, shapes = token.internal_data["items"], token.internal_data["shapes"]
            item = with_shape(self.input_item, index if items is None else items[index], shapes and shapes[index])
            for variable, value in item.items():
                token.top.live[token.top.last_token].assign(variable, value)

    def round_ended(self, token: Token, ended: Token) -> None:
        state = token.internal_data
        if self.output is not None:
            if ended.refusal is None:
                require(ended, [self.output_item], "output item")
            if self.output_item in (seen := ended.variables()):
                result = with_shape("item", seen[self.output_item], shape_of(seen, self.output_item))
                TrackedDict.inside(state, "results").put(str(ended.internal_data["index"]), result)
        else:
            changes = _left_by(ended)
            if self.sequential:
                data_of(token).take(token, changes)
            else:
                # Rounds that run side by side all start from the same data.
                state["merged"].update(changes)
        super().round_ended(token, ended)
        if self.shows_progress:
            self._gather(token)

    def resume(self, token: Token, result: Any) -> bool:
        data_of(token).take(token, token.internal_data["merged"])
        self._gather(token)
        return super().resume(token, result)

    def _gather(self, token: Token) -> None:
        """In the order of the input, whichever round ended first."""
        if self.output is None:
            return
        seen, results = token.variables(), token.internal_data["results"]
        output = live(seen, self.output)
        is_keyed = isinstance(seen.get(self.input), dict)
        keys = list(live(seen, self.input)) if is_keyed else range(token.internal_data["count"])
        in_place = isinstance(output, dict) or self.output == self.input
        if not isinstance(output, dict):
            output = list(output) if in_place else []
        for index in sorted(map(int, results)):
            if in_place:
                output[keys[index]] = live(results[str(index)], "item")
            else:
                output.append(live(results[str(index)], "item"))
        self.variables.write_named(token, stored(self.output, output))
