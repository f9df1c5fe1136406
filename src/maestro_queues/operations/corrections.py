"""Take a payload, a comment or a step's result from someone who may have been shown it masked."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from sqlalchemy import select

from maestro_queues.errors import Invalid
from maestro_queues.intake.json_text import typed_value
from maestro_queues.jsondata import dumps
from maestro_queues.operations.mask import HIDDEN, NO_MASK, Mask
from maestro_queues.queues.history import LATE_RESULT
from maestro_queues.queues.read_only import events
from maestro_queues.store.transaction import Transaction

_Neighbours = tuple[str | None, str | None]


MISSING: Any = object()
_KINDS = {bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class TypedText:
    """A form's value for a field. Unless it is quoted, it takes the type of the value that it replaces."""

    text: str
    may_add: bool = False

    def in_place_of(self, stored: Any, path: str, declared: Mapping[str, object]) -> Any:
        if stored is MISSING and not self.may_add and path not in declared:
            raise Invalid(f"The payload has no field '{path:.200}'. Check its spelling, or choose to add it.")
        if self.text.startswith('"') or self.text == "null":
            return typed_value(self.text, f"The value of {path:.80}")
        is_text = isinstance(stored, str) or (stored in (MISSING, None) and declared.get(path) == "string")
        if is_text:
            return self.text
        value = typed_value(self.text, f"The value of {path:.80}")
        kind = _KINDS.get(type(stored))
        # Where there is a schema, that decides.
        if kind and kind != _KINDS.get(type(value)) and path not in declared:
            raise Invalid(f"The field '{path:.200}' holds {kind}, so its new value must be {kind} too.")
        return value


def with_changes(payload: dict[str, Any], changes: Mapping[str, Any], declared: Mapping[str, object]) -> dict[str, Any]:
    """Set fields by dotted path, such as `customer.city` or `lines.0.amount`. `declared` has the schema's kinds."""
    for path, value in changes.items():
        if isinstance(value, TypedText):
            # A path that leads nowhere is refused as such, and not as a field that could be added.
            _set(payload, path, None, path)
            value = value.in_place_of(value_at(payload, path), path, declared)
        payload = _set(payload, path, value, path)
    return payload


def value_at(container: Any, path: str) -> Any:
    """MISSING if there is none."""
    if isinstance(container, list):
        container = {str(place): each for place, each in enumerate(container)}
    if not isinstance(container, dict):
        return MISSING
    head, dot, tail = path.partition(".")
    return container.get(path, MISSING) if path in container or not dot else value_at(container.get(head), tail)


def unmasked(edited: Any, stored: Any, mask: Mask, path: str = "") -> Any:
    """The edit, with the stored value wherever the editor left a masked one as it was shown."""
    if HIDDEN not in dumps(edited):
        return edited
    if edited == mask.value(stored):
        return stored
    if isinstance(edited, dict) and isinstance(stored, dict):
        keys = {mask.key(key): key for key in stored}
        if len(keys) == len(stored):
            return dict(_field(keys.get(key) or key, value, stored, mask, path) for key, value in edited.items())
    if isinstance(edited, list) and isinstance(stored, list):
        return _elements(edited, stored, mask, path)
    raise _ambiguous(path)


def unmasked_result(tx: Transaction, item_id: int, result: Any, mask: Mask) -> Any:
    """A late result that was copied from the history gets its values back. Later steps must not be given the mask."""
    if mask is NO_MASK or HIDDEN not in str(result):
        return result
    late = select(events.c.data).where(events.c.item_id == item_id, events.c.kind == LATE_RESULT).distinct()
    copied = [each for each in tx.execute(late).scalars() if mask.value(each) == result]
    if len(copied) != 1:
        raise Invalid(
            f"It is not clear which hidden value {HIDDEN} stands for in the result. "
            "Give a late result exactly as the history shows it, or write the whole value."
        )
    return copied[0]


def unmasked_text(edited: str, stored: str, mask: Mask) -> str:
    """The edit, with each masked value put back. The words on either side tell which one it is."""
    pieces = mask.split(stored)
    if edited == mask.text(stored):
        return stored
    if HIDDEN not in edited or len(pieces) == 1:
        return edited
    values: dict[_Neighbours, set[str]] = defaultdict(set)
    for before, value, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        for neighbours in _neighbours(before, after):
            values[neighbours].add(value)
    shown = edited.split(HIDDEN)
    restored = shown[:1]
    for before, after in pairwise(shown):
        candidates = next(values[each] for each in _neighbours(before, after) if each in values)
        restored += [*candidates, after] if len(candidates) == 1 else [HIDDEN, after]
    # A short value is recognised only as a word of its own, so one with letters joined to it would come into view.
    if HIDDEN in restored or mask.text("".join(restored)) != mask.text(edited):
        raise Invalid(
            f"It is not clear which hidden value {HIDDEN} stands for. Leave the words around it as they were."
        )
    return "".join(restored)


def _neighbours(before: str, after: str) -> list[_Neighbours]:
    """From the most telling to the least. None is any word."""
    last, first = "".join(before.split()[-1:]), "".join(after.split()[:1])
    return [(last, first), (last, None), (None, first), (None, None)]


def _field(key: str, value: Any, stored: dict[str, Any], mask: Mask, path: str) -> tuple[str, Any]:
    if key in stored and value == mask.field(key, stored[key]):
        return key, stored[key]
    return key, unmasked(value, None if mask.hides(key) else stored.get(key), mask, f"{path}.{key}")


def _elements(edited: list[Any], stored: list[Any], mask: Mask, path: str) -> list[Any]:
    """A hidden account must not end up on another line, so only one element may be edited where it stands."""
    shown = [mask.value(element) for element in stored]
    as_they_were = (a in pair for a, pair in zip(edited, zip(shown, stored, strict=True), strict=False))
    if len(edited) == len(stored) and sum(as_they_were) >= len(stored) - 1:
        return [unmasked(a, b, mask, f"{path}.{n}") for n, (a, b) in enumerate(zip(edited, stored, strict=True))]
    return [
        stored[shown.index(element)] if shown.count(element) == 1 else unmasked(element, None, mask, f"{path}.{n}")
        for n, element in enumerate(edited)
    ]


def _ambiguous(path: str) -> Invalid:
    return Invalid(
        f"It is not clear which hidden value {HIDDEN} stands for in '{path.lstrip('.') or 'the payload'}'. "
        "Leave the field as it was shown, set single fields, or write its whole value."
    )


def _set(container: Any, rest: str, value: Any, path: str) -> Any:
    head, dot, tail = rest.partition(".")
    if isinstance(container, dict):
        if rest not in container and head not in container and head.casefold() in map(str.casefold, container):
            raise Invalid(f"The payload spells '{head:.200}' in another letter case.")
        if rest in container or not dot:
            return container | {rest: value}
        return container | {head: _set(container.get(head, {}), tail, value, path)}
    if isinstance(container, list) and head in map(str, range(len(container))):
        changed = list(container)
        changed[int(head)] = _set(container[int(head)], tail, value, path) if dot else value
        return changed
    raise Invalid(f"The payload has no place for '{path:.200}'.")
