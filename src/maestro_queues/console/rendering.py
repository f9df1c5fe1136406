"""Templates, and the filters that they share. Everything is escaped unless it is `Markup`."""

import json
import re
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from maestro_queues.console.assets import asset_address
from maestro_queues.console.links import address, queue_address
from maestro_queues.console.wording import UPLOAD_LABELS, in_console_words, in_upload_words
from maestro_queues.drawing.markup import tag
from maestro_queues.jsondata import storable_text
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.operations.throughput import percent
from maestro_queues.sentences import in_zone
from maestro_queues.store.keys import SHORT_KEY
from maestro_queues.times import describe_duration, iso

_LONGEST_PAGE = 100_000_000
_WEB_ADDRESS = re.compile(r"""(\bhttps?://[^\s<>"]*[^\s<>"'.,;:!?)])""", re.IGNORECASE)


def render(template: str, values: dict[str, Any]) -> str:
    return storable_text(_environment.get_template(template).render(values), _LONGEST_PAGE)


@pass_context
def _ago(context: Context, moment: datetime | None) -> str:
    """`5m ago` or `in 2h`, with the exact time as its tooltip."""
    if moment is None:
        return "—"
    gap: timedelta = moment - context["now"]
    length = describe_duration(abs(gap)).split()[0]
    words = "just now" if length == "0s" else f"in {length}" if gap > timedelta() else f"{length} ago"
    return tag("time", words, datetime=iso(moment), title=f"{moment.astimezone(context['zone']):%Y-%m-%d %H:%M:%S %Z}")


@pass_context
def _clock(context: Context, moment: datetime | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In the project's time zone."""
    if moment is None:
        return "—"
    local = moment.astimezone(context["zone"])
    return tag("time", local.strftime(form), datetime=iso(moment), title=f"{local:%Y-%m-%d %H:%M:%S %Z}")


@pass_context
def _local_times(context: Context, text: str) -> str:
    return in_zone(text, context["zone"])


def _duration(length: timedelta | float | None) -> str:
    if length is None:
        return "—"
    length = length if isinstance(length, timedelta) else timedelta(seconds=length)
    return f"{length.total_seconds() * 1000:.0f}ms" if length < timedelta(seconds=1) else describe_duration(length)


def _linked(text: str) -> Markup:
    """With a link on each http(s) address. One that is partly masked would lead nowhere."""
    link = Markup('<a href="{0}" target="_blank" rel="noopener noreferrer">{0}</a>')
    parts = enumerate(_WEB_ADDRESS.split(text))
    return Markup().join(link.format(part) if place % 2 and HIDDEN not in part else part for place, part in parts)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _glimpse(payload: dict[str, Any]) -> str:
    """The first few plain values, to tell one row of a list from another."""
    values = (value for value in payload.values() if isinstance(value, str | int | float) and type(value) is not bool)
    return " · ".join(f"{value!s:.40}" for value in islice(values, 4))


_environment = Environment(
    loader=PackageLoader("maestro_queues.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals |= {"asset": asset_address, "address": address, "queue_address": queue_address}
_environment.globals["upload_labels"] = UPLOAD_LABELS
_environment.filters |= {
    "ago": _ago,
    "clock": _clock,
    "local_times": _local_times,
    "duration": _duration,
    "percent": percent,
    "counted": counted,
    "either": _either,
    "pretty": pretty,
    "linked": _linked,
    "glimpse": _glimpse,
    "in_console_words": in_console_words,
    "in_upload_words": in_upload_words,
    "n": "{:,}".format,
    "short": lambda key: key[:SHORT_KEY],
    "twice": lambda name: (name, name),
    "words": lambda name: str(name).replace("_", " "),
}
