"""BPMN files as a typed model with line numbers, shared by the validator, the engine and the drawing."""

from maestro_queues.diagram.behaviour import BUILT_IN_TYPES, is_named, named_marks, plain_name
from maestro_queues.diagram.document import MAX_BYTES, DiagramError
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.layout import Artifact, Bounds, Connector, Edge, Layout, Shape
from maestro_queues.diagram.model import (
    Behaviour,
    Binding,
    ErrorMapping,
    EventDefinition,
    Flow,
    MultiInstance,
    Node,
    Outcome,
    Problem,
    Retry,
    Row,
    StandardLoop,
    Variable,
    Wrapper,
)
from maestro_queues.diagram.obstacles import (
    bad_connections,
    bad_starts,
    bad_timers,
    dangling_references,
    problems,
    unsupported,
)
from maestro_queues.diagram.reader import parse_diagram, read_diagram
from maestro_queues.diagram.timers import RetrySchedule, Schedule, parse_iso_duration, parse_timer, retry_schedule

__all__ = [
    "BUILT_IN_TYPES",
    "MAX_BYTES",
    "Artifact",
    "Behaviour",
    "Binding",
    "Bounds",
    "Connector",
    "Diagram",
    "DiagramError",
    "Edge",
    "ErrorMapping",
    "EventDefinition",
    "Flow",
    "Layout",
    "MultiInstance",
    "Node",
    "Outcome",
    "Problem",
    "Retry",
    "RetrySchedule",
    "Row",
    "Schedule",
    "Shape",
    "StandardLoop",
    "Variable",
    "Wrapper",
    "bad_connections",
    "bad_starts",
    "bad_timers",
    "dangling_references",
    "is_named",
    "named_marks",
    "parse_diagram",
    "parse_iso_duration",
    "parse_timer",
    "plain_name",
    "problems",
    "read_diagram",
    "retry_schedule",
    "unsupported",
]
