"""The part of the HTTP API that lists and makes files, and matches them to documents."""

import base64
import time
from contextlib import suppress

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from troperoom_protocol import api, requests
from troperoom_protocol.drive import DriveFile
from troperoom_protocol.errors import AppError
from troperoom_relay.document.encodings import decode_text, set_encoding
from troperoom_relay.http_helpers import build_response, read_body, require_account
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.commands import OnBehalf
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.methods import room_command
from troperoom_relay.room.room import Room
from troperoom_relay.storage.database import locations
from troperoom_relay.storage.database.file_records import EARLIER_DOCUMENTS, NAMED_ENCODING, NamedEncoding
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES, Account, with_suffix
from troperoom_relay.storage.files.reading import read_when_complete


class KeepSeparate(BaseModel):
    """The host says that the room's file continues none of the earlier documents."""


@room_command(KeepSeparate)
async def keep_separate(room: Room, _: KeepSeparate) -> None:
    room.log.records.put(*EARLIER_DOCUMENTS, None)
    await room.enforce_access()


class FileApi:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._services, self._store = hub, hub.services, hub.services.store
        self._max_bytes = hub.services.settings.limits.document_bytes

    async def list_files(self, request: Request) -> Response:
        account, locator = await require_account(self._hub, request), self._services.locator
        if (key := request.query_params.get("content")) is not None:
            return build_response(await self._read_content(account, key))
        files = await self._store.list_stories(account.id)
        missing = await locator.list_missing() if locator else []
        workspace_name = (
            "Google Drive" if self._store.mode == "drive" else self._store.get_workspace_key(account.id)
        )
        unlisted = [] if locator else await self._list_unlisted(account, files)
        examples = self._list_examples()
        return build_response(
            api.FileList(
                location=workspace_name, files=files, missing=missing, unlisted=unlisted, examples=examples
            )
        )

    async def create_file(self, request: Request) -> Response:
        account = await require_account(self._hub, request)
        new = await read_body(request, api.NewFile, 3 * self._max_bytes)
        if new.example is None:
            data = await run_by_size(len(new.content_base64), self._check_upload, new)
        elif new.example in self._list_examples():
            data = (self._services.examples / new.example).read_bytes()
        else:
            raise AppError("not_found", "There is no such example.")
        if locator := self._services.locator:
            location = await self._store.locate_file(account.id, with_suffix(new.name))
            document = await locator.create_file(location, data)
            entry = locator.store.build_entry(location, time.time())
        else:
            entry = await self._store.create_story(account.id, new.name, data)
            document = await self._hub.get_document_id(account, entry.file) if new.encoding else ""
        if new.encoding and new.example is None:
            await self._services.database.run(
                locations.put_record, document, NAMED_ENCODING, NamedEncoding(encoding=new.encoding)
            )
        return build_response(entry)

    async def choose_document(self, account: Account, opening: api.OpenDocument) -> str:
        """Return the document to open, after storing what the host says about the file."""
        document = await self._hub.get_document_id(account, opening.file)
        if opening.encoding:
            location = await self._store.locate_file(account.id, opening.file)
            await set_encoding(self._services, account.id, location, opening.encoding)
        if opening.continues in (None, document):
            return document
        if opening.continues == "none":
            await self._hub.call_room(document, KeepSeparate(), account)
            return document
        if not (locator := self._services.locator):
            raise AppError("bad_request", "continues: in Google Drive a story always has the same file.")
        # What was typed under the new document reaches the earlier one through the file.
        with suppress(AppError):
            await self._hub.call_room(document, OnBehalf.wrap_request(account.id, requests.Save()), account)
        await locator.attach_file(opening.continues, await self._store.locate_file(account.id, opening.file))
        self._hub.interrupt_room(document)
        await self._hub.call_room(opening.continues, OnBehalf.wrap_request(account.id, requests.Save()))
        return opening.continues

    async def _read_content(self, account: Account, key: str) -> api.FileContent:
        if locator := self._services.locator:
            location = await locator.store.locate_file(account.id, key, IMPORT_SUFFIXES)
        else:
            location = await self._store.locate_file(account.id, key)
        data = (await read_when_complete(self._store, account.id, location)).data
        return api.FileContent(content_base64=(await run_by_size(len(data), base64.b64encode, data)).decode())

    async def _list_unlisted(self, account: Account, files: list[api.FileEntry]) -> list[api.StoredStory]:
        """Return the stories that `account` hosts and whose Drive file is not among `files`."""
        listed_ids = {DriveFile.parse(entry.file).id for entry in files}
        return [
            api.StoredStory(
                document=document, name=(await self._store.get_file_info(account.id, location)).name
            )
            for document, location in await self._services.database.run(locations.list_hosted, account.id)
            if self._store.serves_location(location) and location.partition(":")[2] not in listed_ids
        ]

    def _list_examples(self) -> list[str]:
        return sorted(path.name for path in self._services.examples.glob("*.trl"))

    def _check_upload(self, new: api.NewFile) -> bytes:
        data = _decode_base64(new.content_base64)
        if len(decode_text(data, new.encoding).encode()) > self._max_bytes:
            raise AppError("document_too_large", f"The file is over the limit of {self._max_bytes:,} bytes.")
        return data


def _decode_base64(content_base64: str) -> bytes:
    try:
        return base64.b64decode(content_base64, validate=True)
    except ValueError:
        raise AppError("bad_request", "content_base64 is not base64.") from None
