"""Controls when the garbage collector runs.

A call allocates many objects with almost no cycles, so reference counting frees them when the story changes.
Scanning them in each generation would take a quarter of a call's time. They are instead moved to the oldest
generation unscanned, and a full collection runs after calls have allocated several times the heap's size.
"""

import gc
from collections.abc import Callable

_HEAP_MULTIPLIER = 8
_MIN_OBJECT_BUDGET = 2_000_000
# How many more objects may survive calls before the next full collection.
_object_budget = _MIN_OBJECT_BUDGET


def run_without_gc[T](function: Callable[[], T]) -> T:
    """Call `function` with collection disabled. A context manager could be interrupted before its block."""
    if not gc.isenabled():
        return function()
    try:
        gc.disable()
        return function()
    finally:
        try:
            _promote_new_objects()
        finally:
            gc.enable()


def _promote_new_objects() -> None:
    global _object_budget
    _object_budget -= gc.get_count()[0]
    if _object_budget < 0:
        gc.collect()
        _object_budget = max(_MIN_OBJECT_BUDGET, _HEAP_MULTIPLIER * len(gc.get_objects()))
        return
    # Moves all objects to the oldest generation without scanning them.
    try:
        gc.freeze()
    finally:
        gc.unfreeze()
