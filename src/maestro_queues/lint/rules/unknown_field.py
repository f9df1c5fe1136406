"""The fields of the item that a performer reads are in its queue's schema."""

from collections.abc import Iterator

from maestro_queues.errors import did_you_mean
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule
from maestro_queues.lint.schemas import first_unknown


@rule("error", "performer")
def check(case: Case) -> Iterator[Violation]:
    if (use := case.use) is None or (schema := case.item_schema) is None:
        return
    queue = use.project.queue(use.name)
    for site in case.sites:
        for path in sorted(site.usage.reads, key=str):
            fields = case.field_of(path)
            if unknown := first_unknown(schema, fields):
                position, known = unknown
                cure = did_you_mean(str(fields[position]), known) or " Add it to the schema, or stop reading it."
                if fields[0] == "SpecificContent" and queue.queue_item != "record":
                    cure = f' queueItem is the payload. For the record, set queue_item = "record" in {use.section}.'
                name = ".".join(map(str, fields[: position + 1]))
                message = f"'{site.label}' reads the field '{name}', which {queue.payload_schema} does not have.{cure}"
                yield Violation(site.owner.id, site.line, message)
