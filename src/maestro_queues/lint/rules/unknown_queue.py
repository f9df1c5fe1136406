"""Each queue that a diagram names is in maestro.toml."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.errors import did_you_mean
from maestro_queues.lint.adds import target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    if (use := case.use) is None:
        return
    queues = use.project.settings.queues
    for node in case.diagram.having(Behaviour.ADD):
        if (name := target_queue(case, node)) and use.project.find_queue(name) is None:
            cure = did_you_mean(name, queues) or f" Add [queues.{name}] to it."
            yield at(node, f"'{node.label}' adds to the queue '{name}', which maestro.toml does not have.{cure}")
