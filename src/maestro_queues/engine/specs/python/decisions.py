"""A business rule task of a Python diagram, whose table SpiffWorkflow's own DMN engine runs."""

from maestro_queues.diagram.dmn.model import Fired
from maestro_queues.diagram.model import Node
from maestro_queues.engine.element import Loading
from maestro_queues.engine.specs.activity import Activity
from maestro_queues.engine.tokens import Token
from maestro_queues.expressions.errors import excerpt


class SpiffDecisionTask(Activity):
    has_effect = True

    def load(self, node: Node, loading: Loading) -> None:
        table = loading.diagram.decisions[node.id].spiff
        assert table is not None
        self.table, self.runner = table, loading.compiler.python
        loading.compiler.runs_scripts = True

    def begin(self, token: Token) -> bool:
        changes, rules = self.runner.decide(self.bpmn_id, self.table, token.variables())
        fired = tuple((rule.row_number, excerpt(rule.description or "", 120)) for rule in rules)
        token.top.decided.append((self.bpmn_id, Fired(self.table.name, fired)))
        # Not through its rows: where no rule matches, Spiff leaves the variables as they were.
        self.variables.write_named(token, changes)
        return True
