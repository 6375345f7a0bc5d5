"""What one socket may cost the relay: memory before admission, time in each iteration, output backlog."""

import asyncio
import gc
import socket
import tracemalloc
from contextlib import asynccontextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from websockets.asyncio.client import connect
from websockets.frames import Opcode

from tests.relay.test_wire import FrameReceiver, Transport, create_websocket, mask_frame
from tests.support.waiting import wait_until
from troperoom_protocol import frames
from troperoom_protocol.errors import Close
from troperoom_protocol.limits import Limits
from troperoom_relay.transports.websocket.protocol import WebSocketProtocol

SYNC_STEP_1 = frames.encode_sync_frame(frames.STEP1, b"\0")
LARGE_FRAME_HEADER = b"\x82\xff" + (2**24).to_bytes(8) + bytes(4)


def measure_retained_bytes(websocket, transport, header):
    """Feed `header` and 8 MiB of payload, for as long as `transport` is being read."""
    tracemalloc.start()
    try:
        websocket.data_received(header)
        for _ in range(128):
            if transport.is_reading:
                websocket.data_received(bytes(2**16))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("state", ["refused", "waiting", "closed mid-frame"])
async def test_a_socket_that_is_not_admitted_buffers_no_large_frame(state):
    websocket, transport, _ = create_websocket()
    header = LARGE_FRAME_HEADER
    if state == "closed mid-frame":
        websocket.send(SYNC_STEP_1)
        websocket.data_received(header)
        header = b""
    if state != "waiting":
        websocket.close(Close.unauthorized, "The ticket is not valid.")
    assert measure_retained_bytes(websocket, transport, header) < 2**18


async def test_a_large_message_sent_just_before_admission_arrives():
    websocket, transport, receiver = create_websocket()
    data = mask_frame(Opcode.BINARY, bytes(2**20))
    websocket.data_received(data[: 2**17])
    assert not transport.is_reading
    websocket.send(SYNC_STEP_1)
    assert transport.is_reading
    websocket.data_received(data[2**17 :])
    assert receiver.received == [bytes(2**20)]


async def test_a_waiting_guest_who_sends_a_large_message_gets_the_limit_in_the_close_reason(live):
    await live.host.request("require_approval", on=True)
    guest = await live.connect_guest(wait=False)
    await guest.type_text("x" * 2**20)
    assert await guest.wait_for_close() == 1009
    assert "before it is admitted" in guest.socket.close_reason


@pytest.mark.parametrize(
    "frame",
    [mask_frame(Opcode.CONT, fin=False), mask_frame(Opcode.CONT, b"x", fin=False), mask_frame(Opcode.PONG)],
    ids=["empty fragments", "small fragments", "pongs"],
)
async def test_a_flood_of_frames_that_reach_no_room_closes_the_socket(live, frame):
    guest = await live.connect_guest()
    guest.socket.transport.write(mask_frame(Opcode.BINARY, fin=False) + frame * 100_000)
    assert await guest.wait_for_close() == Close.too_slow
    assert await live.host.request_error_code("flush") is None


async def test_a_burst_of_messages_spans_iterations_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(
        "troperoom_relay.transports.websocket.protocol.time", SimpleNamespace(monotonic=count().__next__)
    )
    websocket, transport, receiver = create_websocket()
    messages = [bytes([index]) for index in range(100)]
    websocket.data_received(b"".join(mask_frame(Opcode.BINARY, message) for message in messages))
    assert (receiver.received, transport.is_reading) == (messages[:1], False)
    await wait_until(lambda: receiver.received == messages)
    assert transport.is_reading


async def test_a_large_broadcast_is_written_over_many_iterations():
    websocket, transport, _ = create_websocket()
    websocket.send(frames.encode_sync_frame(frames.UPDATE, bytes(2**24)))
    await asyncio.sleep(0)
    assert 0 < sum(map(len, transport.written)) < 2**17
    await wait_until(lambda: sum(map(len, transport.written)) > 2**24)


@asynccontextmanager
async def open_socket_pair():
    """A WebSocketProtocol on a real transport, and the client's non-blocking socket."""
    server_socket, client_socket = socket.socketpair()
    client_socket.setblocking(False)
    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(asyncio.Protocol, server_socket)
    websocket = WebSocketProtocol(transport, Limits(), set())
    websocket.attach_receiver(FrameReceiver())
    with client_socket:
        yield websocket, transport, client_socket
        transport.abort()


async def test_a_silent_client_is_kept_while_it_reads_and_dropped_when_it_stops():
    async with open_socket_pair() as (websocket, transport, client_socket):
        websocket.send(frames.encode_sync_frame(frames.STEP2, bytes(2**24)))
        for _ in range(8):
            websocket.check_liveness()
            assert not transport.is_closing()
            received_size = 0
            while received_size < 2**20:
                received_size += len(await asyncio.get_running_loop().sock_recv(client_socket, 2**16))
        await wait_until(lambda: websocket.check_liveness() or transport.is_closing())


async def test_a_client_answers_pings_in_the_middle_of_a_large_message(live):
    await live.host.type_text("x" * 2**20)
    await live.host.request("flush")
    async with connect(live.relay.join_session(live.invite)["socket"], max_size=None, proxy=None) as client:
        pongs, send_frame = [], client.protocol.send_frame
        client.protocol.send_frame = lambda frame: (pongs.append(frame.opcode), send_frame(frame))
        await client.send(SYNC_STEP_1)
        while len(await client.recv()) < 2**20:
            pass
        assert pongs.count(Opcode.PONG) >= 16


async def test_a_pong_does_not_wait_behind_a_backlog():
    transport = Transport()
    websocket = WebSocketProtocol(transport, Limits(), set())
    websocket.attach_receiver(FrameReceiver())
    websocket.pause_writing()
    websocket.send(frames.encode_sync_frame(frames.STEP2, bytes(2**20)))
    websocket.data_received(mask_frame(Opcode.PING, b"x"))
    assert transport.written == [b"\x8a\x01x"]


async def test_a_presence_message_with_too_many_entries_is_refused(live):
    viewer = await live.connect_guest(access="read")
    await viewer.send(frames.encode_awareness_frame([frames.encode_awareness_entry(1, 1, b"null")] * 200_000))
    assert await viewer.wait_for_close() == Close.bad_message
