"""Maintains a connection to each of this user's running apps that has its local channel open."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from troperoom_protocol import pipes
from troperoom_protocol.errors import AppError
from troperoom_protocol.limits import Limits
from troperoom_protocol.local import ChannelState, LocalAgentPermissions, LocalClient, LocalRequest
from troperoom_protocol.messages import Access, Json, Reply
from troperoom_protocol.requests import Request
from troperoom_protocol.rpc import RpcClient

_DISCOVERY_INTERVAL_SECONDS = 0.4
_HANDSHAKE_TIMEOUT_SECONDS = 2


@cache
def _get_message_adapter() -> TypeAdapter[Reply | ChannelState]:
    return TypeAdapter(Reply | ChannelState)


class AppConnection:
    """A connection to one running app."""

    def __init__(self, streams: pipes.Streams, offer: ChannelState) -> None:
        self._reader, self._writer = streams
        self.offer = offer
        self.engine_slots = asyncio.Semaphore(Limits().calls_in_flight)
        self._rpc = RpcClient(partial(pipes.send_message, self._writer))

    async def request[Result](self, request: Request[Result], document: str | None = None) -> Result:
        return request.parse_result(await self.send_request(request, document))

    async def send_request(self, request: Request[Any], document: str | None = None) -> Json:
        return await self._rpc.send_request(partial(LocalRequest.from_request, request, document))

    def post_request(self, request: Request[Any]) -> None:
        """Send `request` without waiting for its reply."""
        self._rpc.post_request(partial(LocalRequest.from_request, request, None))

    async def receive_messages(self, on_offer: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(ValueError, OSError):
                while line := await self._reader.readline():
                    message = _get_message_adapter().validate_json(line)
                    if isinstance(message, ChannelState):
                        self.offer = message
                        await on_offer()
                    else:
                        self._rpc.receive_reply(message)
        finally:
            self._writer.close()
            self._rpc.close(build_channel_closed_error("read"))


def build_channel_closed_error(required_access: Access) -> AppError:
    error = LocalAgentPermissions().get_access_error(required_access)
    assert error
    return error


class LocalChannel:
    def __init__(self, on_change: Callable[[], Awaitable[None]]) -> None:
        """`on_change` is awaited when an app connects, disconnects or changes its permissions."""
        self.client: LocalClient | None = None
        self.last_used: AppConnection | None = None
        self._on_change = on_change
        self._apps: dict[Path, AppConnection] = {}
        self._discovery_lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def apps(self) -> list[AppConnection]:
        return list(self._apps.values())

    def open(self, client: LocalClient) -> None:
        self.client = client
        self._start_task(self._poll_for_apps())

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def discover_apps(self) -> None:
        """Connect to each app that has an open channel and no connection yet."""
        async with self._discovery_lock:
            try:
                paths = pipes.list_channels()
            except OSError as error:
                raise AppError("forbidden", f"The private channel cannot be used: {error}.") from None
            for path in paths:
                if path not in self._apps and (app := await self._connect_app(path)):
                    self._apps[path] = app
                    self._start_task(self._serve_app(path, app))

    async def _poll_for_apps(self) -> None:
        while True:
            with suppress(AppError):
                await self.discover_apps()
            await asyncio.sleep(_DISCOVERY_INTERVAL_SECONDS)

    async def _connect_app(self, path: Path) -> AppConnection | None:
        assert self.client
        writer = None
        try:
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT_SECONDS):
                reader, writer = await pipes.connect_channel(path)
                pipes.send_message(writer, self.client)
                return AppConnection(
                    (reader, writer), ChannelState.model_validate_json(await reader.readline())
                )
        except OSError, ValueError:
            if writer:
                writer.close()
            return None

    async def _serve_app(self, path: Path, app: AppConnection) -> None:
        await self._on_change()
        await app.receive_messages(self._on_change)
        del self._apps[path]
        await self._on_change()

    def _start_task(self, coroutine: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
