"""A BPMN file as typed records. Elements refer to each other by id, and every one knows its line."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from maestro_queues.diagram.python_parts import PythonEvent, PythonParts

DiagramRole = Literal["performer", "dispatcher"]
MarkKind = Literal["successful", "failed", "postponed"]

TASKS = frozenset(
    {"task", "serviceTask", "sendTask", "receiveTask", "userTask", "manualTask", "scriptTask", "businessRuleTask"}
    | {"callActivity"}
)
SUBPROCESSES = frozenset({"subProcess", "transaction", "adHocSubProcess"})
GATEWAYS = frozenset({"exclusiveGateway", "parallelGateway", "inclusiveGateway", "eventBasedGateway", "complexGateway"})
EVENTS = frozenset({"startEvent", "endEvent", "boundaryEvent", "intermediateCatchEvent", "intermediateThrowEvent"})

_ITEM_ROWS = ("itemdata", "items", "queueitems", "body")


def qualified(call: str | None, name: str) -> str:
    """What an element or a variable of a called process goes by, seen from outside the call."""
    return name if call is None else f"{call}/{name}"


class Behaviour(StrEnum):
    """What a node does when a token reaches it. Whatever it is, the node's output rows apply afterwards."""

    START = "start"
    """The start of the process or of a plain subprocess. A message or timer on it is released at once."""
    END = "end"
    PASS = "pass"
    ASSIGN = "assign"
    HANDLER = "handler"
    MARK = "mark"
    PROGRESS = "progress"
    ADD = "add"
    SCRIPT = "script"
    DECISION = "decision"
    """A business rule task whose decision has been found. Until then it is a handler's."""
    HTTP = "http"
    HUMAN = "human"
    SEND_MESSAGE = "send_message"
    AWAIT_MESSAGE = "await_message"
    """A receive task, a catch event, a boundary event or the start of an event subprocess."""
    TIMER = "timer"
    """A catch event, a boundary event or the start of an event subprocess."""
    CATCH_ERROR = "catch_error"
    """A boundary event or the start of an event subprocess."""
    THROW_ERROR = "throw_error"
    CATCH_EVENT = "catch_event"
    """A signal, an escalation, a condition, or several events of any kind that can be waited for."""
    THROW_EVENT = "throw_event"
    """Signals and escalations. With a message among them it is a `SEND_MESSAGE`, which has an effect."""
    COMPENSATE = "compensate"
    CATCH_COMPENSATION = "catch_compensation"
    """A boundary event or the start of an event subprocess. It says how a finished step is undone."""
    CANCEL = "cancel"
    CATCH_CANCEL = "catch_cancel"
    TERMINATE = "terminate"
    """Ends every token of its own scope. A subprocess that is terminated completes normally."""
    LINK_THROW = "link_throw"
    LINK_CATCH = "link_catch"
    SUBPROCESS = "subprocess"
    EVENT_SUBPROCESS = "event_subprocess"
    EXCLUSIVE = "exclusive"
    PARALLEL = "parallel"
    INCLUSIVE = "inclusive"
    EVENT_GATEWAY = "event_gateway"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True, kw_only=True, slots=True)
class Variable:
    id: str
    name: str
    type: str
    direction: Literal["input", "output", "inputOutput"]
    default: str | None = None
    """As written. An empty default is None."""
    schema: str | None = None
    """The declaration's text, which is a JSON Schema and never a value."""
    element: str | None = None
    scope: str | None = None
    """The subprocess that declares it. At run time all ids share one namespace."""
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class Binding:
    id: str
    name: str
    default: str | None = None
    resource: str | None = None
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class Row:
    """A `uipath:input` or `uipath:output`."""

    name: str
    value: str | None
    """An input's `value` or an output's `source`, else the element's text, else None."""
    type: str = ""
    target: str | None = None
    var: str | None = None
    options: str | None = None
    custom: bool = False
    line: int = 0

    @property
    def is_json(self) -> bool:
        """Whether the value is meant as a JSON object or list, whose string leaves may be expressions."""
        declared = self.type in ("json", "jsonSchema", "object", "array") or self.target in ("body", "bodyField")
        return (declared or not self.type) and (self.value or "").lstrip()[:1] in ("{", "[")

    @property
    def is_body(self) -> bool:
        """Whether it holds all of a step's arguments, and not just one."""
        is_named_so = self.name in ("args", "body", "ItemData") or self.name.endswith("Arguments")
        return self.target == "body" or (is_named_so and self.type != "python")

    @property
    def data(self) -> Any:
        """The value as JSON where it is meant as JSON and parses, else as written."""
        try:
            return json.loads(self.value or "") if self.is_json else self.value
        except (ValueError, RecursionError):
            return self.value


