"""maestro.toml, and the schema files that it names, can be read."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.errors import MaestroError
from maestro_queues.lint.adds import target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Violation]:
    if (use := case.use) is None:
        return
    touched = {target_queue(case, node) or "" for node in case.diagram.having(Behaviour.ADD)}
    for name in sorted(touched | ({use.name} if use.role == "performer" else set())):
        try:
            if queue := use.project.find_queue(name):
                use.project.schema(queue.payload_schema)
        except MaestroError as error:
            yield Violation(case.diagram.process_id, case.diagram.line, f"The schema of the queue '{name}': {error}")
