"""Copies a whole database into another. A backup is a SQLite database, whichever kind it came from."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, func, insert, select

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.documents import flush_fresh_rows
from troperoom_relay.storage.database.locations import mark_restored
from troperoom_relay.storage.database.schema import documents, entries, metadata


def create_backup(source: Path | str, backup: Path) -> int:
    """Copy `source` to `backup`, and return the number of documents. Relays may be running."""
    if isinstance(source, Path) and not source.exists():
        raise AppError("not_found", f"There is no database at {source}. Name its folder with --data-dir.")
    if backup.exists():
        raise AppError("file_exists", f"{backup} already exists. Choose another name.")
    with tempfile.TemporaryDirectory(dir=backup.parent) as directory:
        count = _copy_database(source, temporary_path := Path(directory, "backup"))
        temporary_path.rename(backup)
    return count


def restore_backup(backup: Path, target: Path | str) -> int:
    with tempfile.TemporaryDirectory() as directory:
        # Opening a database migrates it, and the backup has to stay as it is.
        try:
            original = sqlite3.connect(f"{backup.resolve().as_uri()}?immutable=1", uri=True)
            with closing(original), closing(sqlite3.connect(copy := Path(directory, "backup"))) as scratch:
                original.execute("SELECT version_num FROM alembic_version")
                original.backup(scratch)
        except sqlite3.DatabaseError as error:
            raise AppError("bad_file", f"{backup} is not a whole Troperoom backup: {error}.") from None
        with closing(Database(copy)) as database:
            database.run_blocking(flush_fresh_rows)  # PostgreSQL would never read them.
        return _copy_database(copy, target, new_epochs=True)


def _copy_database(source: Path | str, target: Path | str, new_epochs: bool = False) -> int:
    def copy_tables(connection: Connection) -> int:
        if any(connection.scalar(select(func.count()).select_from(table)) for table in (documents, entries)):
            raise AppError("file_exists", "The database is not empty. Restore into a new one.")
        with source_database.open_snapshot() as source_connection:
            for table in metadata.sorted_tables:
                rows = source_connection.execution_options(yield_per=200).execute(select(table)).mappings()
                for batch in rows.partitions():
                    connection.execute(insert(table), [dict(row) for row in batch])
        if new_epochs:
            # A new epoch makes browsers offer their users the edits that were made after the backup.
            connection.execute(documents.update().values(epoch=os.urandom(6).hex(), node=None))
            mark_restored(connection)
        return connection.scalar(select(func.count()).select_from(documents)) or 0

    with closing(Database(source)) as source_database, closing(Database(target)) as target_database:
        return target_database.run_blocking(copy_tables)
