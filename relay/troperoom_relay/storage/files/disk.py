"""Runs file-system calls so that one that hangs blocks neither the event loop, other files nor the exit."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from troperoom_protocol.errors import AppError, ErrorCode

TIMEOUT_SECONDS = 5
_GROWTH_INTERVAL_SECONDS = 0.005
_IDLE_THREAD_SECONDS = 10


class Disk:
    """A pool of daemon threads that grows only while calls are waiting.

    ThreadPoolExecutor has a fixed size, and joins its threads when the process exits.
    """

    def __init__(self) -> None:
        self.stalled: set[str] = set()
        """The keys of calls that have timed out and not yet returned."""
        self._queue: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._growth_timer: asyncio.TimerHandle | None = None

    async def run[T](
        self,
        key: str,
        work: Callable[[], T],
        code: ErrorCode,
        description: str,
        timeout_seconds: float = TIMEOUT_SECONDS,
    ) -> T:
        """Return `work()`, or raise an AppError that begins with `description`.

        After a timeout `work` may still finish. Until then, calls with the same `key` fail at once.
        """
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        if key not in self.stalled:
            self._queue.put(partial(_complete_future, future, work))
            self._growth_timer = self._growth_timer or loop.call_later(
                _GROWTH_INTERVAL_SECONDS, self._grow_pool
            )
            future.add_done_callback(asyncio.Future.exception)  # Its caller may have stopped waiting.
            await asyncio.wait([future], timeout=timeout_seconds)
            if not future.done():
                self.stalled.add(key)
                future.add_done_callback(lambda _: self.stalled.discard(key))
        if not future.done():
            raise AppError(
                "disk_timeout", f"{description}: the disk has not answered in {timeout_seconds} s."
            )
        try:
            return future.result()
        except FileNotFoundError:
            raise AppError(
                "file_missing", f"{description}: it does not exist, or was moved or renamed."
            ) from None
        except FileExistsError:
            raise AppError("file_exists") from None
        except OSError as error:
            raise AppError(code, f"{description}: {error.strerror}.") from None

    def _grow_pool(self) -> None:
        self._growth_timer = None
        if not self._queue.empty():
            threading.Thread(target=self._run_jobs, name="disk", daemon=True).start()
            self._growth_timer = asyncio.get_running_loop().call_later(
                _GROWTH_INTERVAL_SECONDS, self._grow_pool
            )

    def _run_jobs(self) -> None:
        with suppress(Empty):
            while True:
                self._queue.get(timeout=_IDLE_THREAD_SECONDS)()


def _complete_future[T](future: asyncio.Future[T], work: Callable[[], T]) -> None:
    try:
        complete = partial(future.set_result, work())
    except Exception as error:
        complete = partial(future.set_exception, error)
    with suppress(RuntimeError):  # The event loop has closed.
        future.get_loop().call_soon_threadsafe(complete)
