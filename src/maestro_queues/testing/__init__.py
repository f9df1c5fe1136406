"""The real runtime on a throw-away database: the `maestro` fixture of pytest, and the `try` command's one run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maestro_queues.testing.maestro import Maestro
    from maestro_queues.testing.replaying import Step, findings_in, replay

__all__ = ["Maestro", "Step", "findings_in", "replay"]


def __getattr__(name: str) -> Any:
    # pytest imports this package in every run, also in projects that never ask for the fixture.
    if name == "Maestro":
        from maestro_queues.testing.maestro import Maestro

        return Maestro
    if name in __all__:
        return getattr(import_module("maestro_queues.testing.replaying"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
