"""The keys of maestro.toml, their defaults and their limits."""

import hashlib
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from maestro_queues.errors import did_you_mean
from maestro_queues.project.cron import as_cron
from maestro_queues.project.secrets import Secret, with_secrets
from maestro_queues.project.working_calendar import WorkingCalendar, days_of, parse_hours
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


def web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address.")
    return url


def _address_or_secret(written: object) -> str | Secret:
    return web_address(written) if isinstance(written, str) else Secret.model_validate(written)


def _secure_address(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not parts.hostname or not (parts.scheme == "https" or is_local):
        raise ValueError("must be an https:// address, unless it is on this machine.")
    return url


def _folder_or_bucket(location: str) -> str:
    scheme, is_url, rest = location.partition("://")
    if is_url and (scheme != "s3" or not rest.partition("/")[0]):
        raise ValueError("must be a folder, or s3://BUCKET/PREFIX.")
    return location


def _cron(text: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        CronSim(as_cron(text), datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"'{text}' is not a cron schedule ({error}). Write five fields: */15 * * * *") from error
    return text


class Rate(NamedTuple):
    starts: int
    window: timedelta


@lru_cache(maxsize=256)
def _parse_rate(text: str) -> Rate:
    starts, _, window = (part.strip() for part in text.partition("/"))
    if not (starts.isdecimal() and 0 < int(starts) <= 1_000_000 and window):
        raise ValueError(f"'{text}' is not a rate. Write 1 to 1000000 starts and a duration, such as 30/1m.")
    return Rate(int(starts), _positive(_duration(f"1{window}" if window.isalpha() else window)))


def _rate(text: str) -> str:
    _parse_rate(text)
    return text


def _hours(text: str) -> str:
    parse_hours(text)
    return text


def _holidays(value: object) -> tuple[str, ...]:
    """One entry or a list. TOML has dates of its own, which need no quotes."""
    given = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(each, str | date) for each in given):
        raise ValueError('write regions and dates, such as ["BR-SP", 2026-12-24].')
    entries = tuple(part.strip() for each in given for part in str(each).split(","))
    for entry in entries:
        days_of(entry, datetime.now(UTC).year)
    return entries


Holidays = Annotated[tuple[str, ...], BeforeValidator(_holidays)]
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
    retry_keeps_place: bool = False
    after_deadline: Literal["run", "fail"] = "run"
    max_running: Limit | None = None
    exclusive_by: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    rate_limit: Annotated[str, Field(max_length=50), AfterValidator(_rate)] | None = None
    hours: Annotated[str, Field(max_length=1000), AfterValidator(_hours)] | None = None
    holidays: Holidays = ()
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    abandon_after: Period = timedelta(hours=24)
    pause_after_failures: Limit | None = None
    slow_after: Period = timedelta(hours=1)
    retention: Period | None = None
    sensitive: tuple[str, ...] = ()

    @property
    def rate(self) -> Rate | None:
        return None if self.rate_limit is None else _parse_rate(self.rate_limit)

    @property
    def calendar(self) -> WorkingCalendar | None:
        """When the queue works, if not always."""
        return self.calendar_in(ZoneInfo("UTC")) if self.hours or self.holidays else None

    def calendar_in(self, project_zone: ZoneInfo) -> WorkingCalendar:
        zone = ZoneInfo(self.timezone) if self.timezone else project_zone
        return WorkingCalendar(zone=zone, hours=self.hours, holidays=self.holidays)

    def zoned(self, project_zone: ZoneInfo) -> Self:
        """As it is stored: with the zone of its hours, so that every process agrees on them."""
        if self.timezone is None and (self.hours or self.holidays):
            return self.model_copy(update={"timezone": project_zone.key})
        return self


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
    attach: Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = ()
    schedule: Annotated[str, AfterValidator(_cron)] | None = None
    holidays: Holidays = ()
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
    scopes: tuple[str, ...] = ("openid", "email", "profile")
    name_claim: str = "email"
    groups_claim: str = "groups"
    session: Period = timedelta(hours=8)
    access: Annotated[tuple[AccessMapping, ...], Field(min_length=1)]


AlertEvent = Literal[
    "item.successful",
    "item.failed",
    "item.in_doubt",
    "item.at_risk",
    "item.overdue",
    "queue.paused",
    "queue.stalled",
    "dispatch.faulted",
    "dispatch.rejected_rows",
    "dispatch.finished",
    "task.opened",
]


class AlertSettings(Section):
    """A target, and the events that it is told of."""

    name: Name | None = None
    on: Annotated[tuple[AlertEvent, ...], Field(min_length=1)]
    queues: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    webhook: Annotated[str | Secret, BeforeValidator(_address_or_secret)] | None = None
    secret: Secret | None = None
    notify: Secret | None = None
    gather: Duration = timedelta(seconds=30)
    attach_results: bool = False
    to_assignee: bool = False

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.webhook is None) == (self.notify is None):
            raise ValueError("give either `webhook` or `notify`.")
        if (self.webhook is None) != (self.secret is None):
            raise ValueError('`webhook` and `secret` go together, as in secret = { env = "HOOK_SECRET" }.')
        if self.webhook and (extra := self.model_fields_set & {"gather", "attach_results", "to_assignee"}):
            raise ValueError(f"`{min(extra)}` is for `notify`, and not for a webhook.")
        for key, event in (("attach_results", "dispatch.finished"), ("to_assignee", "task.opened")):
            if getattr(self, key) and event not in self.on:
                raise ValueError(f'`{key}` needs "{event}" in `on`.')
        return self

    @property
    def default_name(self) -> str:
        """Made from where it leads, so that reordering the file sends nothing astray. A path may hold a token."""
        where = self.webhook or self.notify
        if isinstance(where, Secret):
            return f"{where.env or where.file}{'-assignees' * self.to_assignee}"
        return f"{urlsplit(str(where)).hostname}-{hashlib.sha256(str(where).encode()).hexdigest()[:6]}"

    def covers(self, queue: str | None) -> bool:
        return self.queues is None or (queue or "").casefold() in map(str.casefold, self.queues)


