"""The database connection: behind the real PgBouncer in both pooling modes, and SQLite's durability."""

import asyncio
from contextlib import closing

import psycopg
import pytest

from tests.relay.deployment.servers import PgBouncer
from tests.relay.deployment.test_cluster import Writers, connect_agent
from tests.support.forked import run_forked
from tests.support.relay import STORY
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database import database as database_module
from troperoom_relay.storage.database.database import Database


@pytest.fixture(params=["session", "transaction"])
def pgbouncer(request, postgres):
    with closing(PgBouncer(postgres, request.param).start()) as server:
        yield server


async def test_a_cluster_behind_pgbouncer_loses_no_edit_when_postgresql_restarts(
    pgbouncer, postgres, make_cluster, connect
):
    nodes = make_cluster(database_server=pgbouncer)
    host = await connect(nodes[0].open_document())
    session = nodes[0].start_session()
    agent_url, _ = connect_agent(nodes[0], session["id"])
    # The driver would prepare a statement on its sixth use, under a name that another node also uses.
    for node in nodes * 10:
        assert node.http.get("/api/agents").status_code == 200
    writers = Writers(list(nodes), dict(host.entry), nodes[0].join_session(session["invite"]), agent_url)
    try:
        await writers.wait_for_progress()
        assert [node.log for node in nodes if "The database failed" in node.log] == []
        postgres.stop()
        try:
            await wait_until(lambda: nodes[0].anonymous.get("/readyz").status_code == 503)
        finally:
            await asyncio.to_thread(postgres.start)
        await writers.wait_for_progress()
    finally:
        await writers.stop()
    reader = await connect(nodes[1].open_document())
    assert {reader.text.count(line) for lines in writers.acknowledged.values() for line in lines} == {1}


async def test_a_backup_and_a_restore_work_behind_pgbouncer(pgbouncer, make_relay, connect, tmp_path):
    relay = make_relay(env={"TROPEROOM_DATABASE_URL": pgbouncer.create_database()})
    relay.story.chmod(0o444)
    host = await connect(relay.start().open_document())
    await host.type_text("only in the log")
    await host.request("flush")
    arguments = ["backup", tmp_path / "backup.sqlite", "--data-dir", relay.data_dir]
    assert run_forked(*arguments, **relay.env).stdout.startswith("Backed up 1 ")
    relay.stop()
    relay.env["TROPEROOM_DATABASE_URL"] = pgbouncer.create_database()
    assert run_forked(*arguments, "--restore", **relay.env).stdout.startswith("Restored 1 ")
    assert (await connect(relay.start().open_document())).text == STORY + "only in the log"


@pytest.mark.parametrize("pool_mode", [None, "session", "transaction"])
async def test_a_frozen_transaction_releases_its_locks(postgres, pool_mode, request, monkeypatch):
    monkeypatch.setattr(database_module, "_IDLE_TRANSACTION_TIMEOUT_MS", 1000)
    server = PgBouncer(postgres, pool_mode).start() if pool_mode else postgres
    if pool_mode:
        request.addfinalizer(server.close)
    url = server.create_database()

    def freeze_holding_a_lock(connection):
        connection.exec_driver_sql("LOCK TABLE documents")
        with psycopg.connect(url) as other_node:
            other_node.execute(f"SET LOCAL lock_timeout = '{WAIT_TIMEOUT_SECONDS}s'")
            other_node.execute("LOCK TABLE documents")

    def get_timeout(connection):
        return connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar()

    with closing(Database(url)) as database:
        with pytest.raises(AppError) as error:
            await database.run(freeze_holding_a_lock)
        assert error.value.code == "unavailable"
        assert await database.run(get_timeout) == "1s"
        assert database.run_blocking(get_timeout) == "0"


def test_sqlite_flushes_each_commit_to_the_drive(tmp_path):
    def read_pragmas(connection):
        return [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("synchronous", "fullfsync")
        ]

    with closing(Database(tmp_path / "database.sqlite")) as database:
        assert database.run_blocking(read_pragmas) == [2, 1]
