"""An item that is written out in an add has every field that its queue requires."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.adds import literal_items, target_queue
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.lint.schemas import required_fields

_PAYLOADS = ("specificcontent", "specificdata")


@rule("error")
def check(case: Case) -> Iterator[Violation]:
    if (use := case.use) is None:
        return
    for node in case.diagram.having(Behaviour.ADD):
        name = target_queue(case, node) or ""
        if (queue := use.project.find_queue(name)) is None:
            continue
        for item in literal_items(node):
            envelope = {_folded(key): value for key, value in item.items()}
            payload = next((envelope[key] for key in _PAYLOADS if key in envelope), item)
            for field in required_fields(use.schema_of(name) or {}) if isinstance(payload, dict) else ():
                if field not in payload and not (payload is item and _folded(field) in envelope):
                    yield at(
                        node,
                        f"'{node.label}' omits '{field}', which {queue.payload_schema} requires. Add it to the item.",
                    )
            column = {**queue.columns, **use.settings.columns}.get("reference", "reference")
            if queue.unique_reference != "off" and not (envelope.get("reference") or envelope.get(_folded(column))):
                yield at(
                    node, f"'{node.label}' gives no Reference, which the queue '{name}' requires. Add it to the item."
                )


def _folded(key: str) -> str:
    return "".join(filter(str.isalnum, key.casefold()))
