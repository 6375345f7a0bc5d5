"""Snapshots are stored in parts, and a large document is read in several transactions."""

import random
from contextlib import closing

import pytest

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database import documents
from troperoom_relay.storage.database.backup import create_backup, restore_backup
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.erasure import erase_document
from troperoom_relay.storage.database.loading import claim_document
from troperoom_relay.storage.database.snapshots import PART_BYTES, store_snapshot

OLD_SNAPSHOT = random.Random(1).randbytes(2 * PART_BYTES)
NEW_SNAPSHOT = random.Random(2).randbytes(5 * PART_BYTES + 1)


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "database.sqlite"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def database(address):
    with closing(Database(address)) as database:
        yield database


@pytest.fixture
async def stored(database):
    stored = await claim_document(database, await database.run(documents.find_or_create, "a.trl"), None)
    await store_snapshot(database, stored.id, stored.fence, OLD_SNAPSHOT, 1)
    return stored


def count_parts(connection):
    return connection.exec_driver_sql("SELECT count(*) FROM snapshot_parts").scalar()


def increment_fence_after(database, transaction_count):
    """Simulate another relay's claim after `transaction_count` more transactions."""
    run = database.run

    async def run_counted(*args):
        nonlocal transaction_count
        if (transaction_count := transaction_count - 1) == -1:
            await run(lambda connection: connection.exec_driver_sql("UPDATE documents SET fence = fence + 1"))
        return await run(*args)

    database.run = run_counted


async def test_an_interrupted_snapshot_leaves_the_previous_one(database, stored):
    increment_fence_after(database, 4)
    with pytest.raises(AppError):
        await store_snapshot(database, stored.id, stored.fence, NEW_SNAPSHOT[::-1], 2)
    stored = await claim_document(database, stored.id, None)
    assert (stored.snapshot, stored.snapshot_position) == (OLD_SNAPSHOT, 1)
    for _ in range(2):  # The second call is a retry after an unknown outcome.
        await store_snapshot(database, stored.id, stored.fence, NEW_SNAPSHOT, 2)
    assert (await claim_document(database, stored.id, None)).snapshot == NEW_SNAPSHOT
    assert await database.run(count_parts) == 6


async def test_a_large_document_is_read_whole_unless_it_is_claimed_again(database, stored):
    rows = [documents.LogRow(position, "ida", None, 0, b"x" * 999) for position in range(2, 1500)]
    records = {(kind, str(key)): "v" * 999 for kind in "ab" for key in range(900)}
    await database.run(
        documents.commit_writes, [documents.DocumentWrite(stored.id, stored.fence, rows, records)]
    )
    stored = await claim_document(database, stored.id, None)
    assert (stored.tail, stored.records) == (rows, records)
    increment_fence_after(database, 6)
    with pytest.raises(AppError):
        await claim_document(database, stored.id, None)


async def test_a_backup_has_the_snapshot_and_erasure_deletes_it(address, database, stored, tmp_path):
    create_backup(address, tmp_path / "backup")
    restore_backup(tmp_path / "backup", tmp_path / "restored")
    with closing(Database(tmp_path / "restored")) as restored:
        assert (await claim_document(restored, stored.id, None)).snapshot == OLD_SNAPSHOT
    await database.run(erase_document, stored.id)
    assert await database.run(count_parts) == 0
