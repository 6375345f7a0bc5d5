"""A RoomClient on one WebSocket, with a replica of the document."""

import asyncio
from collections.abc import Callable
from typing import Any

from pycrdt import Doc, Text
from pydantic import BaseModel, ValidationError
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from troperoom_mcp.connectors.base import RoomClient
from troperoom_protocol import frames
from troperoom_protocol.errors import ERROR_DEFAULTS, AppError, Close
from troperoom_protocol.limits import Limits
from troperoom_protocol.messages import Json, Reply, State, relay_messages
from troperoom_protocol.requests import DocumentText, Flush, Request
from troperoom_protocol.rpc import RpcClient

_EMPTY_STATE_VECTOR = b"\0"


class WebSocketClient(RoomClient):
    """Lives as long as its socket. Each socket has a new replica, so states of different epochs never
    merge."""

    def __init__(self, socket: ClientConnection, on_admitted: Callable[[WebSocketClient], None]) -> None:
        """`on_admitted` is called when the host has admitted this client and the replica is synchronised."""
        super().__init__(asyncio.Semaphore(Limits().calls_in_flight))
        self._on_admitted = on_admitted
        self._synced = False
        self.close_error: AppError | None = None
        self._socket = socket
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._rpc = RpcClient(self._enqueue_message)
        self._state: State | None = None
        self._replica: Doc[Text] = Doc()
        self._text: str | None = None

    async def send_request(self, request: Request[Any]) -> Json:
        return await self._rpc.send_request(request.build_message)

    def post_request(self, request: Request[Any]) -> None:
        """Send `request` without waiting for its reply."""
        self._rpc.post_request(request.build_message)

    async def read_document(self) -> DocumentText:
        flush_result = await self.request(Flush())
        if self._text is None:
            self._text = str(self._replica.get(frames.TEXT_NAME, type=Text))
        return DocumentText(text=self._text, position=flush_result.position)

    async def run_until_closed(self) -> AppError:
        """Serve the socket until it closes, and return the reason."""
        writer = asyncio.create_task(self._write_frames())
        try:
            while True:
                self._handle_frame(frames.Reader(await self._socket.recv(decode=False)))
        except ConnectionClosed as error:
            self.close_error = _convert_close_to_error(error)
        except ValueError:
            self.close_error = AppError(
                "bad_message", "The relay sent something unreadable. Update Troperoom."
            )
        finally:
            self.close_error = self.close_error or AppError("unavailable")
            writer.cancel()
            self._rpc.close(self.close_error)
            await self._socket.close()
        return self.close_error

    def _enqueue_message(self, message: BaseModel) -> None:
        # A cancelled caller cannot await the socket to send its Cancel message, so frames are queued.
        self._outbox.put_nowait(frames.encode_control_frame(message))

    async def _write_frames(self) -> None:
        try:
            while True:
                await self._socket.send(await self._outbox.get())
        except ConnectionClosed:
            return

    def _handle_frame(self, frame: frames.Reader) -> None:
        kind = frame.read_uint()
        if kind == frames.CONTROL:
            self._handle_control_message(frame.read_bytes())
        elif kind == frames.SYNC:
            step = frame.read_uint()
            if step != frames.STEP1:
                self._replica.apply_update(frame.read_bytes())
                self._text = None
                if step == frames.STEP2 and not self._synced:
                    self._synced = True
                    self._on_admitted(self)

    def _handle_control_message(self, payload: bytes) -> None:
        try:
            message = relay_messages.validate_json(payload)
        except ValidationError as error:
            if error.errors()[0]["type"] == "union_tag_invalid":
                return  # An extension's message, which only browsers use.
            raise
        if isinstance(message, Reply):
            self._rpc.receive_reply(message)
        elif isinstance(message, State):
            if self._state is None:
                self._engine_slots = asyncio.Semaphore(message.limits.calls_in_flight)
                self._outbox.put_nowait(frames.encode_sync_frame(frames.STEP1, _EMPTY_STATE_VECTOR))
            self._state = message


def _convert_close_to_error(error: ConnectionClosed) -> AppError:
    names = {reason.value: reason.error_code for reason in Close if reason.name in ERROR_DEFAULTS}
    return AppError(names.get(error.rcvd.code, "unavailable") if error.rcvd else "unavailable")
