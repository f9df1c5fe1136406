"""What a handler's result says about its item."""

from typing import Any

from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.model import Node
from maestro_queues.diagram.vocabulary import MARK_INPUTS, OUTCOME
from maestro_queues.engine.mapping import Outputs
from maestro_queues.engine.refusals import REFUSING
from maestro_queues.engine.variables import Variables

VERDICT = (OUTCOME, *MARK_INPUTS)
"""The keys of what `success()`, `failure()` and `defer()` return."""

_WHOLE_RESULT = frozenset({("result",), ("response",), ("this", "result")})


class Results:
    """Reads the results of one step that a Python handler may run."""

    def __init__(self, node: Node, rows: Outputs, variables: Variables) -> None:
        self._label = node.label
        self._keys = (OUTCOME, *variables.outcome_ids - {OUTCOME}) if node.is_bare else (OUTCOME,)
        self._gives_items = is_named(node, "fetch_source")
        # A bare task's False is refused as an invalid result. A yes-or-no answer that the diagram uses is only data.
        self._false_refuses = not node.is_bare and not any(
            not _WHOLE_RESULT.isdisjoint(row.value.reads)
            and (row.type == "boolean" or row.variable in variables.analysis.variables_read)
            for row in rows.rows
        )

    def refusal(self, result: Any) -> dict[str, Any] | None:
        """The worst `failure()` or `defer()` that was returned or yielded, or what stands for one."""
        if isinstance(result, dict):
            reports = [result]
        elif isinstance(result, list):
            reports = [each for each in result if isinstance(each, dict) and OUTCOME in each]
            if self._gives_items:
                # A source's row may have a column of that name.
                reports = [each for each in reports if each.keys() <= set(VERDICT)]
        elif result is False and self._false_refuses:
            return {OUTCOME: "failure", "failureReason": f"The handler of '{self._label}' returned False."}
        else:
            return None
        for outcome in REFUSING:
            for report in reports:
                for key in self._keys:
                    if report.get(key) == outcome:
                        return report
        return None
