"""The real runtime on a throw-away database: the `maestro` fixture of pytest, and the `try` command's one run."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maestro_queues.testing.maestro import Maestro

__all__ = ["Maestro"]


def __getattr__(name: str) -> Any:
    # pytest imports this package in every run, also in projects that never ask for the fixture.
    if name == "Maestro":
        from maestro_queues.testing.maestro import Maestro

        return Maestro
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
