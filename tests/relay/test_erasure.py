"""Erasing a story's text and history from the relay."""

import secrets
import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol.errors import Close
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.erasure import erase_document

SECRET = "the-butler-did-it"


def erase_story(relay, document, **params):
    return relay.http.delete(f"/api/documents/{document}", params=params)


def find_files_containing(relay, text):
    paths = [path for path in relay.data_dir.rglob("*") if path.is_file()]
    return [path.name for path in paths if text.encode() in path.read_bytes()]


def count_rows(relay, document):
    """Return, by table, how many rows mention `document`."""
    with closing(sqlite3.connect(relay.data_dir / "troperoom.sqlite")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        counts = {
            table: sum(document in repr(row) for row in database.execute(f"SELECT * FROM {table}"))
            for table in tables
        }
    return {table: count for table, count in counts.items() if count}


async def test_nothing_of_an_erased_story_is_left_and_its_file_is_a_new_story(
    relay, start_live_session, connect
):
    (relay.directory / "other.trl").write_text("// another story\n")
    other = await connect(relay.open_document("other.trl"))
    live = await start_live_session(relay)
    guest, document = await live.connect_guest(), live.host.entry["document"]
    agent = relay.post("/api/agents", name="Muse")
    await live.host.request("connect_agent", agent=agent["id"], access="edit")
    await live.host.request("keep_version", name=SECRET)
    # As a local agent's deletion and an earlier release leave them.
    (backup := relay.data_dir / "deleted" / f"20270101-000000-abcdef-{document}").mkdir(parents=True)
    (backup / "story.trl").write_text(SECRET)
    with closing(sqlite3.connect(relay.data_dir / "troperoom.sqlite")) as database, database:
        row = (f"{document}.1", document, SECRET)
        database.execute("INSERT INTO entries VALUES ('version_text', ?, ?, ?)", row)
    await guest.type_text(f"// {SECRET}\n")
    await guest.request("flush")
    assert find_files_containing(relay, SECRET)

    assert erase_story(relay, document).status_code == 204
    assert find_files_containing(relay, SECRET) == []
    assert [await peer.wait_for_close() for peer in (live.host, guest)] == [Close.erased] * 2
    assert relay.story.read_text() == STORY + f"// {SECRET}\n"
    assert relay.anonymous.post("/api/join", json={"invite": live.invite, "name": "Ida"}).status_code == 404
    await guest.connect(wait=False)
    assert await guest.wait_for_close() == Close.erased

    host = await connect(relay.open_document())
    assert host.entry["document"] != document
    assert (host.text, host.state["session"], host.state["host"]["agents"]) == (guest.text, None, [])
    assert (host.state["host"]["earlier_documents"], relay.http.get("/api/files").json()["missing"]) == (
        [],
        [],
    )
    assert erase_story(relay, document).status_code == 204
    for peer in (host, other):
        await peer.type_text("// still open\n")
        await peer.request("flush")
    relay.stop()
    assert count_rows(relay, document) == {"documents": 1}


async def test_text_that_no_file_has_is_erased_only_on_request(relay, start_live_session):
    live = await start_live_session(relay)
    guest, document = await live.connect_guest(), live.host.entry["document"]
    relay.story.unlink()
    response = erase_story(relay, document)
    assert (response.status_code, response.json()["error"]["code"]) == (409, "unsaved_edits")
    await guest.type_text(f"// {SECRET}\n")
    await guest.request("flush")
    await wait_until(lambda: SECRET in live.host.text)
    assert erase_story(relay, document, discard_unsaved=True).status_code == 204
    assert relay.http.get("/api/files").json()["missing"] == []
    relay.stop()
    assert not relay.story.exists()
    assert find_files_containing(relay, SECRET) == []


@pytest.mark.parametrize(
    ("is_known", "params", "status"),
    [(False, {}, 404), (True, {"discard_unsaved": "perhaps"}, 400), (True, {"force": "true"}, 400)],
)
async def test_a_bad_request_erases_nothing(live, is_known, params, status):
    document = live.host.entry["document"] if is_known else secrets.token_hex(8)
    assert erase_story(live.relay, document, **params).status_code == status
    await live.host.type_text("// still open\n")
    await live.host.request("flush")


async def test_a_guest_cannot_erase(live):
    guest = await live.connect_guest()
    response = live.relay.anonymous.delete(
        f"/api/documents/{guest.entry['document']}",
        headers={"authorization": f"Bearer {guest.entry['ticket']}"},
    )
    assert response.status_code == 401


async def test_an_erasure_that_a_crash_interrupted_is_finished_at_start_up(relay, connect):
    host = await connect(relay.open_document())
    await host.type_text(f"// {SECRET}\n")
    await host.request("flush")
    relay.stop(signal.SIGKILL)
    with closing(Database(relay.data_dir / "troperoom.sqlite")) as database:
        # Some builds of SQLite overwrite deleted rows by default, and others do not.
        await database.run(lambda connection: connection.exec_driver_sql("PRAGMA secure_delete=OFF").all())
        await database.run(erase_document, host.entry["document"])
    assert find_files_containing(relay, SECRET)
    relay.start().http.get("/readyz")
    assert find_files_containing(relay, SECRET) == []
