"""Items and instances, for people."""

from collections.abc import Sequence
from datetime import tzinfo

from maestro_queues.cli.display import (
    local,
    print_block,
    print_facts,
    print_table,
    printable,
    say,
    shortened,
)
from maestro_queues.operations.commands.items import ItemDetail
from maestro_queues.operations.views import EventView, InstanceView, ItemView
from maestro_queues.sentences import in_zone

_LATEST_STEPS = 60


def print_items(items: Sequence[ItemView], zone: tzinfo) -> None:
    rows = [
        (
            item.id,
            item.reference,
            item.status,
            item.priority,
            item.attempt,
            local(item.created_at, zone),
            _note(item, zone),
        )
        for item in items
    ]
    print_table(("ID", "Reference", "Status", "Priority", "Attempt", "Added", "Note"), rows)


def print_item(item: ItemDetail, zone: tzinfo) -> None:
    failure, source = item.failure, item.source
    latest = next(iter(item.instances), None)
    say(f"Item {item.id} of {item.queue}: {item.status}")
    print_facts(
        {
            "In doubt": item.in_doubt and f"{item.in_doubt} may have taken effect. See `items resolve --help`.",
            "Reference": item.reference,
            "Source": source
            and f"dispatch {source.dispatch}, {source.file + ', ' if source.file else ''}row {source.row}",
            "Priority": item.priority,
            "Deadline": local(item.deadline, zone) + " (overdue)" * item.overdue,
            "Postponed until": local(item.postpone_until, zone) if item.is_postponed else None,
            "Waiting for": in_zone(item.waiting_for or "", zone),
            "Progress": item.progress,
            "Review": item.review,
            "Performed by": item.agent and f"{item.agent}@{item.machine}",
            "Added": local(item.created_at, zone),
            "Started": local(item.started_at, zone),
            "Ended": local(item.ended_at, zone),
            "Instance": latest and f"{latest.id} ({latest.status})",
            "Path": latest and describe_path(latest),
        }
    )
    if failure is not None:
        print_block(f"Failure ({failure.type})", f"{failure.reason}\n{failure.detail}")
    for title, value in (("Payload", item.specific_data), ("Output", item.output), ("Analytics", item.analytics)):
        print_block(title, value)
    if len(item.attempts) > 1:
        print("\nAttempts")
        rows = [(each.attempt, f"item {each.id}", each.status, _note(each, zone)) for each in item.attempts]
        print_table((), rows, "  ")
    if item.attachments:
        print("\nAttachments")
        files = [(each.name, f"{each.size:,} bytes", local(each.created_at, zone)) for each in item.attachments]
        print_table((), files, "  ")
    print("\nHistory")
    for event in sorted(item.history + item.logs, key=lambda event: event.id):
        print_event(event, zone, f"item {event.item_id}  " if len(item.attempts) > 1 else "", "  ")
    if item.truncated:
        print(f"  Only the latest entries are shown. For all: maestro-queues logs --item {item.id} --limit 0")
    for comment in item.comments:
        print_block(printable(f"Comment by {comment.author}, {local(comment.created_at, zone)}"), comment.text)


def print_instance(instance: InstanceView, zone: tzinfo) -> None:
    fault = instance.fault
    say(f"Instance {instance.id} of the {instance.role} {instance.name}: {instance.status}")
    print_facts(
        {
            "Item": instance.item_id,
            "Dispatch": instance.dispatch_id,
            "Mark": instance.mark,
            "Diagram version": instance.digest[:12],
            "Worker": instance.worker_id,
            "Recoveries": instance.recoveries or None,
            "Started": local(instance.started_at, zone),
            "Ended": local(instance.ended_at, zone),
            "At": ", ".join(instance.active),
            "Path": describe_path(instance),
        }
    )
    if fault is not None:
        print_block(printable(f"Fault at {fault['element']}" if fault["element"] else "Fault"), fault["message"])
    if instance.waits:
        print("\nWaiting for")
        print_table((), [(wait.element, in_zone(wait.description, zone)) for wait in instance.waits], "  ")
    print_block("Variables", instance.variables)


def print_event(event: EventView, zone: tzinfo, subject: str = "", indent: str = "") -> None:
    first, *others = event.told_in(zone).splitlines() or [""]
    place = f"[{event.element}] " if event.element else ""
    say(f"{indent}{local(event.at, zone)}  {event.level:<7}  {subject}{place}{first}  ({event.agent}@{event.machine})")
    for line in others:
        say(f"{indent}    {line}")


def describe_path(instance: InstanceView) -> str:
    latest = [f"{element} ({note})" if note else element for element, note in instance.steps[-_LATEST_STEPS:]]
    return " > ".join(["…"] * (len(instance.path) > _LATEST_STEPS) + latest)


def _note(item: ItemView, zone: tzinfo) -> str:
    notes = [
        item.in_doubt and f"in doubt about {item.in_doubt}",
        "overdue" if item.overdue else None,
        f"postponed until {local(item.postpone_until, zone)}" if item.is_postponed else None,
        item.waiting_for and f"waiting for {in_zone(item.waiting_for, zone)}",
        item.progress if item.status == "in_progress" else None,
        f"{item.failure.type}: {item.failure.reason}" if item.failure else None,
    ]
    return shortened("; ".join(filter(None, notes)))
