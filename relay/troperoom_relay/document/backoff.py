"""Delays between the retries of a failing file operation."""

import random

_FIRST_RETRY_SECONDS = 2
_MAX_RETRY_FACTOR = 16
_JITTER_RATIO = 0.25


def get_retry_seconds(failure_count: int, poll_seconds: float) -> float:
    """Return the delay after `failure_count` failures in a row: it doubles, up to a limit."""
    return max(_FIRST_RETRY_SECONDS, poll_seconds) * min(1 << failure_count - 1, _MAX_RETRY_FACTOR)


def add_jitter(seconds: float) -> float:
    """Randomise `seconds`, so that rooms that failed together do not retry together."""
    return seconds * random.uniform(1 - _JITTER_RATIO, 1 + _JITTER_RATIO)
