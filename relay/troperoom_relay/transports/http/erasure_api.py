"""The part of the HTTP API that erases a story from the relay."""

import asyncio
import shutil
from pathlib import Path

from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from troperoom_protocol.api import EraseOptions
from troperoom_protocol.errors import AppError
from troperoom_relay.http_helpers import require_account
from troperoom_relay.room.erasure import EraseStory
from troperoom_relay.room.hub import Hub
from troperoom_relay.storage.database.erasure import is_erased


class ErasureApi:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._services = hub, hub.services

    async def erase_story(self, request: Request) -> Response:
        """A repeated request completes an interrupted erasure, and never affects the file's new story."""
        account, document = await require_account(self._hub, request), request.path_params["id"]
        try:
            options = EraseOptions.model_validate(dict(request.query_params))
        except ValidationError as error:
            raise AppError.from_validation(error) from None
        try:
            await self._hub.call_room(
                document, EraseStory(account=account.id, discard_unsaved=options.discard_unsaved)
            )
        except AppError:
            if not await self._services.database.run(is_erased, document):
                raise
        try:
            await asyncio.to_thread(_delete_backups, self._services.settings.data_dir, document)
            await self._hub.vacuum_scheduler.vacuum_if_pending()
        except (OSError, AppError) as error:
            raise AppError(
                "erasure_incomplete",
                f"The story is erased, but its text may still be readable on the relay's disk: {error}",
                507,
            ) from None
        return Response(status_code=204)


def _delete_backups(data_directory: Path, document: str) -> None:
    """Delete the copies that were kept when a local agent deleted the story's file."""
    for directory in (data_directory / "deleted").glob(f"*-{document}"):
        shutil.rmtree(directory)
