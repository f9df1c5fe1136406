"""What a handler's result says about its item."""

from typing import Any

from maestro_queues.diagram.analysis import Analysis
from maestro_queues.diagram.behaviour import is_named
from maestro_queues.diagram.model import Node
from maestro_queues.diagram.vocabulary import OUTCOME, VERDICT
from maestro_queues.engine.mapping import OutputRow, Outputs
from maestro_queues.engine.refusals import REFUSING
from maestro_queues.engine.variables import Variables

_WHOLE_RESULT = frozenset({("result",), ("response",), ("this", "result")})
_IF_FALSE_IS_AN_ANSWER = 'If that is only an answer, test it in a condition, or return it as {"answer": False}.'


class Results:
    """Reads the results of one step that a Python handler may run."""

    def __init__(self, node: Node, rows: Outputs, variables: Variables) -> None:
        self._label = node.label
        self._keys = (OUTCOME, *variables.outcome_ids - {OUTCOME}) if node.is_bare else (OUTCOME,)
        self._gives_items = is_named(node, "fetch_source")
        # A bare task's False is refused as an invalid result.
        self._false_refuses = not node.is_bare and not any(
            _keeps_an_answer(row, variables.analysis) for row in rows.rows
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
            reason = f"The handler of '{self._label}' returned False."
            return {OUTCOME: "failure", "failureReason": reason, "failureDetail": _IF_FALSE_IS_AN_ANSWER}
        else:
            return None
        for outcome in REFUSING:
            for report in reports:
                for key in self._keys:
                    if report.get(key) == outcome:
                        return report
        return None


def _keeps_an_answer(row: OutputRow, analysis: Analysis) -> bool:
    """Whether the row stores the result as a yes or no that the diagram uses. To store or log any result is no use."""
    used = analysis.variables_read if row.type == "boolean" else analysis.variables_tested
    return row.variable in used and not _WHOLE_RESULT.isdisjoint(row.value.reads)
