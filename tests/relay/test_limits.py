"""What happens past each limit."""

import socket
from contextlib import suppress

import pytest

from tests.support.relay import STORY
from tests.support.waiting import wait_until
from troperoom_protocol import frames
from troperoom_protocol.errors import Close
from troperoom_relay.crdt.update_writer import write_update
from troperoom_relay.crdt.updates import Item, Update
from troperoom_relay.rates import TokenBucket


async def test_a_story_cannot_grow_past_its_limit_but_can_shrink(make_relay, start_live_session):
    relay = make_relay(limits={"document_bytes": 1000}).start()
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    for _ in range(3):
        await guest.type_text("x" * 900, at=0)
        await guest.type_text("", at=0, delete=900)
    await guest.request("flush")
    await guest.type_text("é" * 500, at=0)
    assert await guest.request_error_code("flush") == "document_too_large"
    await guest.type_text("", at=0, delete=499)
    await wait_until(lambda: live.host.text == "é" + STORY)
    for size in (1001, 5000):
        (relay.directory / "long.trl").write_text("x" * size)
        assert relay.http.post("/api/documents", json={"file": "long.trl"}).status_code == 413


async def test_a_flood_is_slowed_and_loses_nothing(make_relay, start_live_session):
    live = await start_live_session(make_relay(limits={"messages_per_second": 20}).start())
    guest = await live.connect_guest()
    for _ in range(2000):
        await guest.type_text("x")
    await wait_until(lambda: live.host.text == STORY + "x" * 2000)
    assert guest.get_messages("dropped")[0]["problem"]["code"] == "rate_limited"


async def test_participants_presence_and_guessing_are_bounded(make_relay, start_live_session):
    relay = make_relay(limits={"participants": 2, "failed_joins_per_minute": 3}).start()
    live = await start_live_session(relay)
    guest = await live.connect_guest()
    assert await (await live.connect_guest(wait=False)).wait_for_close() == Close.room_full

    await guest.send_presence({"padding": "x" * 5000})
    await guest.send_presence({"cursor": 1})
    await wait_until(lambda: live.host.presence)
    assert not any(b"padding" in frame for frame in live.host.frames)

    guesses = [
        relay.anonymous.post("/api/join", json={"invite": live.invite + "x", "name": "G"}) for _ in range(4)
    ]
    assert [guess.status_code for guess in guesses] == [404, 404, 404, 429]


async def test_a_reader_that_stops_is_dropped_and_the_others_go_on(make_relay, start_live_session):
    live = await start_live_session(make_relay(limits={"send_queue_bytes": 2_000_000}).start())
    stalled, reader = await live.connect_guest("Stalled"), await live.connect_guest("Reader")
    stalled.socket.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stalled.socket.transport.pause_reading()
    for _ in range(30):
        await live.host.type_text("x" * 500_000, at=0)
        await live.host.type_text("", at=0, delete=500_000)
        await live.host.request("flush")
        await reader.request("flush")
    await wait_until(lambda: [p["name"] for p in reader.state["participants"]] == ["Host", "Reader"])
    await live.host.type_text("still here")
    await wait_until(lambda: reader.text == STORY + "still here")


def test_a_token_bucket_refills_up_to_its_burst():
    bucket = TokenBucket(per_second=2, burst=3)
    assert [bucket.try_take(10) for _ in range(4)] == [True, True, True, False]
    assert [bucket.try_take(10.5) for _ in range(2)] == [True, False]
    assert bucket.get_balance(1000) == 3


async def test_waiting_guests_do_not_lock_out_an_admitted_guest(make_relay, start_live_session):
    live = await start_live_session(make_relay(limits={"participants": 2}).start())
    admitted = live.relay.join_session(live.invite)
    await live.host.request("require_approval", on=True)
    assert await (await live.connect_guest(wait=False)).request_error_code("read") == "waiting"
    assert await (await live.connect_guest(wait=False)).wait_for_close() == Close.room_full
    assert (await live.connect(admitted)).text == STORY


@pytest.mark.parametrize("flood", ["sync", "read"])
async def test_a_viewer_who_exceeds_the_cpu_budget_is_disconnected_temporarily(
    make_relay, start_live_session, flood
):
    relay = make_relay(limits={"time_share": 0.01, "send_queue_bytes": 2**40}).start()
    live = await start_live_session(relay)
    viewer = await live.connect_guest(access="read")
    # Only now, since on a busy machine merely joining a long story could use up so small a share.
    relay.story.write_text(long := STORY + "x" * 2_000_000)
    await wait_until(lambda: viewer.text == long)

    async def is_sent_away():
        viewer.frames.clear()
        viewer.messages.clear()
        if flood == "sync":
            await viewer.send(frames.encode_sync_frame(frames.STEP1, b"\1\1\1"))
        with suppress(ConnectionError):
            return not await viewer.request("read" if flood == "read" else "flush")
        return True

    await wait_until(is_sent_away)
    assert await viewer.wait_for_close() == Close.too_slow
    assert "too much of the relay's time" in viewer.socket.close_reason
    assert await live.host.request_error_code("flush") is None


async def test_what_one_participant_adds_to_the_history_is_bounded(make_relay, start_live_session):
    relay = make_relay(limits={"written_characters": 5000}).start()
    live = await start_live_session(relay)
    guest, other = await live.connect_guest(), await live.connect_guest()
    await guest.type_text("x" * 3000, at=0)
    await guest.type_text("", at=0, delete=3000)
    await guest.request("flush")
    relay.restart()
    for peer in (guest, other):
        await peer.connect()
    await guest.type_text("y" * 3000)
    assert await guest.request_error_code("flush") == "document_too_large"
    # A few bytes can claim any length of text that was typed and deleted.
    await other.send_update(write_update(Update([Item(7, 0, 2**30, None, None, None)], [])))
    assert await other.request_error_code("flush") == "document_too_large"
    assert (await other.request("read"))["text"] == STORY


async def test_a_viewer_cannot_fill_the_log_with_notes_of_calls(relay, start_live_session):
    assistant = await (await start_live_session(relay)).connect_guest(kind="mcp")
    call = {"kind": "tool call", "client": "c", "tool": "noted", "arguments": [], "ms": 1, "outcome": "ok"}
    for _ in range(30):
        await assistant.request("note_calls", calls=[call] * 200)
    assert 1000 <= relay.log.count("noted") < 6000
