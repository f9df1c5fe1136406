"""What a header means: a control field, or a key of the payload."""

from itertools import pairwise
from typing import Literal

from maestro_queues.project.field_names import fold

Control = Literal["reference", "priority", "deadline", "postpone"]

_CONTROLS: dict[str, Control] = {
    "reference": "reference",
    "priority": "priority",
    "deadline": "deadline",
    "postpone": "postpone",
    "postponeuntil": "postpone",
    "deferdate": "postpone",
}


def payload_key(header: str) -> str:
    """Valor and VALOR are one field. Capitals inside a word, as in customerId, are a program's name and stay."""
    return header if any(a.islower() and b.isupper() for a, b in pairwise(header)) else header.lower()


def control_named(name: str) -> Control | None:
    # Orchestrator writes DueDate. In any other spelling it is an invoice's own field, and belongs in the payload.
    return "deadline" if name.strip().casefold() == "duedate" else _CONTROLS.get(fold(name))


def column_letter(index: int) -> str:
    """A spreadsheet's name for the column at a position counted from 0."""
    higher, last = divmod(index, 26)
    return (column_letter(higher - 1) if higher else "") + chr(ord("A") + last)