@dataclass(frozen=True, kw_only=True, slots=True)
class Wrapper:
    """A node's `uipath:activity`, `uipath:event` or `uipath:mapping`."""

    tag: str
    type: str | None
    version: str | None = None
    """The type's version. The wrapper's own says v1 whatever it holds."""
    context: tuple[Row, ...] = ()
    inputs: tuple[Row, ...] = ()
    outputs: tuple[Row, ...] = ()
    skip_condition: str | None = None
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class EventDefinition:
    kind: str
    """`message`, `timer`, `error`, `terminate`, `link`, `signal`, `escalation`, `conditional`, `compensate`..."""
    ref: str | None = None
    """`errorRef`, `messageRef`, `signalRef` or `escalationRef`, without a namespace's prefix."""
    name: str | None = None
    """The link's name, or that of the message, signal, error or escalation referred to."""
    code: str | None = None
    """The error's or escalation's code, else its name, else its id. None if none is referred to."""
    lacks_code: bool = False
    """What it refers to declares no code."""
    condition: str | None = None
    activity: str | None = None
    """The one step that a compensation event undoes."""
    timer_kind: Literal["duration", "date", "cycle"] | None = None
    timer_text: str | None = None
    python: PythonEvent | None = None
    line: int = 0

    @property
    def caught_codes(self) -> tuple[str | None, ...]:
        """What a catch of it takes. None is every error, or every escalation."""
        return (self.code, None) if self.lacks_code else (self.code,)


@dataclass(frozen=True, kw_only=True, slots=True)
class MultiInstance:
    sequential: bool
    collection: str | None = None
    element: str | None = None
    """`inputElement`: `iterator[0]`, or an alias such as `item`."""
    cardinality: str | None = None
    completion_condition: str | None = None
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class StandardLoop:
    """Repeats while its condition holds, at most `maximum` times. With no condition it runs `maximum` times."""

    condition: str | None = None
    test_before: bool = False
    maximum: str | None = None
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class Retry:
    """`uipath:retry`. Numbers and durations are as written; `retry_schedule` reads them."""

    max_count: str | None = None
    backoff: str | None = None
    exponential: bool = False
    base: str | None = None
    max_duration: str | None = None
    all_errors: bool = False
    refs: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class ErrorMapping:
    """One row of `uipath:errorMapping`. A node holds them in order of priority, lowest number first."""

    ref: str | None
    code: str | None
    condition: str | None = None
    detail: str | None = None
    retryable: bool = False
    priority: int = 0
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True)
class DecisionRef:
    name: str
    """A literal, or an expression that reads bindings."""
    variable: str | None = None
    """Camunda's `resultVariable`."""
    shape: str = "value"


@dataclass(frozen=True, kw_only=True, slots=True)
class Flow:
    id: str
    source: str
    target: str
    name: str = ""
    condition: str | None = None
    """None when there is no condition, or an empty one."""
    scope: str | None = None
    call: str | None = None
    documentation: str = ""
    line: int = 0


