"""The calls on one file's revisions, made as one account."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.files.drive.client import DriveClient, DriveNotFoundError, Resources
from troperoom_relay.storage.files.drive.files import Metadata
from troperoom_relay.storage.files.drive.google import (
    DriveUnavailableError,
    InvalidRequestError,
    SignedOutError,
)


class Revision(BaseModel):
    id: str
    is_pinned: bool = Field(default=False, alias="keepForever")


class RevisionRefusedError(Exception):
    """Drive refused a call on a revision, and would refuse a retry too."""


class RevisionApi:
    def __init__(self, client: DriveClient, account: str, file: Metadata) -> None:
        self._client, self._account, self.file = client, account, file

    async def list_revisions(self) -> list[Revision]:
        """Return every revision, oldest first."""
        if not self.file.capabilities.can_read_revisions:
            raise RevisionRefusedError("the host's account may not read the version history")
        query = {"fileId": self.file.id, "fields": "nextPageToken,revisions(id,keepForever)"}
        try:
            items = await self._client.list_all(self._account, self.file.file, "revisions", query)
        except AppError as error:
            raise _convert_error(error) from None
        return [Revision.model_validate(item) for item in items]

    async def download_revision(self, revision_id: str) -> bytes:
        data: bytes = await self._call_api(
            lambda api: api.revisions.get_media(fileId=self.file.id, revisionId=revision_id)
        )
        return data

    async def pin_revision(self, revision_id: str) -> None:
        await self._call_api(
            lambda api: api.revisions.update(
                fileId=self.file.id, revisionId=revision_id, body={"keepForever": True}, fields="id"
            )
        )

    async def delete_revision(self, revision_id: str) -> None:
        await self._call_api(lambda api: api.revisions.delete(fileId=self.file.id, revisionId=revision_id))

    async def _call_api(self, build_request: Callable[[Resources], Any]) -> Any:
        try:
            return await self._client.call_api(self._account, self.file.file, build_request)
        except AppError as error:
            raise _convert_error(error) from None


def _convert_error(error: AppError) -> Exception:
    if isinstance(error, DriveUnavailableError | SignedOutError) and not isinstance(
        error, InvalidRequestError
    ):
        return error
    # The file itself was just found, so a 404 is about the revision.
    cause = "Drive no longer has the revision" if isinstance(error, DriveNotFoundError) else error.message
    return RevisionRefusedError(cause.rstrip("."))
