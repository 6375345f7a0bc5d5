"""The interface through which a tool reaches a room, whatever the transport."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from troperoom_protocol.errors import AppError
from troperoom_protocol.local import CallRecord
from troperoom_protocol.messages import Json
from troperoom_protocol.requests import DocumentText, Engine, Read, Request

_SLOT_RETRY_SECONDS = 0.05


@dataclass(frozen=True)
class Caller:
    """The MCP client that made a call."""

    name: str | None
    report_progress: Callable[[str], Awaitable[None]]


class RoomClient(ABC):
    """One assistant's connection to one room. Every method raises AppError if a request is rejected."""

    def __init__(self, engine_slots: asyncio.Semaphore) -> None:
        self._engine_slots = engine_slots

    async def request[Result](self, request: Request[Result]) -> Result:
        return request.parse_result(await self.send_request(request))

    @abstractmethod
    async def send_request(self, request: Request[Any]) -> Json:
        """Send `request` to the room and return the result. Cancelling the caller cancels the request."""

    async def read_document(self) -> DocumentText:
        """Return the document's text, with every keystroke that the relay has received."""
        return await self.request(Read())

    async def call_engine(self, name: str, args: Json | None = None, page: int | None = 1) -> Json:
        """Call the method `name` of the host's engine. At the limit on concurrent calls, wait for a slot."""
        async with self._engine_slots:
            while True:
                try:
                    return await self.request(Engine(name=name, args=args or {}, page=page))
                except AppError as error:
                    if error.code != "too_many_calls":
                        raise
                # Another process has joined as the same participant, and holds some of its slots.
                await asyncio.sleep(_SLOT_RETRY_SECONDS)


class RoomConnector(ABC):
    """Creates a RoomClient for each story that a transport's assistant may access."""

    client_name: str | None = None
    """The client's name for the call log. If set, it replaces the name that the client reports."""
    file: str | None = None
    """The path of the story that `connect` selected. Only the local channel sets it."""

    def log_call(self, record: CallRecord) -> None:  # noqa: B027 - optional hook
        """Send `record` to the relay's log. A connector inside the relay already shares that log."""

    @abstractmethod
    async def connect(self, caller: Caller, document: str | None) -> RoomClient:
        """Return a client for the story with the name or id `document`, or for the current story if None."""

    async def request[Result](self, request: Request[Result]) -> Result:
        return request.parse_result(await self.send_request(request))

    async def send_request(self, request: Request[Any]) -> Json:
        """Send a request that concerns no single room, such as ListStories."""
        raise AppError("forbidden", f"This connection reaches one story only, and has no {request.method}.")
