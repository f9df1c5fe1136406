"""The options with which every `items` command says which items it means."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from maestro_queues.cli.options import HERE, DatabaseOption, ProjectOption
from maestro_queues.errors import Invalid
from maestro_queues.operations.filters import ItemFilter, parse_filter
from maestro_queues.runtime.workspace import Workspace

_WHEN = "A date, a time, or how long ago, such as 2h."
# The filter's key, with the option's name, what it takes, and its help.
_FILTERS = {
    "status": ("--status", "STATUS", "new, in_progress, successful, failed, abandoned, retried or deleted."),
    "state": ("--state", "STATE", "ready, postponed, running, waiting, overdue or slow."),
    "reference": ("--reference", "TEXT", "The exact reference."),
    "priority": ("--priority", "PRIORITY", "critical, high, normal or low."),
    "failure_type": ("--failure-type", "TYPE", "business or technical."),
    "cause": ("--cause", "KEY", "A group from `items failures`."),
    "field": ("--field", "PATH=VALUE", "A payload field's value, such as customer.city=Recife."),
    "text": ("--search", "TEXT", "Part of the reference, the failure's reason or a payload value."),
    "review": ("--review", "REVIEW", "none, in_review, verified or retried."),
    "added_after": ("--added-after", "WHEN", _WHEN),
    "added_before": ("--added-before", "WHEN", _WHEN),
    "ended_after": ("--ended-after", "WHEN", _WHEN),
    "ended_before": ("--ended-before", "WHEN", _WHEN),
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    pairs: list[tuple[str, str]]
    project: Path
    database: str | None

    @contextmanager
    def opened(self, queue: str | None, ids: list[int] | None = None) -> Iterator[tuple[Workspace, ItemFilter]]:
        with Workspace.open(self.project, self.database) as workspace:
            queue_ids = None if queue is None else [workspace.queue(queue).id]
            pairs = self.pairs + [("id", str(each)) for each in ids or ()]
            yield workspace, parse_filter(pairs, queue_ids=queue_ids, zone=workspace.project.zone)


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the filter's options, --project and --database, in place of its first parameter."""

    @functools.wraps(command)
    def with_options(project: Path, database: str | None, **given: Any) -> None:
        pairs = [(key, value) for key in _FILTERS for value in given.pop(f"filter_{key}") or ()]
        # A script's unset variable must not turn "this reference" into "every item".
        if empty := next((key for key, value in pairs if not value.strip()), None):
            raise Invalid(f"{_FILTERS[empty][0]} is empty. Give it a value, or leave it out.")
        command(Selection(pairs=pairs, project=project, database=database), **given)

    shared: dict[str, tuple[Any, Any]] = {
        f"filter_{key}": (Annotated[list[str] | None, typer.Option(name, metavar=takes, help=text)], None)
        for key, (name, takes, text) in _FILTERS.items()
    }
    shared |= {"project": (ProjectOption, HERE), "database": (DatabaseOption, None)}
    parameters = list(inspect.signature(command).parameters.values())[1:] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for name, (annotation, default) in shared.items()
    ]
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_options
