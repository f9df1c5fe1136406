"""One file of the registry as a record. template.schema.json describes each field, and the tests apply it."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

SLOT = re.compile(r"\{([A-Za-z]+)\}")


@dataclass(frozen=True, kw_only=True)
class Field:
    name: str
    place: Literal["context", "input", "body"]
    type: str
    description: str
    required: bool = False
    aliases: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Output:
    name: str
    type: str
    source: str


@dataclass(frozen=True, kw_only=True)
class Template:
    type: str
    label: str
    description: str
    notes: str
    keywords: tuple[str, ...]
    elements: tuple[str, ...]
    tag: str
    binding: Literal["queue", "process", "none"]
    xml: str
    defaults: dict[str, str]
    fields: tuple[Field, ...]
    output: Output | None

    @property
    def slots(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(SLOT.findall(self.xml)))

    @property
    def body_keys(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields if field.place == "body")


def read_template(path: Path) -> Template:
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    fields = tuple(
        Field(**{**each, "aliases": tuple(each.get("aliases", ())), "choices": tuple(each.get("choices", ()))})
        for each in data.get("fields", ())
    )
    return Template(
        type=data["type"],
        label=data["label"],
        description=data["description"],
        notes=data["notes"],
        keywords=tuple(data["keywords"]),
        elements=tuple(data["elements"]),
        tag=data["tag"],
        binding=data["binding"],
        xml=data["xml"],
        defaults=data.get("defaults", {}),
        fields=fields,
        output=Output(**data["output"]) if "output" in data else None,
    )
