"""A database outlives the version, and the kind of server, that it was made under."""

import shutil

from tests.relay.upgrade.conftest import FIXTURE_DIRECTORY, load_sqlite_dump
from tests.support.forked import run_forked
from tests.support.relay import STORY


async def stop_with_unsaved_edit(relay, start_live_session):
    """Returns the database's file."""
    relay.story.chmod(0o444)
    live = await start_live_session(relay.start())
    await live.host.type_text("only in the log")
    await live.host.request("flush")
    relay.stop()
    return next(relay.data_dir.glob("*.sqlite*"))


async def test_a_database_of_the_first_schema_is_migrated(make_relay, connect):
    relay, recording = make_relay(), FIXTURE_DIRECTORY / "sqlite"
    shutil.copytree(recording / "stories", relay.directory, dirs_exist_ok=True)
    dump = (recording / "database.sql").read_text(encoding="utf-8").replace("@STORIES@", str(relay.directory))
    dump += "INSERT INTO updates SELECT * FROM fresh_updates; DROP TABLE fresh_updates;"
    dump += "UPDATE alembic_version SET version_num = '0001'"
    relay.data_dir.mkdir(0o700)
    load_sqlite_dump(relay.data_dir / "troperoom.sqlite", dump)
    host = await connect(relay.start().open_document("acts/unsaved.trl"))
    assert host.text == "char ferryman\n// Only in the log 🌊\n"


async def test_a_relays_own_file_restores_into_postgresql(make_relay, start_live_session, connect, postgres):
    relay = make_relay()
    file = await stop_with_unsaved_edit(relay, start_live_session)
    relay.env["TROPEROOM_DATABASE_URL"] = postgres.create_database()
    done = run_forked("backup", file, "--restore", "--data-dir", relay.data_dir, **relay.env)
    assert done.stdout.startswith("Restored 1 ")
    assert (await connect(relay.start().open_document())).text == STORY + "only in the log"
