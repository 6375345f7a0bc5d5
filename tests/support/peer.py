"""A room client with a pycrdt replica. Tests control each message that it sends."""

import asyncio
from contextlib import suppress
from itertools import count

from pycrdt import Doc
from pydantic_core import from_json, to_json
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.support.splices import apply_splices
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from troperoom_project.text.splices import Splice, get_story_text
from troperoom_protocol import frames
from troperoom_protocol.errors import AppError


class Peer:
    def __init__(self, entry, control=True):
        self.entry, self.id, self.control = entry, entry["participant"], control
        self.doc = Doc()
        self.messages = []
        """Every control message, as a dict."""
        self.frames = []
        self.presence = {}
        self.engine = None
        """A function from a Call to its result. Without one, calls are left unanswered."""
        self.socket = None
        self._ids = count(1)
        self._replies = {}
        self._presence_clock = count(1)

    async def connect(self, wait=True):
        """Open the socket. If `wait` is true, return after the initial sync."""
        self.synced = False
        self.socket = await connect(
            self.entry["socket"],
            subprotocols=[frames.SUBPROTOCOL] if self.control else None,
            max_size=None,
            proxy=None,
            open_timeout=WAIT_TIMEOUT_SECONDS,
        )
        self._reader = asyncio.create_task(self._read_frames(self.socket))
        await self.send(frames.encode_sync_frame(frames.STEP1, self.doc.get_state()))
        if wait:
            await wait_until(lambda: self.synced or self._reader.done())
            assert self.synced, (self.socket.close_code, self.socket.close_reason)
        return self

    async def abort_connection(self):
        """Close the connection without a closing handshake."""
        if self.socket:
            self.socket.transport.abort()
            await self._reader

    async def wait_for_close(self):
        """Wait for the relay to close the socket, and return the close code."""
        await asyncio.wait_for(self._reader, WAIT_TIMEOUT_SECONDS)
        return self.socket.close_code

    @property
    def text(self):
        return str(get_story_text(self.doc))

    @property
    def state(self):
        return self.get_last_message("state")

    def get_last_message(self, message_type):
        return next((m for m in reversed(self.messages) if m["type"] == message_type), None)

    def get_messages(self, message_type):
        return [m for m in self.messages if m["type"] == message_type]

    async def send(self, frame):
        with suppress(ConnectionClosed):
            await self.socket.send(frame)

    async def send_control(self, **message):
        await self.send(bytes([frames.CONTROL]) + frames.encode_bytes(to_json(message)))

    def edit_locally(self, start, end, text):
        """Edit the replica without sending anything, and return the update."""
        return apply_splices(self.doc, [Splice(start, end, text)])

    async def send_update(self, update):
        await self.send(frames.encode_sync_frame(frames.UPDATE, update))

    async def type_text(self, text, at=None, delete=0):
        at = len(self.text) if at is None else at
        await self.send_update(self.edit_locally(at, at + delete, text))

    async def send_presence(self, state, client=None):
        entry = frames.encode_awareness_entry(
            client or self.doc.client_id, next(self._presence_clock), to_json(state)
        )
        await self.send(frames.encode_awareness_frame([entry]))

    async def start_request(self, method, /, **params):
        """Send a request, and return its id and the future of its Reply."""
        request = next(self._ids)
        reply = self._replies[request] = asyncio.get_running_loop().create_future()
        await self.send_control(type="request", id=request, method=method, params=params)
        return request, reply

    async def request(self, method, /, **params):
        """Send a request and return its result, or raise its error as an AppError."""
        _, future = await self.start_request(method, **params)
        await asyncio.wait(
            [future, self._reader], timeout=WAIT_TIMEOUT_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        if not future.done():
            assert self._reader.done(), f"no reply to {method}"
            raise ConnectionError(self.socket.close_code, self.socket.close_reason)
        if error := future.result()["error"]:
            raise AppError(**error)
        return future.result()["result"]

    async def request_error_code(self, method, /, **params):
        """Send a request and return its error code, or None if it succeeds."""
        try:
            await self.request(method, **params)
        except AppError as error:
            return error.code
        return None

    async def _read_frames(self, socket):
        with suppress(ConnectionClosed):
            async for frame in socket:
                self.frames.append(frame)
                reader = frames.Reader(frame)
                handle = {
                    frames.SYNC: self._handle_sync,
                    frames.AWARENESS: self._handle_awareness,
                    frames.CONTROL: self._handle_control,
                }
                await handle[reader.read_uint()](reader)

    async def _handle_sync(self, reader):
        step, payload = reader.read_uint(), reader.read_bytes()
        if step == frames.STEP1:
            await self.send(frames.encode_sync_frame(frames.STEP2, self.doc.get_update(payload)))
        else:
            self.doc.apply_update(payload)
            self.synced |= step == frames.STEP2

    async def _handle_awareness(self, reader):
        entries = frames.Reader(reader.read_bytes())
        for _ in range(entries.read_uint()):
            client, _, state = entries.read_uint(), entries.read_uint(), from_json(entries.read_bytes())
            self.presence[client] = state
            if state is None:
                del self.presence[client]

    async def _handle_control(self, reader):
        self.messages.append(message := from_json(reader.read_bytes()))
        if message["type"] == "reply" and message["id"] in self._replies:
            self._replies.pop(message["id"]).set_result(message)
        if message["type"] == "call" and self.engine:
            await self.send_control(type="reply", id=message["id"], result=self.engine(message))
