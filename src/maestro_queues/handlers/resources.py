"""The `@resource` decorator: what a slot opens before its first item, such as a browser that has logged in."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.times import parse_duration

RESOURCE = "__maestro_resource__"

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Span = float | str | timedelta


@dataclass(frozen=True, kw_only=True, slots=True)
class Resource:
    name: str
    function: Callable[..., Any]
    attempts: int = 3
    retry_delay: timedelta = timedelta(seconds=2)
    timeout: timedelta = timedelta(minutes=5)
    idle: timedelta = timedelta(minutes=5)
    origin: tuple[Path, str] | None = None
    """As for a handler."""


class Resources(dict[str, Any]):
    """What the resources' functions gave, by name."""

    def only(self, names: Iterable[str]) -> "Resources":
        return Resources({name: self[name] for name in names if name in self})

    def __missing__(self, name: str) -> NoReturn:
        cure = f' Declare it with @resource("{name}"), and list it in the handler\'s resources=[...].'
        raise KeyError(f"The resource '{name}' is not open here.{did_you_mean(str(name), self) or cure}")


@dataclass(frozen=True, kw_only=True)
class Slot:
    """What a resource's function is given, if it takes an argument."""

    number: int
    """From 1 up to the queue's concurrency. Under `work --processes`, each further process has the next numbers."""
    bindings: Mapping[str, Any] = field(repr=False)
    resources: Resources = field(default_factory=Resources, repr=False)
    """Those that are declared before this one, and are open."""


def resource(
    name: str, *, attempts: int = 3, retry_delay: _Span = "2s", timeout: _Span = "5m", idle: _Span = "5m"
) -> Callable[[_Function], _Function]:
    """Declare a function, which may be async, that opens something for handlers, yields it, and then closes it.

    `attempts`: how often opening may fail, in all slots and workers together, before they stop trying.
    `retry_delay`: the pause after the first failure. It doubles with each.
    `timeout`: how long opening may take.
    `idle`: it is closed when no step has used it for this long.
    """
    if not isinstance(name, str) or not name:
        raise Invalid('Write @resource("name").')
    if not isinstance(attempts, int) or not 1 <= attempts <= 1000:
        raise Invalid("A resource's attempts must be a whole number from 1 to 1000.")
    spans = {"retry_delay": retry_delay, "timeout": timeout, "idle": idle}
    options: dict[str, Any] = {key: positive_span(span, f"A resource's {key}") for key, span in spans.items()}

    def declare(function: _Function) -> _Function:
        setattr(function, RESOURCE, Resource(name=name, function=function, attempts=attempts, **options))
        return function

    return declare


def positive_span(written: _Span, what: str) -> timedelta:
    """From seconds, or from text such as "5m"."""
    span = parse_duration(written) if isinstance(written, str) else written
    span = span if isinstance(span, timedelta) else timedelta(seconds=span)
    if span <= timedelta():
        raise Invalid(f"{what} must be longer than zero.")
    return span


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    return True
