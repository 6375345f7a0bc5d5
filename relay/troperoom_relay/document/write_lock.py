"""The lock that lets one writer compute an update from text that cannot change meanwhile."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from troperoom_relay.document.commit_queue import CommitQueue
from troperoom_relay.offload import postpone_full_collections


class WriteLock:
    def __init__(self, queue: CommitQueue) -> None:
        self._queue, self._lock = queue, asyncio.Lock()
        self.is_held = False

    @asynccontextmanager
    async def lock_exclusively(self) -> AsyncIterator[None]:
        """Block other updates: inside the block, the text is committed and only the caller changes it.

        Leaving the block waits until what was appended in it is stored, and raises if it could not be.
        """
        async with self._lock:
            self.is_held = True
            try:
                await self._queue.drain_updates()
                with postpone_full_collections():
                    yield
                waiter = self._queue.create_waiter()
            finally:
                self.is_held = False
        if waiter:
            await waiter

    async def wait_until_stored(self) -> None:
        """Wait until all that was received is committed and broadcast, or raise. Do not hold the lock."""
        async with self._lock:
            waiter = self._queue.create_waiter()
        if waiter:
            await waiter
