"""The SpiffWorkflow plugin, which runs Maestro diagrams. It touches no database or network, and is told the time."""

from maestro_queues.engine.instance import Instance
from maestro_queues.engine.program import CannotRun, Program, load_program
from maestro_queues.engine.requests import (
    AddItems,
    AwaitMessage,
    Call,
    Fault,
    HttpCall,
    HumanTask,
    Mark,
    Progress,
    Request,
    RunScript,
    SendMessage,
    StepError,
    Timer,
)
from maestro_queues.engine.snapshot import BadSnapshot, restore_snapshot, take_snapshot
from maestro_queues.engine.workflow import MaestroWorkflow

__all__ = [
    "AddItems",
    "AwaitMessage",
    "BadSnapshot",
    "Call",
    "CannotRun",
    "Fault",
    "HttpCall",
    "HumanTask",
    "Instance",
    "MaestroWorkflow",
    "Mark",
    "Program",
    "Progress",
    "Request",
    "RunScript",
    "SendMessage",
    "StepError",
    "Timer",
    "load_program",
    "restore_snapshot",
    "take_snapshot",
]
