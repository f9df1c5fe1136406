"""maestro.toml, and the schema files that it names, can be read."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.errors import MaestroError
from maestro_queues.lint.adds import target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Report, rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Report]:
    if (use := case.use) is None:
        return
    queues = use.project.settings.queues
    touched = {use.name} if use.role == "performer" else set()
    for name in sorted(
        (touched | {target_queue(case, node) for node in case.diagram.having(Behaviour.ADD)}) & queues.keys(), key=str
    ):
        try:
            use.project.schema(queues[name or ""].payload_schema)
        except MaestroError as error:
            yield Report(case.diagram.process_id, case.diagram.line, f"The schema of the queue '{name}': {error}")
