"""Which diagram a page shows, and what is laid over it."""

from collections import defaultdict

from markupsafe import Markup

from maestro_queues.console.visit import Visit
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.model import Behaviour
from maestro_queues.drawing.figure import draw
from maestro_queues.drawing.markup import tag
from maestro_queues.drawing.overlay import Count, Overlay
from maestro_queues.errors import Invalid
from maestro_queues.operations.commands.queues import QueueView
from maestro_queues.operations.elements import ElementCounts
from maestro_queues.operations.views import InstanceView
from maestro_queues.project.folder import Project
from maestro_queues.runtime.deployment import diagram_of
from maestro_queues.runtime.versions import stored_diagram

_NOTES = {
    "deferred": "It put the item off",
    "reused": "It did not run: its result from an earlier attempt was used",
}


def picture_of_run(visit: Visit, instance: InstanceView) -> Markup:
    """On the version that the instance began with."""
    diagram = _stored(visit, instance.digest)
    # A deadline on a task's border is armed, but the task is where the instance waits.
    watchers = {
        node.id
        for node in diagram.nodes.values()
        if node.attached_to or (node.kind == "startEvent" and node.scope is not None)
    }
    waiting = {wait.element: f"For {wait.description}" for wait in instance.waits if wait.element not in watchers}
    running = {each: "" for each in instance.active if each not in waiting and each not in watchers}
    failed = _failures(diagram, instance)
    overlay = Overlay(
        path=instance.path,
        flows=instance.flows,
        taken={each.element: _NOTES[each.note] for each in instance.notes if each.note in _NOTES},
        skipped=set(instance.path) - {element for element, note in instance.steps if note != "skipped"},
        running=running,
        waiting=waiting,
        failed=failed,
    )
    # A narrow screen is scrolled to it.
    focus = next(iter([*waiting, *running, *reversed(failed)]), "")
    return tag("div", draw(diagram, overlay), data_focus=focus)


def _failures(diagram: Diagram, instance: InstanceView) -> dict[str, str]:
    """The nearer to the cause, the later."""
    failed = {}
    entered = [diagram.nodes[each] for each in dict.fromkeys(instance.path) if each in diagram.nodes]
    if instance.mark == "failed":
        marks = [node for node in entered if node.behaviour is Behaviour.MARK]
        if marks and marks[0].mark in ("failed", None):
            failed[marks[0].id] = "It marked the item failed"
        # A caught error leaves no fault behind. It shows as the one task that the run entered and never left.
        unfinished = [
            node
            for node in entered
            if node.is_activity
            and not diagram.children(node.id)
            and (flows := diagram.outgoing(node.id))
            and not any(flow.id in instance.flows for flow in flows)
        ]
        if len(unfinished) == 1 and any(node.behaviour is Behaviour.CATCH_ERROR for node in entered):
            failed[unfinished[0].id] = "It raised an error, which the diagram caught"
    latest_notes = dict(instance.steps)
    failed |= {element: "It reported a failure" for element, note in latest_notes.items() if note == "refused"}
    if instance.fault and instance.fault["element"]:
        failed[instance.fault["element"]] = instance.fault["message"]
    return failed


def picture_of_queue(visit: Visit, queue: QueueView, found: ElementCounts) -> Markup | None:
    diagram = _stored(visit, found.digest) if found.digest else performer_of(visit.workspace.project, queue)
    if diagram is None or not queue.has_performer:
        return None
    counts: dict[str, list[Count]] = defaultdict(list)
    for node in diagram.nodes.values():
        passed, faulted = found.passed.get(node.id, 0), found.failed.get(node.id, 0)
        failed = passed if node.mark == "failed" else faulted
        passed = max(passed - failed, 0)
        # A run that a caught error or a timer took out of a task entered it, but did not pass it.
        if node.is_activity and (flows := diagram.outgoing(node.id)):
            passed = min(passed, sum(found.flows.get(flow.id, 0) for flow in flows))
        counts[node.id] = [
            Count(number=passed, kind="passed"),
            Count(number=found.running.get(node.id, 0), kind="running"),
            Count(number=0 if node.attached_to else found.waiting.get(node.id, 0), kind="waiting"),
            Count(number=failed, kind="failed"),
        ]
    return draw(diagram, Overlay(flows=found.flows.keys(), counts=counts))


def performer_of(project: Project, queue: QueueView) -> Diagram | None:
    """The file as it is now, for when nothing has run."""
    settings = project.find_queue(queue.name)
    try:
        return diagram_of(project, "performer", queue.name) if settings and settings.performer else None
    except Invalid:
        return None


def _stored(visit: Visit, digest: str) -> Diagram:
    with visit.read() as tx:
        return stored_diagram(tx, digest)
