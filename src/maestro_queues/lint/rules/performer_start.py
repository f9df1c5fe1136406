"""A performer has one start, the process's own, with no trigger but the queue."""

from collections.abc import Iterator

from maestro_queues.diagram.model import Behaviour
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, at, rule
from maestro_queues.patterns.pattern import load_pattern


@rule("error", "performer", through_calls=True)
def check(case: Case) -> Iterator[Violation]:
    diagram = case.diagram
    (expected,) = (node for node in load_pattern().roles["performer"].nodes if node.element == "startEvent")
    cure = "The queue is the trigger: draw one plain start event, and name the file as the queue's performer."
    plain = []
    for start in diagram.starts():
        if any(event.kind == "timer" for event in start.events):
            yield at(start, f"'{start.label}' starts on a timer, with no item to mark. {cure}")
        elif not start.is_bare and start.type != expected.type and start.type not in load_pattern().invented_types:
            yield at(start, f"'{start.label}' has the trigger {start.type}. {cure}")
        else:
            plain.append(start)
    for start in plain[1:]:
        yield at(start, f"'{start.label}' is a second start, and an item takes only one. {cure}")
    for subprocess in diagram.having(Behaviour.SUBPROCESS):
        for start in diagram.starts(subprocess.id):
            if subprocess.id not in diagram.called and (start.event or not start.is_bare):
                yield at(
                    start,
                    f"'{start.label}' is a trigger nested in '{subprocess.label}'. The performer must be outermost: "
                    "move its start to the process itself, and begin the subprocess with a plain one.",
                )
