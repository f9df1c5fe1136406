"""The checks on limits. The rate is read from the history, and what ran together from the ledger's order."""

from collections import defaultdict
from itertools import accumulate

from tests.faults.performers import REPORT

EXCLUSIVE, RATED, CAPPED = "q0", "q1", "q2"
"""The queues that have each limit."""
STARTS, WINDOW_SECONDS, MAX_RUNNING = 5, 0.2, 3
SETTINGS = {
    EXCLUSIVE: 'exclusive_by = "supplier"',
    RATED: f'rate_limit = "{STARTS}/{WINDOW_SECONDS}s"',
    CAPPED: f"max_running = {MAX_RUNNING}",
}
SAME_KEY, TOO_FAST, TOO_MANY = CHECKS = (
    "items that ran beside another of their exclusive_by key",
    "starts beyond rate_limit",
    "items that ran beyond max_running",
)


def check_limits(plans, items, histories, entries):
    """What each check found, and how often each limit was used to the full."""
    starts = sorted(
        (event.at, item.id)
        for item in items
        if plans[item.reference].queue == RATED
        for event in histories[item.id]
        if event.kind == "claimed"
    )
    by_key, capped = defaultdict(list), []
    for plan, span, kinds in _spans(plans, histories, entries):
        if plan.queue == EXCLUSIVE:
            by_key[plan.payload["supplier"]].append(span)
        # An instance that is between workers keeps its key, but not its place.
        elif plan.queue == CAPPED and not kinds & {"recovered", "released"}:
            capped.append(span)
    found = {
        SAME_KEY: [item for spans in by_key.values() for item in _beyond(1, spans)],
        TOO_FAST: _started_beyond(STARTS, starts),
        TOO_MANY: _beyond(MAX_RUNNING, capped),
    }
    return found, {
        "items that ran under exclusive_by": sum(map(len, by_key.values())),
        "starts that used up rate_limit": len(_started_beyond(STARTS - 1, starts)),
        "items that used up max_running": len(_beyond(MAX_RUNNING - 1, capped)),
    }


def _spans(plans, histories, entries):
    """The stretches of the ledger in which an instance surely held its item: up to the report that led to its success.

    A frozen worker's handlers go on after it has lost its instances, so any later entry proves nothing. An instance
    gives up its key and its place while it waits, so of one that has waited only the report counts.
    """
    began, reported = {}, set()
    for place, entry in enumerate(entries):
        first = began.setdefault(entry.instance, place)
        if (entry.step, entry.kind) == (REPORT, "effect") and entry.instance not in reported:
            reported.add(entry.instance)
            kinds = {event.kind for event in histories[entry.item] if event.instance_id == entry.instance}
            if "succeeded" in kinds:
                yield plans[entry.reference], (place if "waiting" in kinds else first, place, entry.item), kinds


def _beyond(limit, spans):
    edges = sorted(edge for first, last, item in spans for edge in ((first, 1, item), (last + 0.5, -1, item)))
    running = accumulate(change for _, change, _ in edges)
    return [item for (_, change, item), count in zip(edges, running, strict=True) if change > 0 and count > limit]


def _started_beyond(limit, starts):
    pairs = zip(starts, starts[limit:], strict=False)
    return [item for (earlier, _), (at, item) in pairs if at - earlier < WINDOW_SECONDS * 1e6]
