"""Orchestrator's request bodies. Keys match whatever their letter case, as they do there."""

from datetime import datetime, tzinfo
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_pascal

from maestro_queues.errors import Invalid
from maestro_queues.operations.fields import Text
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.times import parse_instant

LEAST_DATE, GREATEST_DATE = "0001-01-01", "9999-12-31"

Content = Annotated[
    dict[str, Any],
    BeforeValidator(
        # Clients may annotate a field with its type, as in "Name@odata.type": "#String".
        lambda given: (
            {k: v for k, v in given.items() if not k.endswith("@odata.type")} if isinstance(given, dict) else given
        )
    ),
]
Moment = Annotated[str, Field(max_length=100)]
"""A time, still to be read."""


class Wire(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True, alias_generator=to_pascal)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        spelling = _spelling(cls)
        return {spelling.get(folded_key(key), key): value for key, value in given.items() if value is not None}


class ItemData(Wire):
    name: Text | None = None
    reference: Text | None = None
    priority: Annotated[Literal["high", "normal", "low"], BeforeValidator(lambda name: str(name).lower())] | None = None
    specific_content: Content | None = None
    defer_date: Moment | None = None
    due_date: Moment | None = None
    progress: str | None = None
    risk_sla_date: Moment | None = None
    # Accepted, and not stored.
    source: Any = None
    parent_operation_id: Any = None

    @property
    def queue_name(self) -> str:
        if not self.name:
            raise Invalid("Name is required: it is the queue's name.")
        return self.name

    def as_item(self, zone: tzinfo) -> NewItem:
        stray = [key for key in self.model_extra or () if "@odata." not in key]
        if stray and self.specific_content is None:
            raise Invalid(f"'{stray[0]:.100}' is not a field of an item. Data goes inside SpecificContent.")
        return NewItem(
            reference=self.reference,
            priority=Priority(self.priority or "normal"),
            deadline=instant(self.due_date, zone, end_of_day=True),
            postpone_until=instant(self.defer_date, zone),
            risk_sla_date=instant(self.risk_sla_date, zone, end_of_day=True),
            specific_data=self.specific_content or {},
        )


def item_from_row(row: object, zone: tzinfo) -> NewItem:
    """One row of a bulk add, where a mistake fails only that row."""
    try:
        return ItemData.model_validate(row).as_item(zone)
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"{'.'.join(map(str, first['loc'])) or 'The item'}: {first['msg']}.") from error


def instant(text: str | None, zone: tzinfo, *, end_of_day: bool = False) -> datetime | None:
    # .NET sends its least date for one that was never set, and its greatest for a deadline that never comes.
    unset = (LEAST_DATE, GREATEST_DATE) if end_of_day else (LEAST_DATE,)
    return None if not text or text.startswith(unset) else parse_instant(text, zone, end_of_day=end_of_day)


def folded_key(key: str) -> str:
    return key.lower().replace("_", "")


@cache
def _spelling(model: type[BaseModel]) -> dict[str, str]:
    return {folded_key(name): to_pascal(name) for name in model.model_fields}
