"""Drive mode's sign-in, pages and access checks. `app.py` imports this package only in Drive mode."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.routing import BaseRoute

from troperoom_relay.extension import Extension
from troperoom_relay.extensions.drive import hosting
from troperoom_relay.extensions.drive.api import DriveApi
from troperoom_relay.extensions.drive.erasure import check_erasure
from troperoom_relay.extensions.drive.permissions import DrivePermissionChecker, run_permission_checks
from troperoom_relay.extensions.drive.sign_in import SignInApi
from troperoom_relay.room.room import Room


class DriveExtension(Extension):
    checks_sharing = True
    methods = (hosting.take_go_live_requests,)
    commands = (hosting.get_hosting_status, hosting.request_go_live, hosting.take_over)

    def create_routes(self) -> list[BaseRoute]:
        return [*SignInApi(self.hub.services).create_routes(), *DriveApi(self.hub).create_routes()]

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        checks = asyncio.create_task(run_permission_checks(self.hub))
        try:
            yield
        finally:
            checks.cancel()

    def on_room_opened(self, room: Room) -> None:
        room.rules.set_access_limit(room.get_extension_state(DrivePermissionChecker).get_max_access)

    async def refresh_access(self, room: Room, member_id: str) -> None:
        await room.get_extension_state(DrivePermissionChecker).check_member(member_id)

    async def check_erasure(self, room: Room) -> None:
        await check_erasure(room)
