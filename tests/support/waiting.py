"""Polls a condition. The timeout is long enough that only a defect reaches it."""

import asyncio
import inspect
import socket
import time

WAIT_TIMEOUT_SECONDS = 40


async def wait_until(condition, description=""):
    """Return the first truthy value of `condition`, which may be a coroutine function."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, _describe_timeout(condition, description)
        await asyncio.sleep(0.01)


def wait_until_blocking(condition, description=""):
    """`wait_until`, for tests that are not coroutines."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, _describe_timeout(condition, description)
        time.sleep(0.01)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _describe_timeout(condition, description):
    return f"timed out: {description or inspect.getsource(condition).strip()}"
