"""Each add names its queue, or its dispatcher does."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.adds import target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule


@rule("error", "performer", "dispatcher")
def check(case: Case) -> Iterator[Violation]:
    for node in case.diagram.having(Behaviour.ADD):
        if target_queue(case, node) != "":
            continue
        cure = "Give it a context input called name" + (", with a binding that has a value" if node.queue else "")
        if case.role == "dispatcher":
            cure += f', or set queue = "..." in {case.use.section if case.use else "its dispatcher"} of maestro.toml'
        # A bare add cannot name a queue, so without its project nothing is known to be wrong.
        unsure = node.is_bare and case.use is None and case.role == "dispatcher"
        yield at(node, f"'{node.label}' names no queue. {cure}.", severity="warning" if unsure else None)
