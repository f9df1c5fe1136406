"""Drain 10,000 items whose handler takes 50 ms, 64 at once, with the database near and 2 ms away."""

from functools import partial

from benchmarks.draining import Site
from benchmarks.harness import DATABASES, Figure
from benchmarks.relay import Relay

_SLOTS, _HANDLER_SECONDS = 64, 0.05
_IDEAL = _SLOTS / _HANDLER_SECONDS
_ROUND_TRIP = 0.002
_FAR = "PostgreSQL, 2 ms away"


def measure(bench):
    def drain(kind, relay=None):
        with Site(bench, kind, f"time.sleep({_HANDLER_SECONDS})", relay=relay) as site:
            return site.drain(bench.size(10_000), concurrency=_SLOTS)

    with Relay(bench.cluster.port, _ROUND_TRIP) as relay:
        trip = relay.round_trip(bench.cluster.url())
        cases = {kind: partial(drain, kind) for kind in DATABASES}
        rates = bench.medians(cases | {_FAR: partial(drain, "PostgreSQL", relay)})
    notes = {_FAR: f"; a round trip through the relay took {trip * 1000:.2f} ms"}
    return [
        Figure(
            name=f"50 ms handlers, {case}",
            value=100 * rate / _IDEAL,
            unit="% of the ideal",
            note=f"{rate:,.0f} against {_IDEAL:,.0f} items/s{notes.get(case, '')}",
        )
        for case, rate in rates.items()
    ]