@dataclass(frozen=True, kw_only=True, slots=True, eq=False)
class Node:
    id: str
    kind: str
    """The BPMN tag in lower camel case: `serviceTask`, `boundaryEvent`."""
    name: str = ""
    line: int = 0
    scope: str | None = None
    """The id of the subprocess around it, or None in the process itself."""
    call: str | None = None
    """The call activity whose process it belongs to, or None in the diagram's own."""
    behaviour: Behaviour = Behaviour.UNSUPPORTED
    mark: MarkKind | None = None
    """What a mark does. None on a `SetTransactionStatus` whose status is not a known literal."""
    wrapper: Wrapper | None = None
    events: tuple[EventDefinition, ...] = ()
    default: str | None = None
    attached_to: str | None = None
    associated: tuple[str, ...] = ()
    """For a compensation boundary event, the elements that associations tie it to."""
    interrupting: bool = True
    """For a boundary event or the start of an event subprocess. Errors always interrupt."""
    triggered_by_event: bool = False
    script: str | None = None
    script_format: str | None = None
    script_version: str | None = None
    loop: MultiInstance | StandardLoop | None = None
    retry: Retry | None = None
    error_mappings: tuple[ErrorMapping, ...] = ()
    decision: DecisionRef | None = None
    python: PythonParts | None = None
    """None unless the diagram's language is Python."""
    documentation: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    """Every XML attribute. Those in UiPath's namespace are named `uipath:taskType`."""

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def own_id(self) -> str:
        """Its id in its own file."""
        return self.id if self.call is None else self.id[len(self.call) + 1 :]

    @property
    def is_for_compensation(self) -> bool:
        return self.attributes.get("isForCompensation", "").strip() in ("true", "1")

    @property
    def caught_codes(self) -> tuple[str | None, ...]:
        return tuple(code for event in self.events for code in event.caught_codes)

    @property
    def may_call(self) -> bool:
        """Whether it is the kind of step that runs another process."""
        return self.type == "Orchestrator.StartAgenticProcess" or (self.kind == "callActivity" and self.is_bare)

    @property
    def is_task(self) -> bool:
        """A call that runs a process is a subprocess, whatever its tag."""
        return self.kind in TASKS and self.behaviour is not Behaviour.SUBPROCESS

    @property
    def type(self) -> str | None:
        return self.wrapper.type if self.wrapper else None

    @property
    def event(self) -> EventDefinition | None:
        return self.events[0] if self.events else None

    @property
    def inputs(self) -> tuple[Row, ...]:
        return self.wrapper.inputs if self.wrapper else ()

    @property
    def outputs(self) -> tuple[Row, ...]:
        return self.wrapper.outputs if self.wrapper else ()

    @property
    def context(self) -> tuple[Row, ...]:
        return self.wrapper.context if self.wrapper else ()

    @property
    def skip_condition(self) -> str | None:
        return self.wrapper.skip_condition if self.wrapper else None

    @property
    def is_activity(self) -> bool:
        return self.kind in TASKS or self.kind in SUBPROCESSES

    @property
    def is_bare(self) -> bool:
        """Whether it has no type that says what it does. A mapping of variables is not such a type."""
        return self.type is None or self.type.startswith("BPMN.") or self.type == "uipath:Activity"

    def setting(self, *names: str) -> str | None:
        """The first of these context rows that has a value."""
        return next((row.value for name in names for row in self.context if row.name == name and row.value), None)

    def argument(self, name: str) -> Any:
        """An input, whether it is a row of its own, a key of a JSON body or a context row. Letter case is ignored."""
        wanted = name.casefold()
        for row in (*self.inputs, *self.context):
            if row.name.casefold() == wanted and row.value:
                return row.data
            if isinstance(body := row.data, dict):
                for key, value in body.items():
                    if key.casefold() == wanted:
                        return value
        return None

    @property
    def queue(self) -> str | None:
        """The queue that an add names: a literal or an expression."""
        return self.setting("queueName", "name", "queue")

    @property
    def adds_in_bulk(self) -> bool:
        return self.is_bare or self.type == "Orchestrator.BulkAddQueueItems"

    @property
    def item_data(self) -> Any:
        """What an add is given: an item, a list of them or an expression. None if no one row holds it."""
        if self.adds_in_bulk and (listed := self.argument("QueueItems") or self.argument("Items")):
            return listed
        rows = (row for row in (*self.inputs, *self.context) if row.value)
        return next((row.data for row in rows if row.name.casefold() in _ITEM_ROWS or row.target == "body"), None)

    @property
    def message_name(self) -> str:
        return self.setting("name") or (self.event.name if self.event else None) or self.label


@dataclass(frozen=True, kw_only=True, slots=True)
class Problem:
    """Something that keeps a diagram from running. The message names the cause and the cure."""

    element: str
    line: int
    message: str
