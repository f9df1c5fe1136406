"""Long polling. Those who wait for the same items stand in line, and only the first asks the database."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary


class LongPoll:
    """Belongs to the event loop that makes it. `announce` and `close` may be called from any thread."""

    def __init__(self) -> None:
        self.closed = False
        self.next_change = asyncio.Event()
        """Take it before looking for work, so that a change during the look is not missed."""
        self._loop = asyncio.get_running_loop()
        self._lines: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def announce(self) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._wake)

    def close(self) -> None:
        """Send everyone away with an empty answer, as the server is stopping."""
        self.closed = True
        self.announce()

    @asynccontextmanager
    async def first_in_line(self, wanted: Hashable, patience: float) -> AsyncIterator[None]:
        """Enters at this waiter's turn, or out of turn once its patience is over."""
        line = self._lines.setdefault(wanted, asyncio.Lock())
        first = False
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                first = await line.acquire()
        try:
            yield
        finally:
            if first:
                line.release()

    def _wake(self) -> None:
        passed, self.next_change = self.next_change, asyncio.Event()
        passed.set()
