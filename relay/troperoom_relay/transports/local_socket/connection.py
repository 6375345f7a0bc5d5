"""One local client's stream of JSON lines."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pydantic import BaseModel, TypeAdapter

from troperoom_protocol import pipes
from troperoom_protocol.local import LocalClient, LocalRequest
from troperoom_protocol.messages import Cancel, Json
from troperoom_protocol.rpc import RpcServer

_messages: TypeAdapter[LocalRequest | Cancel] = TypeAdapter(LocalRequest | Cancel)
RequestHandler = Callable[[LocalRequest], Awaitable[Json]]


class LocalConnection:
    """The connection ends at the first line that is not a valid message."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._server: RpcServer[LocalRequest] | None = None

    async def read_client_info(self) -> LocalClient | None:
        with suppress(ValueError, OSError):
            return LocalClient.model_validate_json(await self._reader.readline())
        return None

    async def serve_requests(self, handle_request: RequestHandler) -> None:
        self._server = RpcServer(handle_request, self.send_message)
        with suppress(ValueError, OSError):
            while (line := await self._reader.readline()) and not self._writer.is_closing():
                message = _messages.validate_json(line)
                if isinstance(message, Cancel):
                    self._server.cancel_request(message.id)
                else:
                    self._server.start_request(message)
                    # Let the request start before the next read, which may find the end of the stream.
                    await asyncio.sleep(0)

    def send_message(self, message: BaseModel) -> None:
        pipes.send_message(self._writer, message)

    def close(self) -> None:
        self._writer.close()
        if self._server:
            self._server.cancel_all()
