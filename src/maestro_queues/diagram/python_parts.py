"""What SpiffWorkflow's dialect adds to a node and to an event."""

from dataclasses import dataclass
from typing import NamedTuple

from maestro_queues.expressions.python_text import PythonText


class DataObject(NamedTuple):
    id: str
    levels: int
    """How many subprocesses lie between the node and the scope that declares it."""


@dataclass(frozen=True, kw_only=True, slots=True)
class PythonEvent:
    payload: PythonText | None = None
    """What a throw sends."""
    variable: str | None = None
    """Where a catch keeps what it receives."""
    carries_data: bool = False
    """A message in a file with none of Spiff's extensions: the task's data is its payload."""
    paths: tuple[tuple[str, PythonText], ...] = ()
    """Each correlation property of a message, and how it is read from the payload."""
    expected: tuple[tuple[str, PythonText], ...] = ()
    """Correlation properties that a catch works out from the task's data."""


@dataclass(frozen=True, kw_only=True, slots=True)
class PythonParts:
    """Every node of a Python diagram has one."""

    prescript: PythonText | None = None
    postscript: PythonText | None = None
    scripts_on_rounds: bool = False
    """Whether those two run around each round of a loop, and not around the whole of it."""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """The input and output specification: the only variables that enter the task, and that leave it."""
    process_inputs: tuple[str, ...] = ()
    process_outputs: tuple[str, ...] = ()
    """On a start event, the same for its process."""
    objects_declared: tuple[str, ...] = ()
    """On a start event, the data objects of its scope."""
    objects_read: tuple[DataObject, ...] = ()
    objects_written: tuple[DataObject, ...] = ()
    loop_output: str | None = None
    input_item: str | None = None
    output_item: str | None = None
    variable: str | None = None
    """Where a user task keeps its answers."""
    form_file: str | None = None
    form_fields: tuple[tuple[str, str], ...] = ()
    """The id and type of each field of a form that is written out in the diagram."""
    problems: tuple[str, ...] = ()
    """Why it cannot run. Each continues a sentence that names the node."""

    @property
    def scripts(self) -> tuple[PythonText, ...]:
        return tuple(each for each in (self.prescript, self.postscript) if each)
