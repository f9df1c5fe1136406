"""Many alerts of one event, worded as one message. It is plain text, and its subject quotes no item's data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Row

from maestro_queues.errors import MaestroError
from maestro_queues.operations.alerts.contents import data_of, link, subject_of
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.causes import with_causes
from maestro_queues.operations.commands.dispatching import GetDispatch
from maestro_queues.operations.results import result_file
from maestro_queues.project.folder import Project
from maestro_queues.queues.queue import list_queues

_LISTED = 20
_EXAMPLES = 3
_LONGEST_LINE = 500
_MOST_ATTACHED_BYTES = 10 * 1024 * 1024
_TITLES = {
    "item.successful": ("item succeeded", "items succeeded"),
    "item.failed": ("item failed", "items failed"),
    "item.in_doubt": ("item is in doubt", "items are in doubt"),
    "item.at_risk": ("item may miss its deadline", "items may miss their deadlines"),
    "item.overdue": ("item has passed its deadline", "items have passed their deadlines"),
    "queue.paused": ("queue was paused", "pauses of queues"),
    "queue.stalled": ("queue is not moving", "standstills of queues"),
    "dispatch.faulted": ("dispatch faulted", "dispatches faulted"),
    "dispatch.rejected_rows": ("dispatch rejected rows", "dispatches rejected rows"),
    "dispatch.finished": ("dispatch finished", "dispatches finished"),
    "task.opened": ("task waits for a decision", "tasks wait for a decision"),
}


@dataclass(frozen=True)
class Message:
    subject: str
    body: str
    files: dict[str, bytes] = field(default_factory=dict)


def gathered(caller: Caller, alerts: Sequence[Row[Any]], *, with_results: bool = False) -> Message:
    event = alerts[0].event
    with caller.read() as context:
        names = {queue.id: queue.name for queue in list_queues(context.tx)}
        lines = list(_by_cause(context, alerts, names) if event == "item.failed" else _listed(context, alerts, _LISTED))
    queues = sorted({names[alert.queue_id] for alert in alerts if alert.queue_id in names})
    where = f" ({', '.join(queues[:_EXAMPLES])}{', …' * (len(queues) > _EXAMPLES)})" if queues else ""
    subject = f"[{caller.workspace.project.name}] {len(alerts):,} {_TITLES[event][len(alerts) > 1]}{where}"
    files: dict[str, bytes] = {}
    if with_results and event == "dispatch.finished":
        lines += _attach_results(caller, alerts, files)
    return Message(_one_line(subject), "\n".join(lines).strip(), files)


def _by_cause(context: Context, alerts: Sequence[Row[Any]], names: dict[int, str]) -> Iterator[str]:
    found = with_causes(context.tx, [alert.subject_id for alert in alerts])
    causes = {row.id: f"{cause} ({row.failure_type})" for row, cause in found}
    groups: dict[tuple[str, str], list[Row[Any]]] = defaultdict(list)
    for alert in alerts:
        groups[names.get(alert.queue_id, ""), causes.get(alert.subject_id, "No reason is on record")].append(alert)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    for (queue, cause), members in largest[:_LISTED]:
        yield _one_line(f"{len(members):,} in {queue}: {cause}")
        yield from (f"  {line}" for line in _listed(context, members, _EXAMPLES))
        yield ""
    if rest := largest[_LISTED:]:
        yield f"And {sum(len(members) for _, members in rest):,} more, with {len(rest):,} other causes."
    for queue in sorted({queue for queue, _ in groups if queue}):
        if address := link(context.project, "queues", queue, "failures"):
            yield f"All failures: {address}"


def _listed(context: Context, alerts: Sequence[Row[Any]], most: int) -> Iterator[str]:
    for alert, data in zip(alerts, data_of(context, alerts[:most]), strict=False):
        yield _one_line(_describe(context, alert, data))
        if data["url"]:
            yield f"  {data['url']}"
    if len(alerts) > most:
        yield f"And {len(alerts) - most:,} more."


def _describe(context: Context, alert: Row[Any], data: dict[str, Any]) -> str:
    subject = subject_of(alert.event)
    if subject == "queue":
        return f"Queue {data['queue']}: {data['reason'] or 'no reason was given.'}"
    name = f"{subject.capitalize()} {data['id']}"
    if (record := data[subject]) is None:
        return f"{name}, which has since been removed"
    if subject == "dispatch":
        statuses = GetDispatch(dispatch_id=data["id"]).run_in(context).items
        counts = {key: record[key] for key in ("read", "added", "duplicates", "rejected")} | statuses
        told = ", ".join(f"{count:,} {key.replace('_', ' ')}" for key, count in counts.items() if count)
        of = record["dispatcher"] or record["source"]
        return f"{name} ({of}): {told or 'nothing was read'}. {record['error'] or ''}"
    name += f" ({record['reference']})" if record["reference"] else ""
    if subject == "task":
        return f"{name}: {record['title']}{_due(context.project, record['expires_at'])}"
    if alert.event == "item.in_doubt":
        return f"{name}: check whether '{record['in_doubt'] or 'its step'}' took effect, and resolve it"
    if alert.event == "item.failed" and record["failure"]:
        return f"{name}: {record['failure']['reason']}"
    return name + _due(context.project, record["deadline"])


def _due(project: Project, moment: str | None) -> str:
    return f", due {datetime.fromisoformat(moment).astimezone(project.zone):%Y-%m-%d %H:%M %Z}" if moment else ""


def _attach_results(caller: Caller, alerts: Sequence[Row[Any]], files: dict[str, bytes]) -> list[str]:
    """Returns a line for each workbook that is left out."""
    left_out = []
    for dispatch_id in dict.fromkeys(alert.subject_id for alert in alerts):
        try:
            export = result_file(caller, dispatch_id, "xlsx")
            content = b"".join(export.pieces)
        except MaestroError as error:
            left_out.append(_one_line(f"The results of dispatch {dispatch_id} are not attached. {error}"))
            continue
        if len(content) + sum(map(len, files.values())) > _MOST_ATTACHED_BYTES:
            left_out.append(f"The results of dispatch {dispatch_id} are too large to attach. Its page has them.")
        else:
            files[export.file_name] = content
    return left_out


def _one_line(text: str) -> str:
    """Users' text can start no line of its own, and so can pass for none of ours."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text[: 4 * _LONGEST_LINE]).split())
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
