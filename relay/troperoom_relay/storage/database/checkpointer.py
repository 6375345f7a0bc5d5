"""Copies SQLite's write-ahead log into the database file without holding up commits."""

import logging
import sqlite3
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

logger = logging.getLogger(__name__)

AUTOCHECKPOINT_PAGES = 10_000
"""SQLite's own checkpoint runs inside a commit. At this size it finds large writes already copied."""
LARGE_WRITE_BYTES = 256 * 1024


class Checkpointer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="checkpoint")
        self._running: Future[None] | None = None

    def start_checkpoint(self) -> None:
        if not self._running or self._running.running() or self._running.done():
            self._running = self._thread.submit(self._run_checkpoint)

    def wait_until_idle(self) -> None:
        if self._running:
            self._running.result()

    def close(self) -> None:
        self._thread.shutdown()

    def _run_checkpoint(self) -> None:
        try:
            with closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=rw", uri=True)) as connection:
                connection.executescript("PRAGMA fullfsync=ON; PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as error:
            logger.warning("A checkpoint failed, and is left to a later commit: %s", error)
