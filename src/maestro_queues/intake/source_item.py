"""A source item in any of its three forms: ours, Maestro's envelope, or a flat row."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, tzinfo
from functools import lru_cache
from typing import Any

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.intake.cells import as_priority, as_reference
from maestro_queues.intake.combining import Candidate
from maestro_queues.intake.controls import Controls, find_controls
from maestro_queues.intake.json_text import parse_json
from maestro_queues.intake.names import Control
from maestro_queues.intake.problems import BadValue, quoted
from maestro_queues.intake.reading import Entry, ImportContext
from maestro_queues.intake.text import tidy
from maestro_queues.intake.text_values import TextValues
from maestro_queues.jsondata import plain
from maestro_queues.project.field_names import fold
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.sentences import Sentence
from maestro_queues.times import iso, parse_instant

ORIGIN = "source_row"
"""The key under which an item read from a file remembers its row, through the diagram to the report."""

PAYLOADS = ("specificdata", "specificcontent")
# The rest of Orchestrator's envelope, which has no counterpart on a new item.
_UNUSED = ("name", "queuename", "progress", "risksladate", "source", "parentoperationid", fold(ORIGIN))
_KEYS = ("reference", "priority", "deadline", "postpone_until", "specific_data")


class ItemMaker:
    """Makes the items of one queue from objects. Objects with the same keys share the work of matching them."""

    def __init__(self, context: ImportContext, *, from_program: bool) -> None:
        self._declared = {field.name for field in context.fields}
        self._zone, self._settings = context.zone, context.settings
        self._payloads = TextValues.of_payload(context, from_program=from_program)
        self._moments = TextValues({"deadline": "moment", "postpone": "moment"}, context, from_program=from_program)
        self._today = context.today
        self._ignored = frozenset(map(fold, context.settings.ignore_columns or ()))
        self._shape = lru_cache(maxsize=256)(self._find_shape)

    def survey(self, rows: Iterable[tuple[int, object]]) -> None:
        """Settle each field's day order and decimal mark from all the objects."""
        for row, fields in rows:
            if isinstance(fields, dict) and all(type(key) is str for key in fields):
                with suppress(Invalid):
                    payload_key, controls, _ = self._shape(tuple(fields))
                    self._moments.observe(row, {control: fields[key] for control, key in controls.names.items()})
                    self._payloads.observe(row, _payload(payload_key, fields[payload_key]) if payload_key else fields)
        self._moments.settle()
        self._payloads.settle()

    def candidate(self, value: object, row: int, file: str | None = None, more: tuple[int, ...] = ()) -> Candidate:
        try:
            item = self.make(value)
        except Invalid as error:
            return Candidate(Entry(row, str(error), file, more), *self.reference_and_group(value))
        group = self.reference_and_group(value)[1] if self._settings.group_by else None
        return Candidate(Entry(row, item, file, more), item.reference and item.reference.strip(), group)

    def reference_and_group(self, fields: object) -> tuple[str | None, str | None]:
        """Of an object that may be unreadable otherwise."""
        reference = group = None
        if isinstance(fields, dict) and all(type(key) is str for key in fields):
            with suppress(Invalid):
                payload_key, controls, _ = self._shape(tuple(fields))
                if self._settings.group_by:
                    inner = _payload(payload_key, fields[payload_key]) if payload_key else {}
                    named = {fold(key): value for key, value in (fields | inner).items()}
                    group = self._control("reference", "group", named.get(fold(self._settings.group_by)))
                reference = self._reference(controls, fields)
        return reference, group

    def _reference(self, controls: Controls, fields: dict[str, Any]) -> str | None:
        def text_of(key: str) -> str:
            return self._control("reference", key, fields[key]) or ""

        if controls.template:
            return controls.build_reference(text_of)
        return text_of(controls.names["reference"]) or None if "reference" in controls.names else None

    def make(self, value: object) -> NewItem:
        fields = plain(value, "the item", wrapping=1)
        if not isinstance(fields, dict):
            raise Invalid(Sentence("an item must be an object with named fields, not {value}.", value=quoted(value)))
        payload_key, controls, unknown = self._shape(tuple(fields))
        if stray := [key for key in unknown if fields[key] is not None]:
            raise Invalid(
                f"the key {quoted(stray[0])} is neither a control field nor inside {payload_key}."
                + did_you_mean(stray[0], _KEYS)
            )
        if payload_key is None:
            moved = set(controls.names.values()) - self._declared
            payload = {key: inner for key, inner in fields.items() if key not in moved}
        else:
            payload = _payload(payload_key, fields[payload_key])
        if self._ignored:
            payload = {key: inner for key, inner in payload.items() if fold(key) not in self._ignored}
        self._payloads.convert(payload)
        given = {control: self._control(control, key, fields[key]) for control, key in controls.names.items()}
        if controls.template:
            given["reference"] = self._reference(controls, fields)
        return new_item(given, payload, self._zone)

    def _find_shape(self, keys: tuple[str, ...]) -> tuple[str | None, Controls, list[str]]:
        payload_key = next((key for key in keys if fold(key) in PAYLOADS), None)
        if payload_key is None:
            return None, find_controls(keys, self._settings.columns, self._today, sparse=True), []
        controls = find_controls(keys, {}, self._today)
        known = {payload_key, *controls.names.values()}
        return payload_key, controls, [key for key in keys if key not in known and fold(key) not in _UNUSED]

    def _control(self, control: Control, key: str, value: Any) -> Any:
        if isinstance(value, str):
            value = tidy(value)
        if value is None or value == "":
            return None
        try:
            if isinstance(value, (bool, list, dict)):
                raise BadValue("must be text or a number")
            if control == "reference":
                return as_reference(value)
            return as_priority(value) if control == "priority" else self._moments.read(control, str(value))
        except BadValue as error:
            raise error.about(key, value) from error


