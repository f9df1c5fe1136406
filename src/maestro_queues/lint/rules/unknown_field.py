"""The fields of the item that a performer reads are in its queue's schema."""

from collections.abc import Iterator

from maestro_queues.errors import did_you_mean
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Report, rule
from maestro_queues.lint.schemas import first_unknown
from maestro_queues.lint.vocabulary import item_ids


@rule("error", "performer")
def check(case: Case) -> Iterator[Report]:
    if (use := case.use) is None or (schema := use.schema_of(use.name)) is None:
        return
    queue = use.project.queue(use.name)
    inside = ("SpecificContent",) if queue.queue_item == "record" else ()
    payloads = [("vars", each, *inside) for each in item_ids(case.diagram)] + [
        ("metadata", "QueueItem", "SpecificContent")
    ]
    for site in case.sites:
        for path in sorted(site.reads, key=str):
            fields = next((path[len(start) :] for start in payloads if path[: len(start)] == start), ())
            if unknown := first_unknown(schema, fields):
                position, known = unknown
                cure = did_you_mean(str(fields[position]), known) or " Add it to the schema, or stop reading it."
                if fields[0] == "SpecificContent" and not inside:
                    cure = f' queueItem is the payload. For the record, set queue_item = "record" in {use.section}.'
                name = ".".join(map(str, fields[: position + 1]))
                message = f"'{site.label}' reads the field '{name}', which {queue.payload_schema} does not have.{cure}"
                yield Report(site.owner.id, site.line, message)
