"""The WebSocket layer: handshakes, and frames however they are cut or broken."""

import asyncio
from urllib.parse import urlsplit

import pytest
from websockets.frames import Frame, Opcode

from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_protocol import frames
from troperoom_protocol.errors import Close
from troperoom_protocol.limits import Limits
from troperoom_protocol.messages import RequestMessage
from troperoom_relay.transports.websocket.protocol import WebSocketProtocol


def mask_frame(opcode, data=b"", fin=True):
    return Frame(opcode, data, fin).serialize(mask=True)


class Transport:
    def __init__(self):
        self.written, self.closed = [], False
        self.write = self.written.append
        self.is_reading = True

    def pause_reading(self):
        self.is_reading = False

    def resume_reading(self):
        self.is_reading = True

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    def get_write_buffer_size(self):
        return 0

    abort = close
    set_protocol = write_eof = lambda *_: None


class FrameReceiver:
    def __init__(self):
        self.received, self.left = [], 0
        self.receive_frame = self.received.append

    def disconnect(self):
        self.left += 1


def create_websocket():
    transport, receiver = Transport(), FrameReceiver()
    websocket = WebSocketProtocol(transport, Limits(), set())
    websocket.attach_receiver(receiver)
    return websocket, transport, receiver


@pytest.mark.parametrize("step", [1, 2, 7, 100, 10**6])
async def test_messages_are_the_same_however_the_bytes_arrive(step):
    long = bytes(range(256)) * 300
    data = b"".join(
        [
            mask_frame(Opcode.BINARY, b"one"),
            mask_frame(Opcode.BINARY, fin=False),
            mask_frame(Opcode.CONT, b"tw", fin=False),
            mask_frame(Opcode.PING, b"there?"),
            mask_frame(Opcode.CONT, b"o"),
            mask_frame(Opcode.BINARY, long[:200]),
            mask_frame(Opcode.BINARY, long),
        ]
    )
    websocket, transport, receiver = create_websocket()
    for start in range(0, len(data), step):
        websocket.data_received(data[start : start + step])
    await wait_until(lambda: len(receiver.received) == 4)
    assert receiver.received == [b"one", b"two", long[:200], long]
    assert transport.written == [Frame(Opcode.PONG, b"there?").serialize(mask=False)]


def test_a_client_that_answers_no_ping_is_dropped():
    websocket, transport, _ = create_websocket()
    for _ in range(3):
        websocket.check_liveness()
        websocket.data_received(mask_frame(Opcode.PONG))
    websocket.check_liveness()
    assert not transport.closed
    websocket.check_liveness()
    assert transport.closed


async def test_a_client_that_disconnects_leaves_its_room_once():
    websocket, transport, receiver = create_websocket()
    websocket.data_received(mask_frame(Opcode.CLOSE, b"\x03\xe8") + mask_frame(Opcode.BINARY, b"late"))
    websocket.connection_lost(None)
    await wait_until(lambda: receiver.left)
    assert (transport.written, receiver.received, receiver.left) == ([b"\x88\x02\x03\xe8"], [], 1)


def test_a_client_that_disconnected_while_its_room_opened_leaves_it():
    transport, receiver = Transport(), FrameReceiver()
    websocket = WebSocketProtocol(transport, Limits(), set())
    transport.abort()
    websocket.connection_lost(None)
    websocket.attach_receiver(receiver)
    assert receiver.left == 1


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (mask_frame(Opcode.TEXT, b"hello"), Close.bad_message),
        (mask_frame(Opcode.CONT, b"x"), 1002),
        (mask_frame(Opcode.BINARY, b"x", fin=False) + mask_frame(Opcode.BINARY, b"y"), 1002),
        (Frame(Opcode.BINARY, b"x").serialize(mask=False), 1002),
        (b"\x82\xff" + (2**30).to_bytes(8), 1009),
        (mask_frame(Opcode.BINARY, bytes(2**20), fin=False) + b"\x80\xff" + (2**24 + 1).to_bytes(8), 1009),
    ],
    ids=["text", "lone fragment", "unfinished message", "unmasked", "too long", "too long in all"],
)
async def test_a_broken_frame_closes_the_socket_and_nothing_after_it_counts(live, data, code):
    guest = await live.connect_guest()
    update = frames.encode_sync_frame(frames.UPDATE, guest.edit_locally(0, 0, "// late\n"))
    guest.socket.transport.write(data + mask_frame(Opcode.BINARY, update))
    assert await guest.wait_for_close() == code
    await live.host.request("flush")
    assert "late" not in live.host.text


@pytest.mark.parametrize(
    ("payload", "expected_code"),
    [
        *((code.to_bytes(2), 1002) for code in (0, 999, 1004, 1005, 1006, 1015, 2999, 5000, 65535)),
        *((code.to_bytes(2) + "é".encode(), code) for code in (1000, 1001, 1011, 3000, 4999)),
        (b"\x03", 1002),
        (b"\x03\xe8\xff\xfe", 1007),
        (b"", 1005),
    ],
)
async def test_a_close_frame_is_echoed_only_if_it_is_valid(live, payload, expected_code):
    guest = await live.connect_guest()
    guest.socket.transport.write(mask_frame(Opcode.CLOSE, payload))
    assert await guest.wait_for_close() == expected_code
    assert guest.socket.protocol.close_rcvd


async def test_a_request_that_arrives_with_the_close_frame_is_run(live):
    guest = await live.connect_guest()
    request = frames.encode_control_frame(RequestMessage(id=99, method="end_session", params={}))
    live.host.socket.transport.write(
        mask_frame(Opcode.BINARY, request) + mask_frame(Opcode.CLOSE, b"\x03\xe8")
    )
    assert await guest.wait_for_close() == Close.ended


async def test_an_edit_sent_in_fragments_arrives(live):
    guest = await live.connect_guest()
    frame = frames.encode_sync_frame(frames.UPDATE, guest.edit_locally(0, 0, "// in pieces\n"))
    await guest.socket.send([frame[:5], frame[5:]])
    await wait_until(lambda: "in pieces" in live.host.text)


@pytest.mark.parametrize(
    ("path", "changes", "status"),
    [
        (None, {}, 101),
        (None, {"Connection": "keep-alive, Upgrade", "Cookie": "name=é"}, 101),
        (None, {"Sec-WebSocket-Key": "short"}, 400),
        (None, {"Origin": "http://elsewhere.example"}, 403),
        (None, {"Host": "elsewhere.example"}, 403),
        (None, {f"X-{number}": "x" for number in range(200)}, 400),
        ("/api/files", {}, 403),
    ],
)
async def test_handshakes(live, path, changes, status):
    url = urlsplit(live.host.entry["socket"])
    headers = {
        "Host": url.netloc,
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    lines = [f"GET {path or url.path} HTTP/1.1", *map(": ".join, (headers | changes).items()), "", ""]
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    writer.write("\r\n".join(lines).encode())
    status_line = await asyncio.wait_for(reader.readline(), WAIT_TIMEOUT_SECONDS)
    writer.close()
    assert int(status_line.split()[1]) == status


async def test_a_client_that_sends_a_close_frame_but_reads_no_more_is_dropped():
    websocket, transport, _ = create_websocket()
    aborted = []
    transport.abort = lambda: aborted.append(True)  # A mere `close` waits for the unsent bytes.
    websocket.data_received(mask_frame(Opcode.CLOSE))
    websocket.check_liveness()
    websocket.check_liveness()
    assert aborted
