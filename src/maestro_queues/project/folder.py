"""A project: a folder with a maestro.toml, and the files that it names."""

import json
import os
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from maestro_queues.errors import Invalid, NotFound, did_you_mean
from maestro_queues.jsondata import storable_text
from maestro_queues.project.environments import ENVIRONMENT_VARIABLE, environments_of, overridden
from maestro_queues.project.settings import DispatcherSettings, QueueSettings, Settings

SETTINGS_FILE = "maestro.toml"
DATABASE_VARIABLE = "MAESTRO_QUEUES_DATABASE"


class BadProject(Invalid):
    """maestro.toml, or a file that it names, is missing or wrong."""


@dataclass(frozen=True, kw_only=True)
class Project:
    root: Path
    settings: Settings
    environment: str | None = None

    @property
    def name(self) -> str:
        """What the database knows it by, as the owner of its queues."""
        return self.settings.project or storable_text(self.root.name)

    @property
    def state_folder(self) -> Path:
        """For what is kept on this machine. Each environment has its own."""
        folder = self.root / ".maestro"
        return folder if self.environment is None else folder / "env" / self.environment

    @property
    def attachments_location(self) -> str:
        """A folder's whole path, or an s3:// address."""
        given = self.settings.attachments
        if given is None:
            return str(self.state_folder / "attachments")
        return given if given.startswith("s3://") else str(self.root / given)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.settings.timezone)

    def queue(self, name: str) -> QueueSettings:
        return self.settings.queues[self.queue_name(name)]

    def queue_name(self, name: str) -> str:
        """As maestro.toml spells it."""
        if name.casefold() not in self._queue_names:
            raise NotFound(f"{SETTINGS_FILE} has no queue '{name}'.{did_you_mean(name, self.settings.queues)}")
        return self._queue_names[name.casefold()]

    def find_queue(self, name: str) -> QueueSettings | None:
        return self.queue(name) if name.casefold() in self._queue_names else None

    @cached_property
    def _queue_names(self) -> dict[str, str]:
        """Names match whatever their letter case."""
        return {name.casefold(): name for name in self.settings.queues}

    def dispatcher(self, name: str) -> DispatcherSettings:
        known = self.settings.dispatchers
        if name not in known:
            raise NotFound(f"{SETTINGS_FILE} has no dispatcher '{name}'.{did_you_mean(name, known)}")
        return known[name]

    def file(self, name: str) -> Path:
        path = self.root / name
        if not path.is_file():
            raise BadProject(f"{SETTINGS_FILE} names '{name}', but there is no file {path}.")
        return path

    def schema(self, name: str | None) -> dict[str, Any] | None:
        """The JSON Schema in the file that a setting names."""
        if name is None:
            return None
        try:
            schema = json.loads(self.file(name).read_bytes())
        except (ValueError, OSError, RecursionError) as error:
            raise BadProject(f"{name} cannot be read as JSON: {error}") from error
        if not isinstance(schema, dict):
            raise BadProject(f"{name} must hold a JSON Schema, which is an object.")
        return schema

    def database_url(self, given: str | None = None) -> str:
        return given or os.environ.get(DATABASE_VARIABLE) or f"sqlite:///{self.state_folder / 'queues.db'}"


def load_project(folder: Path | str = ".", environment: str | None = None) -> Project:
    """The environment is by default the one in MAESTRO_QUEUES_ENV. An empty name chooses none."""
    chosen = (os.environ.get(ENVIRONMENT_VARIABLE) if environment is None else environment) or None
    root = Path(folder).resolve()
    path = root / SETTINGS_FILE
    if not path.is_file():
        raise BadProject(
            f"There is no {SETTINGS_FILE} in {root}. Pass --project DIR, or make a project: maestro-queues init DIR"
        )
    try:
        # Windows editors may put a byte-order mark in front, which tomllib refuses.
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadProject(f"{path} is not UTF-8, as TOML requires. Save it again as UTF-8.") from error
    except (tomllib.TOMLDecodeError, OSError) as error:
        raise BadProject(f"{path} cannot be read as TOML: {error}") from error
    sections = written.pop("env", {})
    base = Project(root=root, settings=_validated(written, str(path)))
    projects: dict[str | None, Project] = {None: base}
    try:
        # Each is checked, so that a mistake in production's section does not wait until it gets there.
        for name, section in environments_of(sections).items():
            # Under a name of its own, it cannot perform another environment's items, whichever database it is given.
            own = {"project": f"{base.name[: 99 - len(name)]}.{name}"} | section
            settings = _validated(overridden(written, name, own), f"{path}: in [env.{name}]")
            projects[name] = Project(root=root, settings=settings, environment=name)
    except ValueError as error:
        raise BadProject(f"{path}: {error}") from error
    if chosen not in projects:
        raise BadProject(
            f"{path} has no section [env.{chosen}], which --env or {ENVIRONMENT_VARIABLE} asks for."
            + did_you_mean(chosen or "", sections)
        )
    return projects[chosen]


def _validated(written: dict[str, Any], path: str) -> Settings:
    try:
        settings = Settings.model_validate(written)
    except ValidationError as error:
        raise BadProject(f"{path}: {describe_problem(error)}") from error
    _check_names(path, settings)
    return settings


def describe_problem(error: ValidationError) -> str:
    """The first problem, as `queues.invoices.order: ...`."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r:.80}."
    return f"{place}: {message}" if place else message


def _check_names(path: str, settings: Settings) -> None:
    seen: dict[str, str] = {}
    for name in settings.queues:
        if seen.setdefault(name.casefold(), name) != name:
            raise BadProject(f"{path}: the queues '{seen[name.casefold()]}' and '{name}' differ only in letter case.")
    for name, dispatcher in settings.dispatchers.items():
        if dispatcher.queue is not None and dispatcher.queue.casefold() not in seen:
            raise BadProject(
                f"{path}: dispatchers.{name}.queue: there is no queue '{dispatcher.queue}'."
                + did_you_mean(dispatcher.queue, settings.queues)
            )