def _payload(key: str, value: Any) -> dict[str, Any]:
    try:
        # Orchestrator's own records hold SpecificData as JSON text.
        payload = parse_json(value) if isinstance(value, str) else {} if value is None else value
    except BadValue as error:
        raise error.about(key, value, hidden=True) from error
    if not isinstance(payload, dict):
        raise Invalid(f"{key} must be an object with named fields.")
    return payload


def new_item(given: Mapping[Control, Any], payload: dict[str, Any], zone: tzinfo) -> NewItem:
    return NewItem(
        reference=given.get("reference"),
        priority=given.get("priority") or Priority.NORMAL,
        deadline=_instant("deadline", given.get("deadline"), zone),
        postpone_until=_instant("postpone", given.get("postpone"), zone),
        specific_data=payload,
    )


def _instant(control: Control, moment: date | None, zone: tzinfo) -> datetime | None:
    try:
        return None if moment is None else parse_instant(moment, zone, end_of_day=control == "deadline")
    except Invalid as error:
        raise BadValue("is out of range: the year must be between 2 and 9998").about(control, moment) from error


def as_source_item(item: NewItem) -> dict[str, Any]:
    return {
        "reference": item.reference,
        "priority": item.priority.value,
        "deadline": iso(item.deadline),
        "postpone_until": iso(item.postpone_until),
        "specific_data": item.specific_data,
    }


def with_origin(source_item: dict[str, Any], row: int, file: str | None, more: Sequence[int] = ()) -> dict[str, Any]:
    if more:
        return source_item | {ORIGIN: {"row": row, "file": file, "more": list(more)}}
    return source_item | {ORIGIN: {"row": row, "file": file} if file else row}


def rows_of(value: object) -> tuple[int, ...]:
    """The other rows of a source item's group."""
    origin = value.get(ORIGIN) if isinstance(value, dict) and "specific_data" in value else None
    more = origin.get("more") if isinstance(origin, dict) else None
    return tuple(row for row in more if type(row) is int and 0 < row < 2**31) if isinstance(more, list) else ()


def origin_of(value: object, position: int) -> tuple[int, str | None]:
    """The row and file that a source item came from, or else its position in the list."""
    origin = value.get(ORIGIN) if isinstance(value, dict) and "specific_data" in value else None
    row, file = (origin.get("row"), origin.get("file")) if isinstance(origin, dict) else (origin, None)
    return row if type(row) is int and 0 < row < 2**31 else position, file if isinstance(file, str) else None
