"""The keys of maestro.toml, their defaults and their limits."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from maestro_queues.errors import did_you_mean
from maestro_queues.project.secrets import Secret, with_secrets
from maestro_queues.times import BadTime, parse_duration


def _duration(value: object) -> timedelta:
    try:
        return value if isinstance(value, timedelta) else parse_duration(str(value))
    except BadTime as error:
        raise ValueError(str(error)) from error


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be longer than zero.")
    return duration


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f"'{name}' is not a time zone. Use a name such as America/Sao_Paulo.") from error
    return name


def _secure_address(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not parts.hostname or not (parts.scheme == "https" or is_local):
        raise ValueError("must be an https:// address, unless it is on this machine.")
    return url


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(text, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"'{text}' is not a cron schedule ({error}). Write five fields: */15 * * * *") from error
    return text


Duration = Annotated[
    timedelta, BeforeValidator(_duration), PlainSerializer(lambda value: f"{value.total_seconds():.3f}s")
]
Period = Annotated[Duration, AfterValidator(_positive)]
Count = Annotated[int, Field(strict=True, ge=0, le=1_000_000)]
Limit = Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
Folder = Annotated[str, Field(min_length=1)]
Bindings = dict[str, Annotated[Any, AfterValidator(with_secrets)]]
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f/]+$")]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_known_keys(cls, values: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key '{key}'.{did_you_mean(key, known)}")
        return values


class IntakeSettings(Section):
    """How rows become items. A dispatcher's settings override its queue's."""

    columns: dict[Literal["reference", "priority", "deadline", "postpone"], str] = {}
    sheet: str | None = None
    day_order: Literal["dmy", "mdy"] | None = None
    decimal_mark: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: Limit | None = None
    hidden_rows: Literal["skip", "read"] | None = None
    totals: Literal["skip", "read"] | None = None
    ignore_columns: tuple[str, ...] | None = None
    group_by: str | None = None
    changed_duplicates: Literal["reject", "skip"] | None = None


class QueuePolicy(Section):
    """What the queue itself enforces, whoever feeds or drains it. It is stored with the queue."""

    description: str = ""
    unique_reference: Literal["always", "active", "off"] = "always"
    order: Literal["priority", "deadline"] = "priority"
    max_retries: Count = 0
    retry_delay: Duration = timedelta(seconds=30)
    retry_abandoned: bool = False
    postpone_for: Period = timedelta(minutes=15)
    max_postponements: Count = 100
    max_running: Limit | None = None
    abandon_after: Period = timedelta(hours=24)
    pause_after_failures: Limit | None = None
    slow_after: Period = timedelta(hours=1)
    retention: Period | None = None
    sensitive: tuple[str, ...] = ()


class QueueSettings(QueuePolicy, IntakeSettings):
    performer: str | None = None
    handlers: str | None = None
    language: Literal["maestro", "python"] = "maestro"
    payload_schema: str | None = Field(default=None, alias="schema")
    output_schema: str | None = None
    analytics_schema: str | None = None
    queue_item: Literal["payload", "record"] = "payload"
    concurrency: Limit = 1
    archive: str | None = None
    bindings: Bindings = {}


class DispatcherSettings(IntakeSettings):
    diagram: str
    queue: str | None = None
    source: str | None = None
    handlers: str | None = None
    language: Literal["maestro", "python"] = "maestro"
    commit: Literal["per-item", "all-or-nothing"] = "per-item"
    settle: Duration = timedelta(seconds=2)
    move_to: Folder | None = None
    quarantine: Folder | None = None
    schedule: Annotated[str, AfterValidator(_cron)] | None = None
    bindings: Bindings = {}


class AccessMapping(Section):
    """What the members of one of the provider's groups are given."""

    provider_group: Annotated[str, Field(min_length=1)]
    role: Literal["viewer", "approver", "operator", "admin"]
    groups: tuple[str, ...] = ()
    queues: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None


class SignInSettings(Section):
    issuer: Annotated[str, AfterValidator(_secure_address)]
    client_id: Annotated[str, Field(min_length=1)]
    client_secret: Secret | None = None
    console_url: Annotated[str, AfterValidator(_secure_address)] | None = None
    scopes: tuple[str, ...] = ("openid", "email", "profile")
    name_claim: str = "email"
    groups_claim: str = "groups"
    session: Period = timedelta(hours=8)
    access: Annotated[tuple[AccessMapping, ...], Field(min_length=1)]


class Settings(Section):
    project: Name | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    lease: Period = timedelta(seconds=30)
    shutdown_grace: Duration = timedelta(seconds=25)
    message_ttl: Period = timedelta(hours=1)
    http_timeout: Period = timedelta(seconds=30)
    bindings: Bindings = {}
    sign_in: SignInSettings | None = None
    queues: dict[Name, QueueSettings] = {}
    dispatchers: dict[Name, DispatcherSettings] = {}
