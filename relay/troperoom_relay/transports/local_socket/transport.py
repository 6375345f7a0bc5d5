"""Runs the local socket, and serves Studio's routes for local agents and for changes across files."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from troperoom_protocol.errors import AppError
from troperoom_protocol.local import ListFiles, LocalAgentPermissions, LocalAgents, PermissionChange
from troperoom_protocol.review import Revert, Reverted
from troperoom_relay.extension import Extension
from troperoom_relay.extensions.project_files.renaming import MAX_RENAME_BYTES, Rename
from troperoom_relay.http_helpers import build_response, read_body, require_account
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.methods import Caller
from troperoom_relay.room.room import Room
from troperoom_relay.storage.files.directory import DirectoryStore
from troperoom_relay.transports.local_socket.app import LocalSocketServer

_SETTINGS_PATH = "/api/settings/agents"
_UNAVAILABLE = LocalAgents(
    **LocalAgentPermissions().model_dump(),
    available=False,
    problem="Local agents are off on a relay with several accounts or nodes.",
    clients=[],
    changed_files=[],
    changes=[],
    pending_engines=[],
)


class LocalSocketTransport(Extension):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        store = hub.services.store
        self._app = (
            LocalSocketServer(hub, store) if isinstance(store, DirectoryStore) and not hub.node else None
        )

    def create_routes(self) -> list[BaseRoute]:
        return [
            Route("/api/folder/stories", self._list_stories, methods=["POST"]),
            Route("/api/folder/rename", self._rename_symbol, methods=["POST"]),
            Route(_SETTINGS_PATH, self._get_status),
            Route(_SETTINGS_PATH, self._update_permissions, methods=["PUT"]),
            Route(_SETTINGS_PATH + "/changes/{id:int}/undo", self._undo_change, methods=["POST"]),
        ]

    def lifespan(self) -> AbstractAsyncContextManager[None]:
        return self._app.running() if self._app else nullcontext()

    def on_room_opened(self, room: Room) -> None:
        if self._app:
            self._app.on_room_opened(room)

    def on_story_erased(self, room: Room) -> None:
        if self._app:
            self._app.on_story_erased(room)

    async def intercept_revert(self, room: Room, caller: Caller, request: Revert) -> Reverted | None:
        # People revert over a socket. A request without one is a step of an undo or a rollback.
        if not caller.connection or not self._app:
            return None
        return await asyncio.shield(self._app.revert_across_files(room, caller.member, request))

    async def _get_app_for_owner(self, request: Request) -> LocalSocketServer:
        await require_account(self.hub, request)
        if not self._app:
            raise AppError("forbidden", _UNAVAILABLE.problem)
        return self._app

    async def _get_status(self, request: Request) -> Response:
        await require_account(self.hub, request)
        return build_response(await self._app.get_status() if self._app else _UNAVAILABLE)

    async def _update_permissions(self, request: Request) -> Response:
        app = await self._get_app_for_owner(request)
        await app.update_permissions(await read_body(request, PermissionChange))
        return build_response(await app.get_status())

    async def _undo_change(self, request: Request) -> Response:
        app = await self._get_app_for_owner(request)
        await asyncio.shield(app.undo_change(request.path_params["id"]))
        return build_response(await app.get_status())

    async def _list_stories(self, request: Request) -> Response:
        app = await self._get_app_for_owner(request)
        return build_response(await app.pack_stories(await read_body(request, ListFiles)))

    async def _rename_symbol(self, request: Request) -> Response:
        app = await self._get_app_for_owner(request)
        await asyncio.shield(app.rename_symbol(await read_body(request, Rename, MAX_RENAME_BYTES)))
        return Response(status_code=204)
