"""A relay of today's code on the data that `record_fixture.py` recorded from the first release."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from tests.relay.deployment.conftest import postgres
from tests.relay.review.conftest import workspace
from tests.support.forked import run_forked
from tests.support.relay import Relay

__all__ = ["postgres", "workspace"]

FIXTURE_DIRECTORY = Path(__file__).with_name("fixture")
# The recorded session must still be live, however long ago its host was last seen.
LIMITS = {"host_grace_seconds": 100 * 365 * 86400}


@dataclass
class Upgraded:
    relay: Relay
    expected: dict
    """What the released relay reported, with this relay's address in its links."""
    is_restored: bool


def load_sqlite_dump(path, dump):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(dump)


@pytest.fixture(params=["sqlite", "postgresql", "backup-into-sqlite", "backup-into-postgresql"])
def upgraded(request, make_relay, tmp_path):
    relay = make_relay(limits=LIMITS)
    recording = FIXTURE_DIRECTORY / ("postgresql" if request.param == "postgresql" else "sqlite")
    is_restored = request.param.startswith("backup")

    def read_recorded(name):
        text = (recording / name).read_text(encoding="utf-8")
        return text.replace("@STORIES@", str(relay.directory)).replace("@HOST@", f"127.0.0.1:{relay.port}")

    expected = json.loads(read_recorded("expected.json"))
    shutil.copytree(recording / "stories", relay.directory, dirs_exist_ok=True)
    relay.data_dir.mkdir(0o700)
    for name, secret in expected["secrets"].items():
        (relay.data_dir / name).write_text(secret)
    if request.param.endswith("postgresql"):
        relay.env["TROPEROOM_DATABASE_URL"] = request.getfixturevalue("postgres").create_database()

    if is_restored:
        load_sqlite_dump(backup := tmp_path / "backup.sqlite", read_recorded("database.sql"))
        result = run_forked("backup", backup, "--restore", "--data-dir", relay.data_dir, **relay.env)
        assert result.stdout.startswith("Restored 3 "), result.stderr
    elif request.param == "sqlite":
        load_sqlite_dump(relay.data_dir / "troperoom.sqlite", read_recorded("database.sql"))
    else:
        with psycopg.connect(relay.env["TROPEROOM_DATABASE_URL"]) as connection:
            connection.execute(read_recorded("database.sql"))
    return Upgraded(relay.start(), expected, is_restored)


@pytest.fixture
async def host(upgraded, connect, workspace):
    """The host's tab on story.trl, which answers calls with the real engine."""

    def call_engine(call):
        workspace.set_story("story.trl", peer.text)
        return workspace.call(call["method"], call["args"])

    peer = await connect(upgraded.relay.open_document())
    peer.engine = call_engine
    await peer.request("serve")
    return peer
