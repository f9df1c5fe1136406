"""What a running diagram asks of its host, and the errors the host may answer with.

The engine touches no database, clock or network. Whenever a token needs one of them it opens a
request, and stays where it is until the host completes or fails that request.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from maestro_queues.records import read_only_record


@dataclass(frozen=True, kw_only=True, slots=True)
class StepError:
    """A step's failure, as drawn error handlers see it."""

    code: str
    message: str
    detail: str = ""
    business: bool = False
    status: int | None = None
    response: Any = None
    repeatable: bool = True
    """False when the step may already have taken effect: `uipath:retry` then never runs it again."""


@dataclass(frozen=True, kw_only=True, slots=True)
class RoutedError:
    """What became of a step's error, once `uipath:retry` had given up on it."""

    element: str
    occurrence: str
    error: StepError
    named: bool
    """It was taken by a catch that names its very code, rather than by a catch-all or by nothing."""
    secondary: bool
    """It shows in no mark: an earlier error or a refusal had settled the item's fate, or a clean-up step refused."""
    round: int | None = None


@read_only_record
class Request:
    id: str
    """Unique within the instance, never reused, and the same after a restore."""
    element: str
    occurrence: str
    """Tells apart the loop rounds and multi-instance elements of one element, and nothing else.

    It is the same for every try under `uipath:retry`, and for another instance that takes the same path.
    A round over a list is known by its element's value, wherever in the list that stands.
    """


@read_only_record
class Call(Request):
    """Run a Python handler. A bare task takes a dict of variables or None; a typed one takes its `result`."""

    inputs: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """The node's context rows, such as the `name` and `folderPath` of a job."""
    iterator: dict[str, Any] | None = None
    """`{"item": ..., "loopCounter": ...}` of the innermost multi-instance element."""
    withheld: dict[str, Any] | None = None
    """Set in place of `inputs` and `settings` if they use a secret. See `Program.with_secrets`."""


@read_only_record
class RunScript(Call):
    """Run a Python script that may have an effect. The result is what `Program.run_script` gives."""

    script: str
    effect: str | None = None
    """`idempotent` or `once`, if its author declared either."""


@read_only_record
class HttpCall(Request):
    """Send one HTTP request. The result is `{"statusCode", "headers", "body"}`."""

    method: str
    url: str
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    withheld: dict[str, Any] | None = None
    """Set in place of all but `method` if the request uses a secret. See `Program.with_secrets`."""


@read_only_record
class Mark(Request):
    """Mark the instance's item. A mark does not throw: the host always completes it, and judges its values."""

    outcome: Literal["successful", "failed", "postponed"]
    output: Any = None
    analytics: Any = None
    failure_type: Literal["business", "technical"] = "business"
    reason: str = ""
    detail: str = ""
    error_code: str | None = None
    """Of the caught error, when a failure is marked on an error path."""
    until: Any = None
    deadline: Any = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Fault:
    """Why an instance ended without completing."""

    kind: Literal["error", "incident", "deadlock", "step_limit"]
    """`error`: nothing caught it. `incident`: a condition could not be evaluated, or no flow could be taken."""
    element: str
    error: StepError
    item_mark: Mark | None = None
    """Set when an earlier error or a refusal had settled the item's fate. Mark it so, and not by this fault."""


@read_only_record
class Progress(Request):
    text: str


@read_only_record
class AddItems(Request):
    """Add source items to a queue.

    For one item the result is its record as Orchestrator shapes it; for a list it is
    `{"read", "added", "duplicates", "rejected"}`. With `wait`, the result is the last attempt's record.
    """

    queue: str | None
    """None when the node names no queue, and the dispatcher's own applies."""
    items: list[Any]
    single: bool = False
    wait: bool = False
    all_or_nothing: bool | None = None
    """None leaves the choice to the dispatcher's `commit` setting."""
    looped: Any = None
    """What the innermost multi-instance element is at, when one item is added. It may know its row in a file."""


@read_only_record
class Timer(Request):
    """Complete this once `due` has passed. Timer events and the back-off of `uipath:retry` both use it."""

    due: datetime


@read_only_record
class AwaitMessage(Request):
    """The result is the payload of a message with this name and correlation."""

    name: str
    correlation: str | None = None


@read_only_record
class SendMessage(Request):
    name: str
    correlation: str | None = None
    payload: Any = None


@read_only_record
class HumanTask(Request):
    """The result is a dict of the person's answers, with `Action`, `CompletedBy` and `CompletedAt`."""

    title: str
    options: tuple[str, ...] = ()
    inputs: dict[str, Any] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    """The answers that the diagram reads besides the option, each with its declared type."""
    assignee: str | None = None
    exclude: list[str] = field(default_factory=list)
    """Those who may not decide it."""
    priority: str | None = None


REQUEST_KINDS = (Call, RunScript, HttpCall, Mark, Progress, AddItems, Timer, AwaitMessage, SendMessage, HumanTask)
