"""Keeps an assistant in one room: connects on the first call, and reconnects after a relay restart."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from troperoom_mcp.connectors.base import Caller, RoomClient, RoomConnector
from troperoom_protocol.errors import AppError
from troperoom_protocol.local import CallRecord, LogCalls
from troperoom_protocol.messages import Json
from troperoom_protocol.requests import DocumentText, Request

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from troperoom_mcp.connectors.websocket.client import WebSocketClient

SocketFactory = Callable[[Caller, Callable[[str], None]], Awaitable["ClientConnection"]]
"""Opens a socket to the room, or raises AppError. During a slow step such as a sign-in, it calls its second
argument with the reason for the wait, such as "the host to admit you". It may outlive the tool call."""

# The shortest tool call timeout among MCP clients is 30 s.
CONNECT_TIMEOUT_SECONDS = 20.0
_PROGRESS_SECONDS = 2.0
_RETRY_SECONDS = 0.2
_LOG_FLUSH_SECONDS = 0.1
_LOG_BATCH_SIZE = 200
_TRANSIENT_CODES = ("unavailable", "stale_epoch")


class WebSocketConnector(RoomConnector):
    """Never reconnects in the background. After the host declines or removes the assistant, each tool call
    makes one join request, which the relay rejects until the next session."""

    def __init__(self, socket_factory: SocketFactory, timeout: float = CONNECT_TIMEOUT_SECONDS) -> None:
        self._socket_factory = socket_factory
        self._timeout = timeout
        self._connection_task: asyncio.Task[AppError] | None = None
        self._admission: asyncio.Future[WebSocketClient] | None = None
        self._wait_reason = ""
        self._last_close_code: str | None = None
        self._call_records: list[CallRecord] = []

    async def connect(self, caller: Caller, document: str | None) -> RoomClient:
        return _ReconnectingClient(lambda: self._wait_for_admission(caller))

    def log_call(self, record: CallRecord) -> None:
        """Send records in batches, so that they do not exhaust the socket's message rate limit."""
        if not self._call_records:
            asyncio.get_running_loop().call_later(_LOG_FLUSH_SECONDS, self._flush_call_records)
        self._call_records.append(record)
        if len(self._call_records) == _LOG_BATCH_SIZE:
            self._flush_call_records()

    def _flush_call_records(self) -> None:
        records, self._call_records = self._call_records, []
        if records and self._admission and self._admission.done():
            self._admission.result().post_request(LogCalls(calls=records))

    async def close(self) -> None:
        self._flush_call_records()
        await asyncio.sleep(0)
        if self._connection_task:
            self._connection_task.cancel()
            await asyncio.wait([self._connection_task])

    async def _wait_for_admission(self, caller: Caller) -> WebSocketClient:
        if (
            self._admission
            and self._admission.done()
            and (close_error := self._admission.result().close_error)
        ):
            self._last_close_code, self._admission = close_error.code, None
        if not self._admission or not self._connection_task or self._connection_task.done():
            self._admission = asyncio.get_running_loop().create_future()
            self._connection_task = asyncio.create_task(self._run_connection(caller, self._admission))
        admission, connection_task = self._admission, self._connection_task
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._timeout
        while not admission.done():
            if connection_task.done():
                raise AppError(connection_task.result().code, connection_task.result().message)
            if clock() >= deadline:
                raise AppError("waiting", f"Still waiting for {self._wait_reason}. Call again in a moment.")
            interval = min(_PROGRESS_SECONDS, deadline - clock())
            futures: list[asyncio.Future[Any]] = [admission, connection_task]
            if not (await asyncio.wait(futures, timeout=interval, return_when=asyncio.FIRST_COMPLETED))[0]:
                await caller.report_progress(f"Waiting for {self._wait_reason}")
        return admission.result()

    async def _run_connection(self, caller: Caller, admission: asyncio.Future[WebSocketClient]) -> AppError:
        """Open one socket and serve it. Return the error that ended the connection."""
        from troperoom_mcp.connectors.websocket.client import (
            WebSocketClient,  # pycrdt and websockets would slow start-up
        )

        try:
            socket = await self._open_socket(caller)
        except AppError as error:
            return (
                AppError("ended") if (error.code, self._last_close_code) == ("no_session", "ended") else error
            )
        self._set_wait_reason("the host to admit you")
        return await WebSocketClient(socket, admission.set_result).run_until_closed()

    async def _open_socket(self, caller: Caller) -> ClientConnection:
        """Retry for half of the timeout if the last socket closed with a transient code. Else try once."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + (self._timeout / 2 if self._last_close_code in _TRANSIENT_CODES else 0)
        self._set_wait_reason("the relay to answer")
        while True:
            try:
                return await self._socket_factory(caller, self._set_wait_reason)
            except AppError as error:
                if error.code != "unavailable":
                    raise
                if clock() >= deadline:
                    self._last_close_code = None
                    raise
            await asyncio.sleep(_RETRY_SECONDS)

    def _set_wait_reason(self, reason: str) -> None:
        self._wait_reason = reason


class _ReconnectingClient(RoomClient):
    """Retries an operation once, on a new socket, if the socket closed with a transient code. That is safe
    because reads are idempotent and edits carry a request key."""

    def __init__(self, wait_for_admission: Callable[[], Awaitable[WebSocketClient]]) -> None:
        self._wait_for_admission = wait_for_admission

    async def send_request(self, request: Request[Any]) -> Json:
        return await self._run_with_retry(lambda client: client.send_request(request))

    async def read_document(self) -> DocumentText:
        return await self._run_with_retry(lambda client: client.read_document())

    async def call_engine(self, name: str, args: Json | None = None, page: int | None = 1) -> Json:
        return await self._run_with_retry(lambda client: client.call_engine(name, args, page))

    async def _run_with_retry[T](self, operation: Callable[[RoomClient], Awaitable[T]]) -> T:
        client = await self._wait_for_admission()
        try:
            return await operation(client)
        except AppError as error:
            if not client.close_error or error.code not in _TRANSIENT_CODES:
                raise
        return await operation(await self._wait_for_admission())
