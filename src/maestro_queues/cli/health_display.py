"""The overview of queues and workers, for people."""

import shlex
from datetime import datetime, timedelta, tzinfo

from maestro_queues.cli.display import counted, local, print_facts, print_table, say
from maestro_queues.operations.health_views import Overview, QueueHealth
from maestro_queues.operations.throughput import percent
from maestro_queues.times import describe_duration


def print_overview(overview: Overview, zone: tzinfo) -> None:
    for health in overview.queues:
        _print_health(health, zone)
        print()
    if not overview.queues:
        print("There are no queues. Declare one in maestro.toml.\n")
    for dispatcher in overview.dispatchers:
        if dispatcher.troubles:
            say(f"Dispatcher {dispatcher.name}")
            for trouble in dispatcher.troubles:
                say(f"  {trouble.sentence}")
            print()
    for target in overview.alerts:
        say(target.sentence)
        print()
    _print_workers(overview, overview.at)
    for each in overview.unserved:
        more = f" and {each.count - len(each.instance_ids):,} more" if each.count > len(each.instance_ids) else ""
        print()
        which = f"{counted(each.count, 'instance')} of the {each.role} {each.name}"
        version = f"({each.diagram}, version {each.digest[:12]})"
        if overview.workers:
            say(f"No live worker serves {which} {version}. To go on, each needs one with this version's handlers:")
        else:
            say(f"{which} {version} will need a worker to go on:")
        print("  " + "\n  ".join(each.instance_ids) + more)
        if overview.workers and each.role == "performer":
            say(f"Or move them to the current diagram: maestro-queues instances migrate {shlex.quote(each.name)}")


def _print_health(health: QueueHealth, zone: tzinfo) -> None:
    ended, retries, drain = health.ended, health.retries, health.time_to_drain
    due = f" (next due {local(health.next_due, zone)})" if health.next_due else ""
    finished = {status: count for status, count in health.counts.items() if status not in ("new", "in_progress")}
    slow = f"in progress for over {describe_duration(health.slow_after)}"
    rate = "" if ended.success_rate is None else f" ({percent(ended.success_rate)})"
    is_explained = health.standstill is not None and health.standstill.code == "no_session"
    faults = dict.fromkeys(fault.with_cure(health.queue) for fault in health.session_faults)
    say(health.queue)
    print_facts(
        {
            "Now": f"{health.ready:,} ready, {health.postponed:,} postponed{due}, "
            f"{health.running:,} running, {health.waiting:,} waiting",
            "Attention": _listed(
                {"in doubt": health.in_doubt, "overdue": health.overdue, slow: health.slow, "hung": len(health.hung)}
            ),
            "At risk": health.at_risk and health.at_risk.sentence,
            "Finished": _listed({status.value: count for status, count in finished.items()}),
            f"Last {describe_duration(health.window)}": f"{health.arrived:,} arrived, {ended.total:,} ended: "
            f"{ended.successful:,} successful{rate}, {ended.business:,} business "
            f"and {ended.technical:,} technical failures",
            "Retries": _listed(
                {"cured": retries.cured, "failed again": retries.failed_again, "to come": retries.pending}
            ),
            "Drains in": (drain and f"{describe_duration(drain)}, at {health.pace * 60:,.1f} items a minute") or None,
            "Sessions": None if is_explained else " ".join(faults),
            "Not moving": health.standstill and health.standstill.sentence,
        }
    )


def _print_workers(overview: Overview, now: datetime) -> None:
    print(f"{counted(len(overview.workers), 'live worker')}{':' if overview.workers else '.'}")
    for worker in overview.workers:
        serves = [f"{name} ({counted(slots, 'slot')})" for name, slots in worker.queues.items()] + worker.dispatchers
        up = describe_duration(max(now, worker.started_at) - worker.started_at)
        say(f"  {worker.agent}@{worker.machine}, up {up}{', stopping' * worker.stopping}: {', '.join(serves)}")
        steps = [
            (
                "HUNG" if step.hung else "running",
                describe_duration(timedelta(seconds=step.seconds)),
                f"{step.name}/{step.element}",
                f"item {step.item_id}" if step.item_id else f"instance {step.instance_id}",
            )
            for step in worker.steps
        ]
        print_table((), steps, "    ")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
