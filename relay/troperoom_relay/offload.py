"""Keeps work that grows with a document's size off the event loop."""

import asyncio
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Work on this many characters takes a few milliseconds. Below it, a thread costs more than it saves.
MAX_INLINE_SIZE = 64 * 1024
_FREED_AT_ONCE = 5000
_NEVER = 2**30
_saved_thresholds: list[int] = []


async def run_by_size[T, *Args](size: int, function: Callable[[*Args], T], *args: *Args) -> T:
    """Call `function` inline if `size`, in characters or bytes, is small, and in a thread otherwise.

    A thread helps only where `function` releases the GIL: each C call in it must be short or release it.
    """
    return function(*args) if size <= MAX_INLINE_SIZE else await asyncio.to_thread(function, *args)


def clear_in_slices(*lists: list[Any]) -> None:
    """Empty long lists from a thread. Freeing one at once holds the GIL until its last item is gone."""
    for items in lists:
        while items:
            del items[-_FREED_AT_ONCE:]


@contextmanager
def postpone_full_collections() -> Iterator[None]:
    """A full garbage collection holds the GIL while it visits every temporary object of a large change.

    Blocks on the event loop may overlap. The threshold is restored when the last of them ends.
    """
    young, middle, old = gc.get_threshold()
    _saved_thresholds.append(old)
    gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        gc.set_threshold(*gc.get_threshold()[:2], _saved_thresholds.pop())
