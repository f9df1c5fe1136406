"""Our wording, kept apart from the values that it quotes.

Events and refusals are worded with a `Sentence`, so that a value can be masked, or a time made local, without
reading prose. Text that is not a `Sentence` is taken to be a user's from end to end.
"""

from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from enum import Enum
from typing import Any, Self

from maestro_queues.jsondata import dumps, storable_text
from maestro_queues.times import iso


class Sentence(str):
    """`Sentence("Retried as item {id}.", id=7)` is that text, and remembers its parts.

    Integers, enums, times and other sentences are ours. Any other field is quoted: it may hold a sensitive value.
    """

    template: str
    fields: dict[str, Any]

    def __new__(cls, template: str, /, **fields: Any) -> Self:
        fields = fields and {name: _field(value) for name, value in fields.items()}
        sentence = super().__new__(cls, _fill(template, fields, iso))
        sentence.template, sentence.fields = template, fields
        return sentence

    def __str__(self) -> str:
        # So that `str(error)` keeps the parts of a refusal.
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.template,), self.fields


def public(name: object) -> Sentence:
    """Text that is never masked, since it comes from settings, a diagram or our own code, and not from data.

    A sentence is left as it is, so its quoted fields stay quoted.
    """
    text = str(name)
    return text if isinstance(text, Sentence) else Sentence(storable_text(text))


def joined(separator: str, parts: Iterable[str]) -> Sentence:
    fields = {f"part{place}": part for place, part in enumerate(parts)}
    return Sentence(separator.join(f"{{{name}}}" for name in fields), **fields)


def quotes_anything(text: str) -> bool:
    """Whether any of it is not our own wording."""
    if not isinstance(text, Sentence):
        return bool(text)
    return any(isinstance(each, str) and quotes_anything(each) for each in text.fields.values())


def change_quoted(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to whatever is not our own wording."""
    if not isinstance(text, Sentence):
        return text and change(text)
    if not text.fields:
        return text
    fields = {
        name: change_quoted(each, change) if isinstance(each, str) else each for name, each in text.fields.items()
    }
    return Sentence(text.template, **fields)


def in_zone(text: str, zone: tzinfo) -> str:
    """For people: a sentence's times in their zone, and to the second."""
    if not isinstance(text, Sentence):
        return text
    fields = {name: in_zone(each, zone) if isinstance(each, str) else each for name, each in text.fields.items()}
    return _fill(text.template, fields, lambda moment: f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}")


def to_stored(value: Any) -> Any:
    """A sentence, or one of its fields, as JSON."""
    if isinstance(value, Sentence):
        return {"template": value.template, "fields": {name: to_stored(each) for name, each in value.fields.items()}}
    return {"time": iso(value)} if isinstance(value, datetime) else value


def from_stored(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "time" in stored:
        return datetime.fromisoformat(stored["time"])
    return Sentence(stored["template"], **{name: from_stored(each) for name, each in stored["fields"].items()})


def _field(value: Any) -> Any:
    if isinstance(value, Enum):
        return public(value.value)
    if isinstance(value, Sentence | datetime | int):
        return value
    return storable_text(dumps(value) if isinstance(value, dict | list) else str(value))


def _fill(template: str, fields: dict[str, Any], spell: Callable[[datetime], str | None]) -> str:
    if not fields:
        return template
    spelt = {name: spell(value) if isinstance(value, datetime) else value for name, value in fields.items()}
    # An optional last field, such as a reason, leaves no space behind.
    return template.format_map(spelt).rstrip(" ")
