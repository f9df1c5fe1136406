"""Values that maestro.toml only points to: `{ env = "NAME" }` and `{ file = "PATH" }`."""

import codecs
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from maestro_queues.errors import Invalid

WITHHELD = "[secret]"
"""Stands wherever a secret's value would be stored or shown."""
MAX_BYTES = 64 * 1024

_Source = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]+$")]


class MissingSecret(Invalid):
    """A secret cannot be read on this machine."""


class Secret(BaseModel):
    """Says where a value is, and never holds it. So it is safe to store, print and compare."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    env: _Source | None = None
    file: _Source | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _has_one_source(cls, written: Any, validate: Callable[[Any], Self]) -> Self:
        # In words of our own, since a message about the wrong type would quote the value.
        secret = validate(written) if isinstance(written, (cls, dict)) else None
        if secret is None or (secret.env is None) == (secret.file is None):
            raise ValueError('write { env = "NAME" } or { file = "PATH" }.')
        return secret

    def read(self, root: Path, setting: str) -> str:
        """`root` is the project's folder, and `setting` names this secret in a refusal. An empty one is missing."""
        if self.env is not None:
            if value := os.environ.get(self.env):
                return value
            state = "empty" if self.env in os.environ else "not set"
            raise MissingSecret(f"{setting}: the environment variable {self.env} is {state}.")
        path = root / (self.file or "")
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise MissingSecret(f"{setting}: the file {path} cannot be read: {error.strerror}.") from None
        if len(content) > MAX_BYTES:
            raise MissingSecret(f"{setting}: the file {path} is larger than {MAX_BYTES // 1024} KB.")
        if not (value := _text_of(content)):
            state = "is empty" if value == "" else "is not text. Save it as UTF-8"
            raise MissingSecret(f"{setting}: the file {path} {state}.")
        return value


def _text_of(content: bytes) -> str | None:
    """Without the line ends that editors and `echo` add. PowerShell's `>` writes UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\x00" in text else text.rstrip("\r\n")


def is_secret_table(written: Any) -> bool:
    return isinstance(written, dict) and written.keys() in ({"env"}, {"file"})


def with_secrets(written: Any) -> Any:
    """A value from maestro.toml, with a `Secret` for each table that is one, at any depth."""
    if is_secret_table(written):
        [(source, name)] = written.items()
        if not isinstance(name, str) or not name or "\x00" in name:
            raise ValueError(f'`{source}` must be a name in quotes, as in {{ {source} = "ERP_PASSWORD" }}.')
        return Secret(**written)
    if isinstance(written, dict):
        return {key: with_secrets(each) for key, each in written.items()}
    return [with_secrets(each) for each in written] if isinstance(written, list) else written


def replace_secrets(value: Any, replacement: Callable[[Secret], Any]) -> Any:
    if isinstance(value, dict):
        return {key: replace_secrets(each, replacement) for key, each in value.items()}
    if isinstance(value, list):
        return [replace_secrets(each, replacement) for each in value]
    return replacement(value) if isinstance(value, Secret) else value


def withheld(bindings: dict[str, Any]) -> dict[str, Any]:
    """Bindings as the engine and the validator see them."""
    return dict(replace_secrets(bindings, lambda _: WITHHELD))


def reaches_secret(value: Any, path: tuple[str | int, ...] = ()) -> bool:
    """Whether a path into `withheld` bindings leads to a secret, into one, or to something that holds one."""
    if isinstance(value, dict):
        inner = [value.get(path[0])] if path else value.values()
        return any(reaches_secret(each, path[1:]) for each in inner)
    if isinstance(value, list):
        return any(reaches_secret(each, path[1:]) for each in value)
    return bool(value == WITHHELD)
