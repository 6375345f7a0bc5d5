"""The HTTP calls that only Drive mode has."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from troperoom_protocol.api import FileChoice
from troperoom_protocol.drive import DesktopClient, DriveFile, DriveFileAccess, NewDriveFile, SavedText
from troperoom_protocol.errors import AppError
from troperoom_relay.document.encodings import decode_text
from troperoom_relay.extensions.drive.hosting import AskToGoLive, HostingStatus, LookIn, TakeOver
from troperoom_relay.extensions.drive.permissions import get_drive_store
from troperoom_relay.http_helpers import build_response, read_body, require_account
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.hub import Hub
from troperoom_relay.storage.database import documents, locations
from troperoom_relay.storage.files.base import Account
from troperoom_relay.storage.files.drive.files import Metadata
from troperoom_relay.storage.files.drive.store import get_drive_location


class DriveApi:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, get_drive_store(hub.services)

    def create_routes(self) -> list[BaseRoute]:
        return [
            Route("/api/drive/client", self.get_desktop_client),
            Route("/api/drive/files", self.create_file, methods=["POST"]),
            Route("/api/drive/text", self.read_saved_text, methods=["POST"]),
            Route("/api/drive/visit", self.get_hosting_status, methods=["POST"]),
            Route("/api/drive/ask", self.request_go_live, methods=["POST"]),
            Route("/api/drive/take-over", self.take_over, methods=["POST"]),
        ]

    async def get_desktop_client(self, _: Request) -> Response:
        google = self._hub.services.settings.google
        if not google.desktop_client_id:
            raise AppError(
                "no_desktop_client",
                "This relay has no Google client for assistants. Ask its operator to set "
                "TROPEROOM_GOOGLE__DESKTOP_CLIENT_ID and its secret, or connect a web agent.",
                404,
            )
        secret = google.desktop_client_secret.get_secret_value()
        return build_response(DesktopClient(client_id=google.desktop_client_id, client_secret=secret))

    async def create_file(self, request: Request) -> Response:
        account, params = await require_account(self._hub, request), await read_body(request, NewDriveFile)
        return build_response(
            await self._store.create_story(account.id, params.name, b"", DriveFile.parse(params.directory))
        )

    async def read_saved_text(self, request: Request) -> Response:
        account, metadata = await self._get_requested_file(request)
        file = await self._store.read_file(account.id, get_drive_location(metadata.file))
        encoding = await self._hub.services.database.run(
            locations.get_encoding, get_drive_location(metadata.file)
        )
        text = await run_by_size(len(file.data), decode_text, file.data, encoding, metadata.name)
        return build_response(SavedText(text=text, revision=file.revision))

    async def get_hosting_status(self, request: Request) -> Response:
        return await self._send_command(LookIn, *await self._get_requested_file(request))

    async def request_go_live(self, request: Request) -> Response:
        return await self._send_command(AskToGoLive, *await self._get_requested_file(request))

    async def take_over(self, request: Request) -> Response:
        account, metadata = await self._get_requested_file(request)
        if metadata.get_access() != "edit":
            raise AppError("read_only", "Only someone who may edit the file in Drive can take over.")
        return await self._send_command(TakeOver, account, metadata)

    async def _get_requested_file(self, request: Request) -> tuple[Account, Metadata]:
        account = await require_account(self._hub, request)
        metadata = await self._store.find_story(account.id, (await read_body(request, FileChoice)).file)
        metadata.get_access()
        return account, metadata

    async def _send_command(
        self, command_type: type[LookIn], account: Account, metadata: Metadata
    ) -> Response:
        access = metadata.get_access()
        document = await self._hub.services.database.run(
            documents.find_or_create, get_drive_location(metadata.file)
        )
        first_host = account if access == "edit" else None
        try:
            state = await self._hub.call_room(
                document, command_type(account=account.id, name=account.name), first_host
            )
        except AppError as error:
            if error.code != "not_found":
                raise
            state = HostingStatus().model_dump()  # No writer has opened the file yet.
        state["hosting"] &= access == "edit"
        return build_response(
            DriveFileAccess(file=metadata.file.key, name=metadata.name, access=access, **state)
        )
