"""What every reader is told, and what it gives back."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import ValidationError

from maestro_queues.errors import Invalid
from maestro_queues.intake.contract import Field, element_fields, schema_fields
from maestro_queues.intake.secrets import looks_secret
from maestro_queues.project.field_names import is_sensitive, sensitive_names
from maestro_queues.project.folder import Project, describe_problem
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.queues.item import NewItem
from maestro_queues.queues.queue import Queue

LINES = "lines"
"""The field of a payload that holds a group's rows."""


class Entry(NamedTuple):
    row: int
    item: NewItem | str
    """The row's item, or the reason why it has none."""
    file: str | None = None
    more: tuple[int, ...] = ()
    """The other rows of its group."""
    may_differ: bool = False
    """Whether it is skipped as a duplicate even if it differs from the item that has its reference."""

    @property
    def rows(self) -> tuple[int, ...]:
        return self.row, *self.more


@dataclass(frozen=True, kw_only=True)
class ImportContext:
    settings: IntakeSettings
    zone: tzinfo
    schema: dict[str, Any] | None = None
    sensitive: tuple[str, ...] = ()
    unique: bool = False
    """Whether the queue's references are unique."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @staticmethod
    def for_queue(
        queue: Queue | None, settings: IntakeSettings, zone: tzinfo, now: datetime | None = None
    ) -> "ImportContext":
        now = now or datetime.now(UTC)
        if queue is None:
            return ImportContext(settings=settings, zone=zone, now=now)
        return ImportContext(
            settings=settings,
            zone=zone,
            now=now,
            schema=queue.schema,
            sensitive=queue.sensitive,
            unique=queue.policy.unique_reference != "off",
        )

    @property
    def today(self) -> date:
        return self.now.astimezone(self.zone).date()

    @cached_property
    def fields(self) -> list[Field]:
        """Those that a row may have."""
        outer = schema_fields(self.schema)
        if not self.settings.group_by:
            return outer
        inner = {each.name: each for each in self.line_fields}
        return [*inner.values(), *(each for each in outer if each.name not in (LINES, *inner))]

    @cached_property
    def line_fields(self) -> list[Field]:
        return element_fields(self.schema, LINES)

    @cached_property
    def shared_fields(self) -> frozenset[str]:
        """Those that the schema puts beside a group's lines. Without `lines`, it says nothing of the kind."""
        names = frozenset(each.name for each in schema_fields(self.schema))
        return names if LINES in names else frozenset()

    def hides(self, name: str) -> bool:
        """Whether messages must leave this field's values out."""
        return is_sensitive(name, sensitive_names(self.sensitive)) or looks_secret(name)


def intake_settings(project: Project, queue: str, dispatcher: str | None = None, **options: Any) -> IntakeSettings:
    """The queue's settings, under the dispatcher's, under the options that are not None."""
    sections: list[IntakeSettings] = [section] if (section := project.find_queue(queue)) else []
    if dispatcher is not None:
        sections.append(project.dispatcher(dispatcher))
    merged: dict[str, Any] = {"columns": {}}
    for layer in (
        *({key: getattr(each, key) for key in IntakeSettings.model_fields} for each in sections),
        options,
    ):
        columns = merged["columns"] | (layer.get("columns") or {})
        merged |= {key: value for key, value in layer.items() if value is not None} | {"columns": columns}
    try:
        return IntakeSettings.model_validate(merged)
    except ValidationError as error:
        raise Invalid(describe_problem(error)) from error