class Settings(Section):
    project: Name | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    lease: Period = timedelta(seconds=30)
    shutdown_grace: Duration = timedelta(seconds=25)
    message_ttl: Period = timedelta(hours=1)
    http_timeout: Period = timedelta(seconds=30)
    attachments: Annotated[Folder, AfterValidator(_folder_or_bucket)] | None = None
    bindings: Bindings = {}
    console_url: Annotated[str, AfterValidator(web_address)] | None = None
    sign_in: SignInSettings | None = None
    alerts: tuple[AlertSettings, ...] = ()
    queues: dict[Name, QueueSettings] = {}
    dispatchers: dict[Name, DispatcherSettings] = {}

    @model_validator(mode="after")
    def _check_console_and_alerts(self) -> Self:
        if self.sign_in and self.console_url:
            try:
                _secure_address(self.console_url)
            except ValueError as error:
                raise ValueError(f"console_url: with [sign_in], it {error}") from None
        names = [alert.name for alert in self.alerts if alert.name]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"alerts: two have the name '{repeated[0]}'.")
        declared = {name.casefold() for name in self.queues}
        # A client may have made a queue that is not declared here, so only a near miss is refused.
        for queue in (queue for alert in self.alerts for queue in alert.queues or ()):
            if queue.casefold() not in declared and (hint := did_you_mean(queue, self.queues)):
                raise ValueError(f"alerts: there is no queue '{queue}'.{hint}")
        return self

    @cached_property
    def alert_targets(self) -> dict[str, AlertSettings]:
        """By name."""
        targets = {alert.name: alert for alert in self.alerts if alert.name}
        for alert in (each for each in self.alerts if not each.name):
            name, number = alert.default_name, 1
            while name in targets:
                name = f"{alert.default_name}-{(number := number + 1)}"
            targets[name] = alert
        return targets
