"""The file store for Google Drive. Every call is made as one account, so Drive's sharing decides."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from googleapiclient.http import MediaInMemoryUpload
from pydantic import BaseModel
from starlette.requests import HTTPConnection

from troperoom_protocol.api import FileEntry
from troperoom_protocol.drive import DriveFile
from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_protocol.messages import Kind
from troperoom_relay.keys import get_bearer_token
from troperoom_relay.offload import run_by_size
from troperoom_relay.settings import Settings
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore
from troperoom_relay.storage.files.base import (
    IMPORT_SUFFIXES,
    Account,
    AuthorizedGuest,
    FileChangedError,
    FileInfo,
    FileState,
    SaveResult,
    StoredFile,
    check_file_size,
    with_suffix,
)
from troperoom_relay.storage.files.drive.accounts import Accounts, get_account_id, get_assistant_holder
from troperoom_relay.storage.files.drive.client import DriveClient, DriveNotFoundError
from troperoom_relay.storage.files.drive.files import FIELDS, GOOGLE_TYPES, Metadata
from troperoom_relay.storage.files.drive.google import SignedOutError
from troperoom_relay.storage.files.drive.history import RevisionHistory
from troperoom_relay.storage.files.drive.metadata_cache import MetadataCache
from troperoom_relay.storage.files.drive.revisions import RevisionApi

_PREFIX = "drive:"
_FILE_PARAMETERS = {"fields": FIELDS, "supportsAllDrives": True}
_SIMPLE_UPLOAD_BYTES = 5_000_000
_DEBOUNCE_PERIODS_PER_SAVE = 15
# Opening a story requests the same file's metadata several times in a row.
_CACHE_SECONDS = 2


class _KnownFile(BaseModel):
    """A file as one account last saw it. The resource key is a secret that other accounts may not hold."""

    name: str
    resource_key: str | None


@dataclass(frozen=True)
class _Upload:
    replaced_revision: str
    new_revision: str


def get_drive_location(file: DriveFile) -> str:
    return _PREFIX + file.id


class DriveStore:
    mode: Literal["folder", "drive"] = "drive"
    shares_files = True

    def __init__(self, settings: Settings, database: Database) -> None:
        google = settings.google
        self.poll_seconds, self.debounce_seconds = google.poll_seconds, google.quiet_seconds
        self.save_interval_seconds = google.save_seconds or _DEBOUNCE_PERIODS_PER_SAVE * google.quiet_seconds
        self._history = RevisionHistory(database)
        self.accounts = Accounts(settings, database)
        self._drive = DriveClient(self.accounts, google.api_url, settings.base_url)
        self._known_files = EntryStore(database, "drive_file", _KnownFile)
        self._max_bytes = settings.limits.document_bytes
        self._cache_seconds = min(_CACHE_SECONDS, google.check_seconds / 5, google.poll_seconds / 2)
        self._cache = MetadataCache()
        self._unverified_uploads: dict[str, _Upload] = {}

    async def authenticate_request(self, request: HTTPConnection) -> Account | None:
        return await self.accounts.get_browser_account(request)

    async def authorize_guest(self, request: HTTPConnection, invite: str, kind: Kind) -> AuthorizedGuest:
        """A bearer token authorises only an assistant, so it can never be used to write the file."""
        is_assistant = kind == "mcp"
        account = await (
            self.accounts.register_assistant_token(get_bearer_token(request))
            if is_assistant
            else self.authenticate_request(request)
        )
        if not account:
            raise SignedOutError
        metadata = await self.find_story(
            get_assistant_holder(account.id) if is_assistant else account.id, invite
        )
        metadata.get_access(is_assistant)
        return AuthorizedGuest(account, get_drive_location(metadata.file))

    def get_workspace_key(self, account: str) -> str:
        return _PREFIX + account

    def serves_location(self, location: str) -> bool:
        return location.startswith(_PREFIX)

    def get_local_path(self, location: str) -> Path | None:
        return None

    async def find_story(self, holder: str, reference: str) -> Metadata:
        """Fetch the metadata of the story that the key or link `reference` names, following a shortcut."""
        file = DriveFile.parse(reference)
        metadata = await self._fetch_metadata(
            holder,
            file if file.resource_key else await self._get_drive_file(holder, get_drive_location(file)),
        )
        if target := metadata.shortcut_details:
            metadata = await self._fetch_metadata(
                holder, DriveFile(target.target_id, target.target_resource_key)
            )
        metadata.require_story()
        await self._save_known_file(holder, metadata)
        return metadata

    async def get_metadata(self, holder: str, location: str) -> Metadata:
        cached_at, cached = self._cache.get_entry(holder, location) or (0, None)
        if cached and time.monotonic() - cached_at < self._cache_seconds:
            return cached
        return await self._fetch_metadata(holder, await self._get_drive_file(holder, location))

    def get_cached_metadata(self, holder: str, location: str) -> tuple[float, Metadata] | None:
        return self._cache.get_entry(holder, location)

    async def locate_file(self, account: str, key: str) -> str:
        metadata = await self.find_story(account, key)
        if metadata.get_access() != "edit":
            raise AppError("read_only", "Only someone who may edit the file in Drive can host it.")
        return get_drive_location(metadata.file)

    async def get_file_info(self, account: str, location: str) -> FileInfo:
        """Falls back to the stored name: a room must open while its host is signed out, for a takeover."""
        try:
            metadata = await self.get_metadata(account, location)
            name, file = metadata.name, metadata.file
        except AppError:
            known = await self._known_files.get(f"{account}:{location}")
            name, file = known.name if known else "", await self._get_drive_file(account, location)
        return FileInfo(name, file.key, name.replace("/", "_"))

    async def get_change_token(self, account: str, location: str) -> str | None:
        try:
            await self._restore_overwritten(account, location)
            metadata = await self.get_metadata(account, location)
        except DriveNotFoundError:
            return None
        except SignedOutError:
            # Everyone in the room is shown this.
            raise AppError("save_failed", "The host's Google sign-in has expired.") from None
        return None if metadata.trashed else metadata.head_revision_id

    async def read_file(self, account: str, location: str) -> StoredFile:
        # The revision is never newer than the bytes, so a change between the two calls is seen next time.
        metadata = await self.get_metadata(account, location)
        check_file_size(metadata.name, metadata.size, self._max_bytes)
        data = await self._drive.call_api(
            account,
            metadata.file,
            lambda api: api.files.get_media(fileId=metadata.id, supportsAllDrives=True),
        )
        return StoredFile(data, FileState(metadata.head_revision_id or ""))

    async def write_file(
        self, account: str, location: str, data: bytes, expected_revision: str | None
    ) -> SaveResult:
        metadata = await self._fetch_metadata(account, await self._get_drive_file(account, location))
        if expected_revision is None:
            await self._update_file(account, metadata, body={"trashed": False})
            raise FileChangedError  # The restored file is merged like any other outside change.
        api = RevisionApi(self._drive, account, metadata)
        if metadata.head_revision_id == expected_revision and await self._history.prepare_upload(api):
            metadata = await self._fetch_metadata(
                account, metadata.file
            )  # The file may have changed during those calls.
        if metadata.head_revision_id != expected_revision:
            raise FileChangedError
        revision = await self._upload_revision(account, metadata, data)
        if await self._restore_overwritten(account, location):
            raise FileChangedError
        return SaveResult(FileState(revision))

    def take_warning(self, location: str) -> ErrorInfo | None:
        return self._history.take_warning(location.removeprefix(_PREFIX))

    def allow_purge(self, location: str) -> None:
        self._history.allow_purge(location.removeprefix(_PREFIX))

    def end_session(self, location: str) -> None:
        self._history.end_session(location.removeprefix(_PREFIX))

    async def locate_import(self, account: str, story: str, path: str) -> str | None:
        """Only files in the story's own folder are found: the `drive.file` scope cannot list subfolders."""
        name = path.removeprefix("./")
        if "/" in name or not name.lower().endswith(IMPORT_SUFFIXES):
            return None
        importer = await self.get_metadata(account, story)
        if not importer.parents:
            return None
        condition = f"name = {_quote_literal(name)} and {_quote_literal(importer.parents[0])} in parents"
        for metadata in await self._search_files(account, condition):
            # The engine's answers would show assistants a file that Drive keeps from them.
            if metadata.capabilities.can_access_via_gen_ai or not importer.capabilities.can_access_via_gen_ai:
                await self._save_known_file(account, metadata)
                return get_drive_location(metadata.file)
        return None

    async def list_stories(self, account: str) -> list[FileEntry]:
        files = await self._search_files(account, f"not mimeType contains '{GOOGLE_TYPES}'")
        return [file.entry for file in files if not file.name.lower().endswith((".yml", ".yaml"))]

    async def create_story(
        self, account: str, name: str, data: bytes, parent: DriveFile | None = None
    ) -> FileEntry:
        fields = {"name": with_suffix(name), "parents": [parent.id] if parent else ["root"]}
        media = _build_media(data, "text/plain")
        response = await self._drive.call_api(
            account, parent, lambda api: api.files.create(body=fields, media_body=media, **_FILE_PARAMETERS)
        )
        return Metadata.model_validate(response).entry

    async def rename_file(self, account: str, location: str, name: str) -> str:
        metadata = await self.get_metadata(account, location)
        await self._save_known_file(
            account, await self._update_file(account, metadata, body={"name": with_suffix(name)})
        )
        return location

    async def _restore_overwritten(self, account: str, location: str) -> bool:
        """Upload again any revision that the last save overwrote, and return whether there was one.

        Drive has no conditional write, so a save can overwrite a concurrent change. The next read merges
        it, and the saved text stays in the log. If this is interrupted, the next poll resumes it.
        """
        restored = False
        while upload := self._unverified_uploads.get(location):
            metadata = await self.get_metadata(account, location)
            api = RevisionApi(self._drive, account, metadata)
            data = await self._history.fetch_overwritten(api, upload.replaced_revision, upload.new_revision)
            if data is None:
                del self._unverified_uploads[location]
            else:
                await self._upload_revision(account, metadata, data)
                restored = True
        return restored

    async def _upload_revision(self, account: str, metadata: Metadata, data: bytes) -> str:
        updated = await self._update_file(
            account, metadata, media_body=_build_media(data, metadata.mime_type)
        )
        revision = updated.head_revision_id or ""
        self._unverified_uploads[get_drive_location(metadata.file)] = _Upload(
            metadata.head_revision_id or "", revision
        )
        # The head in the response could be that of another program's upload.
        if updated.md5_checksum == await run_by_size(len(data), _compute_md5, data):
            await self._history.record_upload(metadata.id, revision)
        return revision

    async def _update_file(self, account: str, metadata: Metadata, **change: Any) -> Metadata:
        updated = None
        try:
            response = await self._drive.call_api(
                account,
                metadata.file,
                lambda api: api.files.update(fileId=metadata.id, **change, **_FILE_PARAMETERS),
            )
            return (updated := Metadata.model_validate(response))
        finally:
            self._cache.put_entry(account, get_drive_location(metadata.file), time.monotonic(), updated)

    async def _search_files(self, account: str, condition: str) -> list[Metadata]:
        query = {
            "q": f"{condition} and trashed = false",
            "fields": f"nextPageToken,files({FIELDS})",
            "orderBy": "recency desc",
            "corpora": "allDrives",
            "includeItemsFromAllDrives": True,
            "supportsAllDrives": True,
        }
        files = await self._drive.list_all(account, None, "files", query)
        # A file that is changed during the listing can be on two pages.
        return list({file["id"]: Metadata.model_validate(file) for file in files}.values())

    async def _fetch_metadata(self, holder: str, file: DriveFile) -> Metadata:
        requested_at, metadata = time.monotonic(), None
        try:
            response = await self._drive.call_api(
                holder, file, lambda api: api.files.get(fileId=file.id, **_FILE_PARAMETERS)
            )
            return (metadata := Metadata.model_validate(response))
        finally:
            self._cache.put_entry(holder, get_drive_location(file), requested_at, metadata)

    async def _get_drive_file(self, holder: str, location: str) -> DriveFile:
        known = await self._known_files.get(f"{get_account_id(holder)}:{location}")
        return DriveFile(location.removeprefix(_PREFIX), known.resource_key if known else None)

    async def _save_known_file(self, holder: str, metadata: Metadata) -> None:
        key = f"{get_account_id(holder)}:{get_drive_location(metadata.file)}"
        known = _KnownFile(name=metadata.name, resource_key=metadata.resource_key)
        if await self._known_files.get(key) != known:
            await self._known_files.put(key, known)


def _compute_md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def _build_media(data: bytes, mime_type: str) -> Any:
    return MediaInMemoryUpload(data, mime_type, resumable=len(data) > _SIMPLE_UPLOAD_BYTES)


def _quote_literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
