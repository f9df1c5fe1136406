"""Records that are made for every item."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

_Record = TypeVar("_Record")


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
def read_only_record(cls: type[_Record]) -> type[_Record]:
    """A dataclass that only the type checker holds frozen. A frozen one takes five times as long to make."""
    return dataclass(kw_only=True, slots=True, unsafe_hash=True)(cls)
