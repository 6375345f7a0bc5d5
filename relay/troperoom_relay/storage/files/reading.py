"""Reads a file for a caller that cannot try again later."""

import asyncio
import time

from troperoom_project.files.atomic import FileBusyError
from troperoom_protocol.errors import AppError
from troperoom_relay.storage.files.base import FileStore, StoredFile

BUSY_TIMEOUT_SECONDS = 5
BUSY_RETRY_SECONDS = 0.1


async def read_when_complete(store: FileStore, account: str, location: str) -> StoredFile:
    """Wait for another program to finish writing the file. Raises "file_busy" if it does not."""
    deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
    while True:
        try:
            return await store.read_file(account, location)
        except FileBusyError:
            if time.monotonic() > deadline:
                raise AppError("file_busy") from None
        await asyncio.sleep(BUSY_RETRY_SECONDS)
