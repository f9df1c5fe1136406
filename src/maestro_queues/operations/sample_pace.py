"""How quickly a sample-first retry releases its items."""

from pydantic import Field

from maestro_queues.operations.actions import StepChoice
from maestro_queues.operations.command import Input

_LARGEST_BATCH = 5000


class SamplePace(Input):
    sample: int = Field(default=5, ge=1, le=_LARGEST_BATCH, title="Sample size")
    """Retry this many first, and the rest only if they all succeed."""
    batch: int = Field(default=100, ge=1, le=_LARGEST_BATCH, title="Batch size")
    """After the sample, this many at a time."""
    tolerate: int = Field(default=0, ge=0, le=1_000_000, title="Failures allowed later")
    """It stops when more than this many fail after the sample."""
    finished_steps: StepChoice = None
