"""The `@handler` decorator, and finding the handler of a step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from maestro_queues.errors import Invalid, did_you_mean
from maestro_queues.handlers.resources import Resource, positive_span

DECLARATIONS = "__maestro_handlers__"

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True, kw_only=True, slots=True)
class Handler:
    function: Callable[..., Any]
    element: str | None = None
    type: str | None = None
    idempotent: bool = False
    once: bool = False
    always: bool = False
    timeout: timedelta | None = None
    isolated: bool = False
    resources: tuple[str, ...] | None = None
    """None if it does not say which it uses."""
    origin: tuple[Path, str] | None = None
    """The project folder and the `handlers` setting, from which a child process loads it again."""


def handler(
    element: str | None = None,
    *,
    type: str | None = None,
    idempotent: bool = False,
    once: bool = False,
    always: bool = False,
    timeout: float | str | timedelta | None = None,
    isolated: bool = False,
    resources: Iterable[str] | None = None,
) -> Callable[[_Function], _Function]:
    """Bind a function, which may be async, to the step with this id or name, or to every step of a type.

    `idempotent`: it may run again for the same item: after a crash, a retry or a postponement.
    `once`: when it has finished for an item, it does not run again, and its stored result is used.
    `always`: it runs even after an earlier step has refused or deferred the item, and cannot change that outcome.
    `timeout`: seconds, or text such as "5m", after which the step fails as technical.
    `isolated`: it runs in a child process, which is killed on time-out and whose crash fails only the step.
    `resources`: the names of those that it uses, if that is not every `@resource` in its file.
    """
    if not isinstance(element if type is None else type, str) or (element is not None and type is not None):
        raise Invalid('Write @handler("element_id") or @handler(type="Orchestrator.StartJob").')
    if idempotent and once:
        raise Invalid(
            f"The handler of '{element or type}' cannot be both idempotent and once. "
            "Keep idempotent=True if it may run again, or once=True if its first result should be used."
        )
    limit = None if timeout is None else positive_span(timeout, "A handler's timeout")
    used = None if resources is None else (resources,) if isinstance(resources, str) else tuple(resources)

    def declare(function: _Function) -> _Function:
        declared = Handler(
            function=function,
            element=element,
            type=type,
            idempotent=idempotent,
            once=once,
            always=always,
            timeout=limit,
            isolated=isolated,
            resources=used,
        )
        setattr(function, DECLARATIONS, (*getattr(function, DECLARATIONS, ()), declared))
        return function

    return declare


class Handlers:
    def __init__(
        self,
        declared: Iterable[Handler] = (),
        resources: Iterable[Resource] = (),
        *,
        fallback: Handler | None = None,
        script_engine: Any = None,
    ) -> None:
        self.script_engine = script_engine
        """The project's own, for its Python diagrams."""
        self.fallback = fallback
        """Runs any step that has no handler of its own, HTTP tasks included. For trial runs."""
        self._bound: dict[tuple[str | None, str | None], Handler] = {}
        self.resources: dict[str, Resource] = {}
        for resource in resources:
            if self.resources.setdefault(resource.name, resource).function is not resource.function:
                raise Invalid(f"Two functions are declared as the resource '{resource.name}'.")
        for each in declared:
            self._require_resources(each.resources or (), f"The handler of '{each.element or each.type}' uses")
            if self._bound.setdefault((each.element, each.type), each).function is not each.function:
                raise Invalid(f"Two functions are declared as the handler of '{each.element or each.type}'.")

    def find(self, element_id: str, name: str = "", type: str | None = None) -> Handler | None:
        """By id, else by name, else by type. In a called process, `call/step` comes before plain `step`."""
        bound = self._bound
        by_id = bound.get((element_id, None)) or bound.get((element_id.rpartition("/")[2], None))
        return by_id or bound.get((name, None)) or bound.get((None, type)) or self.fallback

    def bound(self, element: str | None, type: str | None) -> Handler:
        return self._bound[element, type]

    def replace(self, substitute: Handler) -> None:
        """Bind a handler in place of any other. It runs in this process: a child would load the original."""
        self._bound[substitute.element, substitute.type] = replace(substitute, isolated=False)

    def replace_resource(self, substitute: Resource) -> None:
        """It is opened in this process, so the handlers that are given it run here too."""
        self._require_resources([substitute.name], "A stand-in replaces")
        self.resources[substitute.name] = substitute
        for each in list(self._bound.values()):
            if each.resources is None or substitute.name in each.resources:
                self.replace(each)

    def _require_resources(self, names: Iterable[str], who: str) -> None:
        for name in names:
            if name not in self.resources:
                hint = did_you_mean(str(name), self.resources)
                raise Invalid(f"{who} the resource '{name}', which the handlers file does not declare or import.{hint}")

    @property
    def elements(self) -> list[str]:
        return [element for element, _ in self._bound if element is not None]
