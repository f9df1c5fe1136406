"""Open and close one slot's resources, on the calling thread. Async ones are on the loop that handlers use."""

import asyncio
import inspect
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from maestro_queues.handlers.invoke import Await, as_failure, wait_for
from maestro_queues.handlers.resources import Resource, Resources, Slot, takes
from maestro_queues.handlers.unreachable import UNREACHABLE, is_unreachable

if TYPE_CHECKING:
    from maestro_queues.project.redaction import Redactor

logger = logging.getLogger(__name__)


class OpenResources:
    def __init__(self, slot: Slot, run: Await, redactor: "Redactor | None") -> None:
        self.values = Resources()
        self._slot, self._run, self._redactor = slot, run, redactor
        self._closers: list[tuple[str, Callable[[], object]]] = []

    def open(self, resource: Resource) -> None:
        """Raises only BusinessError or TechnicalError, with text that can be stored."""
        slot = replace(self._slot, bindings=deepcopy(self._slot.bindings), resources=Resources(self.values))
        try:
            made = resource.function() if takes(resource.function, 0) else resource.function(slot)
            self.values[resource.name] = self._enter(resource.name, made)
        except BaseException as error:
            failure = as_failure(error, self._redactor)
            if is_unreachable(error):
                failure.code = UNREACHABLE
            raise failure from None

    def close(self) -> None:
        """Last first. Nothing is raised at a `yield`, so the lines after it need no `finally`."""
        while self._closers:
            name, close = self._closers.pop()
            try:
                close()
            except BaseException:
                logger.warning("The resource '%s' did not close cleanly.", name, exc_info=True)

    def _enter(self, name: str, made: Any) -> Any:
        if isinstance(made, Generator):
            plain: AbstractContextManager[Any] = contextmanager(lambda: made)()
            value = plain.__enter__()
            self._closers.append((name, lambda: plain.__exit__(None, None, None)))
            return value
        if isinstance(made, AsyncGenerator):
            value, close = wait_for(_hold(asynccontextmanager(lambda: made)()), self._run)
            self._closers.append((name, lambda: wait_for(close(), self._run)))
            return value
        return wait_for(made, self._run) if inspect.iscoroutine(made) else made


async def _hold(manager: AbstractAsyncContextManager[Any]) -> tuple[Any, Callable[[], Awaitable[None]]]:
    """One task both enters and leaves it, which task groups and cancel scopes insist on."""
    opened, released = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def live() -> BaseException | None:
        try:
            async with manager as value:
                opened.set_result(value)
                await released.wait()
        except BaseException as error:  # sys.exit() in a task would stop the loop that handlers share.
            return error
        return None

    async def close() -> None:
        released.set()
        if error := await task:
            raise error

    task = asyncio.create_task(live())
    await asyncio.wait([task, opened], return_when=asyncio.FIRST_COMPLETED)
    if not opened.done():
        await close()
    return opened.result(), close
