"""The database connection. Transactions run one at a time on a thread of their own."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Concatenate

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from troperoom_protocol.errors import AppError
from troperoom_protocol.extras import report_missing_extra
from troperoom_relay.storage.database.checkpointer import (
    AUTOCHECKPOINT_PAGES,
    LARGE_WRITE_BYTES,
    Checkpointer,
)

logger = logging.getLogger(__name__)

_MIGRATION_LOCK = 0x74726F70
# A node that freezes in a transaction must not keep its rows locked against the node that takes over.
# It is set in each transaction, because a pooler rejects it at start-up and does not keep session settings.
_IDLE_TRANSACTION_TIMEOUT_MS = 4000
_POSTGRESQL_CONNECT_ARGS = {
    # Under transaction pooling, a prepared statement would stay on a server connection that others then use.
    "prepare_threshold": None,
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
}


class Database:
    def __init__(self, address: Path | str) -> None:
        """Open a SQLite file or a PostgreSQL URL, and create or migrate the tables."""
        self._is_sqlite = isinstance(address, Path)
        self._engine = (
            _create_sqlite_engine(address)
            if isinstance(address, Path)
            else _create_postgresql_engine(address)
        )
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")
        self._checkpointer = Checkpointer(address) if isinstance(address, Path) else None
        name = address if self._is_sqlite else self._engine.url.database
        try:
            self._connection = self._engine.connect()
            self.run_blocking(_run_migrations)
        except CommandError:
            raise AppError("bad_file", f"The database {name} is from a newer Troperoom. Upgrade.") from None
        except DBAPIError as error:
            raise AppError("bad_file", f"The database {name} cannot be opened: {error.orig}") from None

    async def run[**P, T](
        self, work: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work(connection, …)` in one transaction.

        After a "storage_failed" error nothing was stored. After "unavailable" the outcome is unknown.
        """
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, self._run_transaction, lambda connection: work(connection, *args, **kwargs)
            )
        except DataError:
            raise AppError("bad_request", "The request holds a character that cannot be stored.") from None
        except DBAPIError as error:
            # PostgreSQL's further lines may quote a row.
            cause = str(error.orig).partition("\n")[0]
            logger.error("The database failed: %s", cause)
            if error.connection_invalidated or self._connection.invalidated:
                raise AppError("unavailable") from None
            message = f"The relay could not store the change ({cause}). Check its disk."
            raise AppError("storage_failed", message) from None

    def record_write(self, byte_count: int) -> None:
        """Call it after a transaction that stored `byte_count` bytes."""
        if self._checkpointer and byte_count > LARGE_WRITE_BYTES:
            self._checkpointer.start_checkpoint()

    async def vacuum(self) -> None:
        """Rewrite the SQLite file and empty its WAL, so that neither holds deleted rows."""
        if not self._is_sqlite:
            return  # PostgreSQL has its autovacuum.
        try:
            is_done = await asyncio.get_running_loop().run_in_executor(self._thread, self._run_vacuum)
        except DBAPIError as error:
            raise AppError("storage_failed", f"VACUUM failed ({error.orig}). Check the disk.") from None
        if not is_done:
            raise AppError("storage_failed", "Another program, such as a backup, is reading the database.")

    def _run_vacuum(self) -> bool:
        if self._checkpointer:
            self._checkpointer.wait_until_idle()
        with self._connection.begin():
            execute = self._connection.exec_driver_sql
            execute("PRAGMA temp_store=FILE")  # VACUUM makes a temporary copy of the whole database.
            try:
                execute("VACUUM")
            finally:
                execute("PRAGMA temp_store=MEMORY")
            return not execute("PRAGMA wal_checkpoint(TRUNCATE)").one().busy

    def run_blocking[T](self, work: Callable[[Connection], T]) -> T:
        """Run `work` on the calling thread, in one transaction without a timeout. Not for a live relay."""

        def run_without_timeout(connection: Connection) -> T:
            _set_idle_timeout(connection, 0)
            return work(connection)

        return self._run_transaction(run_without_timeout)

    @contextmanager
    def open_snapshot(self) -> Iterator[Connection]:
        """Yield a connection that reads a consistent snapshot and blocks no writer."""
        with self._engine.connect() as connection:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self._is_sqlite else repeatable)
            _set_idle_timeout(connection, 0)
            yield connection

    def _run_transaction[T](self, work: Callable[[Connection], T], may_retry: bool = True) -> T:
        try:
            with self._connection.begin():
                if self._is_sqlite:
                    # Takes the write lock first, so that a checked fence cannot move before the commit.
                    self._connection.exec_driver_sql("BEGIN IMMEDIATE")
                _set_idle_timeout(self._connection, _IDLE_TRANSACTION_TIMEOUT_MS)
                return work(self._connection)
        except IntegrityError:
            if not may_retry:
                raise
            # Another node inserted the same row concurrently. The retry finds that row.
            return self._run_transaction(work, may_retry=False)

    def close(self) -> None:
        self._thread.shutdown()
        if self._checkpointer:
            self._checkpointer.close()
        self._connection.close()
        self._engine.dispose()


def _create_sqlite_engine(path: Path) -> Engine:
    def configure_connection(connection: sqlite3.Connection, _record: object) -> None:
        connection.isolation_level = None
        # Without temp_store, a statement that adds many rows copies each page that it touches to a file.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute(f"PRAGMA wal_autocheckpoint={AUTOCHECKPOINT_PAGES}")
        # On macOS, a plain fsync leaves the data in the drive's cache.
        connection.execute("PRAGMA fullfsync=ON")

    path.touch(0o600)
    # Parameters are story text and secrets, which must not reach a log.
    engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)
    event.listen(engine, "connect", configure_connection)
    return engine


def postgresql_url(text: str) -> URL:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if not url or url.get_backend_name() not in ("postgresql", "postgres"):
        raise AppError(
            "bad_request", "TROPEROOM_DATABASE_URL must look like postgresql://user:password@host/name."
        )
    return url.set(drivername="postgresql+psycopg")


def _create_postgresql_engine(url: str) -> Engine:
    with report_missing_extra("cluster", "PostgreSQL"):
        return create_engine(postgresql_url(url), hide_parameters=True, connect_args=_POSTGRESQL_CONNECT_ARGS)


def _set_idle_timeout(connection: Connection, milliseconds: int) -> None:
    """Set how long PostgreSQL lets the current transaction idle. 0 means no limit."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}")


def _run_migrations(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
