"""The throughput chart: stacked bars that stretch to the page's width, with their scale as plain text beside them."""

import math
from dataclasses import dataclass
from datetime import timedelta

from markupsafe import Markup

from maestro_queues.console.visit import Visit
from maestro_queues.drawing.markup import tag
from maestro_queues.operations.commands.health import GetThroughput
from maestro_queues.operations.throughput import Bucket

WINDOWS = {
    "15m": (timedelta(minutes=15), 60),
    "1h": (timedelta(hours=1), 60),
    "24h": (timedelta(hours=24), 48),
    "7d": (timedelta(days=7), 56),
}
_SERIES = ("successful", "business", "technical")
_SLOT, _HEIGHT = 10, 1000


@dataclass(frozen=True, kw_only=True)
class Chart:
    window: str
    step: timedelta
    totals: dict[str, int]
    scale: list[int]
    """From the top down."""
    times: list[str]
    bars: Markup


def throughput_chart(visit: Visit) -> Chart:
    """Of the queue that the address names, or of all."""
    window, zone = visit.text("window"), visit.workspace.project.zone
    window = window if window in WINDOWS else "1h"
    length, count = WINDOWS[window]
    buckets = visit.run(GetThroughput, window=window, buckets=count)
    top = _round_up(max(bucket.total - bucket.other for bucket in buckets))
    form = "%a %H:%M" if length >= timedelta(days=1) else "%H:%M"
    totals = {name: sum(getattr(bucket, name) for bucket in buckets) for name in _SERIES}
    width = _SLOT * count
    bars = tag(
        "svg",
        tag("path", d="".join(f"M0 {y}H{width}" for y in (0, _HEIGHT // 2, _HEIGHT))),
        *(_bar(each, index, top, each.start.astimezone(zone).strftime(form)) for index, each in enumerate(buckets)),
        viewBox=f"0 0 {width} {_HEIGHT}",
        preserveAspectRatio="none",
        role="img",
        aria_label=f"In the last {window}: {_in_words(totals)}",
    )
    edges = [buckets[0].start + length * quarter / 4 for quarter in range(4)]
    times = [*(edge.astimezone(zone).strftime(form) for edge in edges), "now"]
    return Chart(window=window, step=length / count, totals=totals, scale=[top, top // 2, 0], times=times, bars=bars)


def _bar(bucket: Bucket, index: int, top: int, time: str) -> Markup:
    counts = {name: getattr(bucket, name) for name in _SERIES}
    parts, y = [], float(_HEIGHT)
    for name, count in counts.items():
        if count:
            # One failure among thousands must still show.
            height = max(_HEIGHT * count / top, _HEIGHT / 120)
            y -= height
            parts.append(tag("rect", x=_SLOT * index + 1.2, y=y, width=_SLOT - 2.4, height=height, class_=name))
    slot = tag("rect", x=_SLOT * index, width=_SLOT, height=_HEIGHT, class_="slot")
    return tag("g", tag("title", f"{time}: {_in_words(counts)}"), slot, *parts)


def _in_words(counts: dict[str, int]) -> str:
    return "{successful:,} successful, {business:,} business and {technical:,} technical failures".format(**counts)


def _round_up(highest: int) -> int:
    """A round number whose half is whole."""
    unit = 10 ** int(math.log10(max(highest, 1)))
    tops = (unit * tenths // 10 for tenths in (10, 12, 16, 20, 30, 40, 50, 60, 80, 100))
    return int(next(top for top in tops if top >= max(highest, 4) and top % 2 == 0))
