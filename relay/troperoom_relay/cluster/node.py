"""Forwards sockets and commands to the node that owns their room, and serves those forwarded here."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

from pydantic import BaseModel, TypeAdapter

from troperoom_protocol.errors import AppError, Close, ErrorInfo
from troperoom_protocol.messages import Json
from troperoom_protocol.rpc import convert_exception
from troperoom_relay.cluster.bus import Bus, Link
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.routing import CommandRequest, FrameReceiver, SocketRequest
from troperoom_relay.session.connection import FrameSender, close_with_error
from troperoom_relay.storage.database import leases

_request_adapter: TypeAdapter[SocketRequest | CommandRequest] = TypeAdapter(SocketRequest | CommandRequest)


class _CloseResult(BaseModel):
    """The payload with which a link is closed."""

    result: Json = {}
    error: ErrorInfo | None = None
    status: int | None = None

    @classmethod
    def from_error(cls, error: AppError) -> _CloseResult:
        return cls(error=error.info, status=error.status)


class _LinkSender:
    def __init__(self, link: Link) -> None:
        self._link = link

    def send(self, *frames: bytes) -> None:
        for frame in frames:
            self._link.send(frame)

    def close(self, code: Close, reason: str) -> None:
        self._link.close(
            _CloseResult.from_error(AppError(code.error_code, reason)).model_dump_json().encode()
        )


class _LinkReceiver:
    def __init__(self, link: Link) -> None:
        self._link = link

    def receive_frame(self, frame: bytes) -> None:
        self._link.send(frame)

    def disconnect(self) -> None:
        self._link.close()


def _get_result(link: Link) -> Json:
    if not link.close_payload:
        raise AppError("unavailable")
    close_result = _CloseResult.model_validate_json(link.close_payload)
    if close_result.error:
        raise AppError.from_info(close_result.error, close_result.status)
    return close_result.result


class Node:
    def __init__(self, hub: Hub, redis_url: str) -> None:
        self.id = secrets.token_hex(8)
        self._hub, self._database = hub, hub.services.database
        self._tasks: set[asyncio.Task[None]] = set()
        self.bus = Bus(redis_url, self.id, self._on_link_opened, hub.refresh_corpus)

    @property
    def is_connected(self) -> bool:
        return self.bus.connected.is_set()

    def broadcast_corpus_change(self, workspace_key: str) -> None:
        self.bus.broadcast_message(workspace_key)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._renew_lease()
        tasks = [asyncio.create_task(self.bus.run()), asyncio.create_task(self._renew_lease_periodically())]
        with suppress(TimeoutError):  # Without Redis the node still starts, and reports that it is not ready.
            await asyncio.wait_for(self.bus.connected.wait(), 5)
        try:
            yield
        finally:
            with suppress(AppError):
                await self._database.run(leases.remove_node, self.id)
            for task in tasks:
                task.cancel()

    async def forward_command(self, node: str, request: CommandRequest) -> Json:
        link = self.bus.open_link(node, request.model_dump_json().encode())
        try:
            await link.receive()
        finally:
            link.close()
        return _get_result(link)

    def open_tunnel(self, node: str, request: SocketRequest, sender: FrameSender) -> FrameReceiver:
        link = self.bus.open_link(node, request.model_dump_json().encode())

        async def forward_to_client() -> None:
            await link.consume_messages(sender.send)
            try:
                _get_result(link)
            except AppError as error:
                close_with_error(sender, error)

        self._start_task(forward_to_client())
        return _LinkReceiver(link)

    def _on_link_opened(self, link: Link, open_payload: bytes) -> None:
        self._start_task(self._serve_link(link, open_payload))

    def _start_task(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve_link(self, link: Link, open_payload: bytes) -> None:
        close_result = _CloseResult.from_error(AppError("unavailable"))
        try:
            request = _request_adapter.validate_json(open_payload)
            if isinstance(request, SocketRequest):
                receiver = await self._hub.attach_socket(request, _LinkSender(link))
                try:
                    await link.consume_messages(receiver.receive_frame)
                finally:
                    receiver.disconnect()
            else:
                # The caller cancels a command, such as a long poll, by closing the link.
                work, link_closed = (
                    asyncio.create_task(self._hub.route_command(request)),
                    asyncio.create_task(link.receive()),
                )
                link_closed.add_done_callback(lambda _: work.cancel())
                close_result = _CloseResult(result=await work)
        except Exception as error:
            close_result = _CloseResult.from_error(convert_exception(error, "Work for another node"))
        finally:
            link.close(close_result.model_dump_json().encode())

    async def _renew_lease_periodically(self) -> None:
        while True:
            await asyncio.sleep(leases.LEASE_SECONDS / 5)
            with suppress(AppError):
                await self._renew_lease()

    async def _renew_lease(self) -> None:
        rooms = self._hub.rooms
        held = await self._database.run(leases.renew_lease, self.id)
        for room in rooms:
            if held.get(room.id) != room.fence:
                room.interrupt()
