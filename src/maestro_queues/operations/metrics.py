"""Health in Prometheus's text format. Every figure comes from the database, so any one server tells the whole story."""

from collections.abc import Callable

from maestro_queues.operations.health_views import Overview, QueueHealth

METRICS_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
METRICS_WINDOW = "5m"

_STATES = ("ready", "postponed", "running", "waiting", "overdue", "slow")
_OUTCOMES = ("successful", "business", "technical", "other")
_TROUBLES = {
    "faulted": "1 while the dispatcher's last run is one that faulted.",
    "held_back": "1 while a firing waits for an earlier run to end.",
    "not_moved": "1 while a file cannot be moved out of the drop folder.",
    "no_session": "1 while the dispatcher's resource cannot be opened.",
    "paused": "1 while the dispatcher is paused.",
}
_PER_QUEUE: dict[str, tuple[str, Callable[[QueueHealth], float | None]]] = {
    "recent_arrivals": ("Attempts added in the last five minutes.", lambda health: health.arrived),
    "in_doubt_items": ("Items with a step that may have taken effect.", lambda health: health.in_doubt),
    "paused": ("1 while the queue is paused.", lambda health: health.paused is not None),
    "workers": ("Live workers that drain the queue.", lambda health: health.workers),
    "hung_handlers": ("Handlers that were given up on and have not returned.", lambda health: len(health.hung)),
    "retry_cure_ratio": ("The share of the latest retries that succeeded.", lambda health: health.retries.cure_rate),
    "time_to_drain_seconds": (
        "At the present pace. Absent while the queue is not draining.",
        lambda health: None if health.time_to_drain is None else health.time_to_drain.total_seconds(),
    ),
}


def metrics_text(now: Overview) -> bytes:
    """All are gauges: retention and retries lower the counts."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(name: str, description: str, *labels: str) -> Gauge:
        return Gauge(f"maestro_queues_{name}", description, labels, registry=registry)

    stored = gauge("items", "Stored items by status.", "queue", "status")
    unfinished = gauge("unfinished_items", "Overdue and slow items are also in another state.", "queue", "state")
    ended = gauge("recent_outcomes", "Attempts that ended in the last five minutes.", "queue", "outcome")
    stuck = gauge("standstill", "1 while the queue stands still for a reason that needs someone.", "queue", "reason")
    singles = [(gauge(name, description, "queue"), read) for name, (description, read) in _PER_QUEUE.items()]
    for health in now.queues:
        name = health.queue
        for status, count in health.counts.items():
            stored.labels(name, status.value).set(count)
        for state in _STATES:
            unfinished.labels(name, state).set(getattr(health, state))
        for outcome in _OUTCOMES:
            ended.labels(name, outcome).set(getattr(health.ended, outcome))
        if health.standstill is not None and health.standstill.needs_attention:
            stuck.labels(name, health.standstill.code).set(1)
        for single, read in singles:
            if (value := read(health)) is not None:
                single.labels(name).set(value)
    faults = gauge("dispatcher_recent_faults", "Runs that faulted in the last five minutes.", "dispatcher")
    troubles = {code: gauge(f"dispatcher_{code}", text, "dispatcher") for code, text in _TROUBLES.items()}
    for dispatcher in now.dispatchers:
        faults.labels(dispatcher.name).set(dispatcher.faults)
        present = {each.code for each in dispatcher.troubles if each.needs_attention or each.code == "held_back"}
        for code, trouble in troubles.items():
            trouble.labels(dispatcher.name).set(code in present)
    gauge("live_workers", "Workers whose lease has not run out.").set(len(now.workers))
    gauge("unserved_instances", "Instances that no live worker can serve.").set(
        sum(each.count for each in now.unserved)
    )
    return generate_latest(registry)
