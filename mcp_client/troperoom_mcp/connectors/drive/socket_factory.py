"""Joins a room by Drive file id. The relay asks Drive for the signed-in account's permissions."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from troperoom_mcp.connectors.base import Caller
from troperoom_mcp.connectors.drive.auth_store import update_auth_store
from troperoom_mcp.connectors.drive.relays import choose_relay, get_configured_client, require_oauth_library
from troperoom_mcp.connectors.websocket.invite import choose_assistant_name, open_socket, request_entry
from troperoom_protocol.api import Entry, Join
from troperoom_protocol.drive import parse_reference
from troperoom_protocol.errors import AppError
from troperoom_protocol.extras import get_command_name

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection


class DriveSocketFactory:
    def __init__(self, file: str, relay: str | None = None, name: str | None = None) -> None:
        """Validate the arguments, without any network request."""
        require_oauth_library()
        get_configured_client()
        self._file, relay_in_link = parse_reference(file)
        self._relay = choose_relay(relay or relay_in_link, self._file.id)
        self._name = name
        self._sign_in_task: asyncio.Task[None] | None = None
        self._manual_url: asyncio.Future[str] | None = None

    async def __call__(self, caller: Caller, set_wait_reason: Callable[[str], None]) -> ClientConnection:
        try:
            join = Join(invite=self._file.key, name=choose_assistant_name(self._name, caller), kind="mcp")
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        token = await self._get_token(set_wait_reason)
        try:
            entry = await self._request_entry(join, token)
        except AppError as error:
            if error.code == "wrong_client":
                from troperoom_mcp.connectors.drive.google import sign_out

                await sign_out(self._relay)  # The relay may have a new OAuth client.
            if error.code != "unauthorized":
                raise
            entry = await self._request_entry(join, await self._get_token(set_wait_reason, rejected=token))
        return await open_socket(entry.socket)

    async def _request_entry(self, join: Join, token: str) -> Entry:
        async with update_auth_store() as store:
            store.last_relay = store.relay_of_file[self._file.id] = self._relay
        headers = {"authorization": f"Bearer {token}"}
        return await request_entry(self._relay, "/api/join", join.model_dump(), headers)

    async def _get_token(self, set_wait_reason: Callable[[str], None], rejected: str | None = None) -> str:
        from troperoom_mcp.connectors.drive import google  # Authlib would slow start-up

        while not (token := await google.get_access_token(self._relay, rejected)):
            if not self._sign_in_task or self._sign_in_task.done() or not self._manual_url:
                self._manual_url = asyncio.get_running_loop().create_future()
                self._sign_in_task = asyncio.create_task(
                    google.sign_in(
                        self._relay,
                        lambda url: set_wait_reason(
                            f"the user to sign in with Google in their browser, at {url} "
                        ),
                        self._manual_url.set_result,
                    )
                )
                # The task outlives the error below, so retrieve its exception to avoid asyncio's warning.
                self._sign_in_task.add_done_callback(lambda task: task.cancelled() or task.exception())
            futures: list[asyncio.Future[Any]] = [self._sign_in_task, self._manual_url]
            await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
            if not self._sign_in_task.done():
                raise AppError(
                    "sign_in_required",
                    "A Google sign-in is needed and no browser could be opened. Ask the user to open this "
                    f"address in a browser on this computer, then call again: {self._manual_url.result()} "
                    f"Or they can run: {get_command_name()} login --relay {self._relay}",
                )
            self._sign_in_task.result()
        set_wait_reason("the relay to answer")
        return token
