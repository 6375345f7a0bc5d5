"""Runs requests, and cancels those whose caller loses access."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from pydantic import ValidationError

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json, RequestMessage
from troperoom_protocol.rpc import RpcServer
from troperoom_relay.room.methods import Caller, as_json
from troperoom_relay.session.connection import Connection

if TYPE_CHECKING:
    from troperoom_relay.room.room import Room

_MAX_OPEN_REQUESTS = 64


@dataclass(eq=False)
class _RunningRequest:
    member: str
    session: str | None
    scope: asyncio.Timeout
    error: AppError | None = None


class Dispatcher:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._running: set[_RunningRequest] = set()
        self._servers: dict[Connection, RpcServer[RequestMessage]] = {}

    async def run_request(
        self, member_id: str, name: str, params: Json, connection: Connection | None = None
    ) -> Json:
        rules = self._room.rules
        session = connection.session if connection else None
        rules.require_access(member_id, "read", session)
        if not (method := self._room.extensions.methods.get(name)):
            raise AppError("bad_request", "There is no such method.")
        member = rules.require_access(member_id, method.need, session)
        try:
            parsed = method.params.model_validate(params)
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        session = None if member.kind == "local" else rules.session_id
        running = _RunningRequest(member_id, session, asyncio.timeout(None))
        try:
            async with running.scope:
                self._running.add(running)
                result = await method.handler(self._room, Caller(member, connection), parsed)
        except TimeoutError:
            if running.error:
                raise running.error from None
            raise
        finally:
            self._running.discard(running)
        return as_json(result)

    def start_request(self, connection: Connection, request: RequestMessage) -> None:
        if connection not in self._servers:
            handle_request = partial(self._run_for_connection, connection)
            self._servers[connection] = RpcServer(handle_request, connection.send_message, _MAX_OPEN_REQUESTS)
        self._servers[connection].start_request(request)

    def cancel_request(self, connection: Connection, request_id: int) -> None:
        if server := self._servers.get(connection):
            server.cancel_request(request_id)

    def remove_connection(self, connection: Connection) -> None:
        if server := self._servers.pop(connection, None):
            server.cancel_all()

    def cancel_unauthorized(self, error_for_all: AppError | None = None) -> None:
        for running in self._running:
            error = error_for_all or self._room.rules.get_access_error(
                running.member, "read", running.session
            )
            if error and not running.error:
                running.error = error
                running.scope.reschedule(0)

    async def _run_for_connection(self, connection: Connection, request: RequestMessage) -> Json:
        return await self.run_request(connection.member, request.method, request.params, connection)
