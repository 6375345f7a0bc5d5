"""Restarts, full disks, compaction and the freeing of rooms."""

import resource
import signal
import sqlite3
from contextlib import closing

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pycrdt import Doc, merge_updates

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_project.text.splices import get_story_text
from troperoom_protocol.errors import Close
from troperoom_relay.crdt.updates import read_update
from troperoom_relay.storage.database import documents
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.loading import claim_document
from troperoom_relay.storage.database.schema import metadata

LOG = "(SELECT * FROM updates UNION ALL SELECT * FROM fresh_updates)"


def run_query(relay, sql):
    with closing(sqlite3.connect(relay.data_dir / "troperoom.sqlite")) as database, database:
        return database.execute(sql).fetchall()


async def test_the_migrations_build_the_schema(tmp_path):
    database = Database(tmp_path / "new.sqlite")
    assert await database.run(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []
    database.close()


async def test_large_commits_of_many_rooms_are_read_back_whole_and_in_order(tmp_path):
    database = Database(tmp_path / "new.sqlite")
    ids = [await database.run(documents.find_or_create, f"story {n}") for n in range(150)]
    rows = [documents.LogRow(position, "guest", None, 0.5, b"%d" % position) for position in range(1, 41)]
    for start in range(0, 40, 4):
        records = {("note", "kept"): str(start), ("note", "gone"): None if start else "soon"}
        writes = [
            documents.DocumentWrite(id, int(id == ids[0]), rows[start : start + 4], records) for id in ids
        ]
        assert await database.run(documents.commit_writes, writes) == {ids[0]}
    fresh = await database.run(lambda c: c.exec_driver_sql("SELECT count(*) FROM fresh_updates").scalar())
    assert 0 < fresh < 149 * 40
    fenced, *others = [await claim_document(database, id, None) for id in ids]
    assert (fenced.tail, fenced.records) == ([], {})
    assert all((other.tail, other.records) == (rows, {("note", "kept"): "36"}) for other in others)
    database.close()


async def test_a_restart_keeps_the_session_its_decisions_and_unsent_typing(relay, start_live_session):
    live = await start_live_session(relay)
    guest, muted, removed = [await live.connect_guest() for _ in range(3)]
    await live.host.request("mute", participant=muted.id, on=True)
    await live.host.request("decide", participant=removed.id, decision="remove")
    token = relay.token
    relay.restart(signal.SIGKILL)
    guest.edit_locally(0, 0, "unsent ")
    for peer in (guest, muted, live.host):
        await peer.connect()
    await wait_until(lambda: live.host.text == "unsent " + STORY)
    assert (relay.token, guest.state["session"]["id"], muted.state["can_write"]) == (token, live.id, False)
    assert await (await removed.connect(wait=False)).wait_for_close() == Close.removed


async def test_a_copy_from_a_lost_database_is_never_merged(relay, connect):
    old = await connect(relay.open_document())
    relay.stop()
    for file in relay.data_dir.glob("troperoom.sqlite*"):
        file.unlink()
    new = await connect(relay.start().open_document())
    assert await (await old.connect(wait=False)).wait_for_close() == Close.stale_epoch
    assert (await new.request("read"))["text"] == STORY


async def test_a_sleeping_tab_wakes_to_the_newer_text(relay, connect):
    asleep, awake = await connect(relay.open_document()), await connect(relay.open_document())
    await asleep.abort_connection()
    await awake.type_text("", at=0, delete=5)
    await awake.request("save")
    relay.restart()
    for tab in (asleep, awake):
        await tab.connect()
        assert (await tab.request("read"))["text"] == tab.text == STORY[5:]


async def test_sigterm_just_after_an_edit_saves_it_despite_an_open_call(relay, start_live_session):
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    await guest.type_text("last words")
    await guest.start_request("engine", name="eval")
    await wait_until(lambda: live.host.get_last_message("call"))
    relay.stop()
    assert await guest.wait_for_close() == Close.unavailable
    assert relay.story.read_text() == STORY + "last words"


async def test_history_keeps_the_text_as_a_room_was_left(relay, connect):
    host = await connect(relay.open_document())
    await host.type_text("left like this")
    await host.request("flush")
    relay.stop()
    relay.story.write_text("changed outside\n")
    again = await connect(relay.start().open_document())
    versions = (await again.request("list_versions"))["versions"]
    texts = [(await again.request("read_version", id=version["id"]))["text"] for version in versions]
    assert STORY + "left like this" in texts


async def test_a_full_disk_is_shown_and_nothing_is_acknowledged_or_sent(relay, start_live_session):
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    await guest.request("flush")
    resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    await guest.type_text("one ")
    await guest.type_text("two")
    assert await guest.request_error_code("flush") == "storage_failed"
    assert guest.get_messages("dropped")[0]["problem"]["code"] == "storage_failed"
    assert live.host.text == relay.story.read_text() == STORY
    resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await wait_until(lambda: live.host.text == relay.story.read_text() == STORY + "one two")


async def test_a_failed_save_is_shown_and_the_text_is_there_next_time(relay, connect):
    relay.story.chmod(0o444)
    host = await connect(relay.open_document())
    await host.type_text("kept")
    problem = await wait_until(lambda: host.get_last_message("save_status")["problem"])
    assert problem == {
        "code": "save_failed",
        "message": "story.trl could not be saved: the file is read-only.",
    }
    await host.abort_connection()
    again = await connect(relay.restart().open_document())
    assert (again.text, relay.story.read_text()) == (STORY + "kept", STORY)
    relay.story.chmod(0o644)
    await wait_until(
        lambda: (
            relay.story.read_text() == STORY + "kept" and not again.get_last_message("save_status")["problem"]
        )
    )


async def test_a_relay_that_was_fenced_off_stores_nothing(relay, connect):
    host = await connect(relay.open_document())
    await host.request("flush")
    run_query(relay, "UPDATE documents SET fence = fence + 1")
    await host.type_text("late")
    assert await host.wait_for_close() == Close.unavailable
    assert run_query(relay, f"SELECT sender FROM {LOG}") == [("file",)]
    await host.connect()
    await wait_until(lambda: relay.story.read_text() == STORY + "late")


async def test_compaction_keeps_senders_and_deleted_text(make_relay, start_live_session, connect):
    relay = make_relay(limits={"messages_per_second": 100_000}).start()
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    await guest.type_text("secret", at=0)
    await guest.type_text("", at=0, delete=6)
    for _ in range(1100):
        await live.host.type_text("h")
        await guest.type_text("g", at=0)
    await wait_until(lambda: run_query(relay, "SELECT snapshot_position FROM documents")[0][0])
    await wait_until(lambda: len(guest.text) == len(STORY) + 2200 and guest.text == live.host.text)
    covered = f"SELECT count(*) FROM {LOG} WHERE position <= (SELECT snapshot_position FROM documents)"
    await wait_until(lambda: run_query(relay, covered)[0][0] < 100)
    rows = run_query(relay, f"SELECT sender, data FROM {LOG} ORDER BY position")
    written = {sender: "" for sender, _ in rows}
    for sender, data in rows:
        written[sender] += "".join(item.text for item in read_update(data).items)
    assert written == {"file": STORY, live.host.id: "h" * 1100, guest.id: "secret" + "g" * 1100}
    replayed = Doc()
    replayed.apply_update(merge_updates(*(data for _, data in rows)))
    newcomer = await connect(relay.restart(signal.SIGKILL).open_document())
    assert newcomer.text == str(get_story_text(replayed)) == guest.text
    assert not any(b"secret" in frame for frame in newcomer.frames)


async def test_two_hundred_rooms_are_freed_by_every_way_out(relay, start_live_session, connect):
    for n in range(200):
        file = relay.directory / f"{n}.trl"
        file.write_bytes(b"\0binary" if n % 5 == 0 else b"char ida\n")
    for n in range(200):
        if n % 5 == 0:
            assert relay.http.post("/api/documents", json={"file": f"{n}.trl"}).status_code == 422
        elif n % 5 == 1:
            relay.start_session(f"{n}.trl")
        else:
            live = await start_live_session(relay, f"{n}.trl")
            await live.host.type_text("x")
            if n % 5 == 2:
                await live.host.request("end_session")
                await live.host.socket.close()
            elif n % 5 == 3:
                await live.host.send(b"\x07")
            else:
                await live.host.abort_connection()
    await wait_until(lambda: relay.anonymous.get("/readyz").json()["rooms"] == 0)
    await wait_until(
        lambda: all((relay.directory / f"{n}.trl").read_text()[-1] == "x" for n in range(200) if n % 5 > 1)
    )


async def test_a_lost_edit_is_not_acknowledged_to_the_connection_that_repeated_it(relay, connect):
    old, new = await connect(relay.open_document()), await connect(relay.open_document())
    for peer in (old, new):
        await peer.request("flush")
    resource.prlimit(relay.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    # Paused, so that the relay reads both before it commits.
    relay.process.send_signal(signal.SIGSTOP)
    update = old.edit_locally(0, 0, "twice sent ")
    for peer in (old, new):
        peer.doc.apply_update(update)
        await peer.send_update(update)
    relay.process.send_signal(signal.SIGCONT)
    await wait_until(lambda: old.get_last_message("dropped") and new.get_last_message("dropped"))
    assert [await peer.request_error_code("flush") for peer in (old, new)] == ["storage_failed"] * 2
