"""Keeps each document's location at its file, whatever renames, copies or replaces the file."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from weakref import WeakValueDictionary

from troperoom_project.files import syscalls
from troperoom_project.files.atomic import FileBusyError
from troperoom_project.files.paths import walk_directories
from troperoom_protocol.api import FileEntry
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import EarlierDocument
from troperoom_relay.storage.database import documents, file_records, locations
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.file_records import AcceptedFile, EarlierDocuments
from troperoom_relay.storage.database.locations import DocumentFile
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES, STORY_SUFFIXES, StoredFile
from troperoom_relay.storage.files.directory import LISTING_TIMEOUT_SECONDS, OWNER, DirectoryStore
from troperoom_relay.storage.files.reading import read_when_complete
from troperoom_relay.storage.identity.matching import Matcher, has_file_id

# Hidden directories are not served, so no file has a key with this prefix.
_DETACHED_KEY_PREFIX = ".missing/"


def build_detached_key(document: str, key: str) -> str:
    """Return what the API calls a document whose own key, `key`, may lead to another file."""
    return f"{_DETACHED_KEY_PREFIX}{document}/{key}"


def parse_detached_key(key: str) -> str | None:
    return key.split("/")[1] if key.startswith(_DETACHED_KEY_PREFIX) else None


class Locator:
    def __init__(self, store: DirectoryStore, database: Database) -> None:
        self.store, self._database = store, database
        self.on_fence: Callable[[str], None] = lambda _: None
        """Called with the id of a document whose open room can store nothing further."""
        self._matcher = Matcher(store, database)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def get_lock(self, location: str) -> asyncio.Lock:
        """Return the lock to hold from changing the file at `location` until the database is updated."""
        return self._locks.setdefault(location, asyncio.Lock())

    @asynccontextmanager
    async def report_fencing(self, location: str) -> AsyncIterator[None]:
        """Call `on_fence` if the block replaces the document at `location`."""
        before = await self._database.run(locations.get_by_location, location)
        yield
        after = await self._database.run(locations.get_by_location, location) if before else None
        if before and (not after or after.id != before.id):
            self.on_fence(before.id)

    async def find_or_create(self, location: str) -> str:
        """Return the document of the file at `location` or, if there is no file, of the last one there."""
        async with self.get_lock(location):
            try:
                file = await read_when_complete(self.store, OWNER, location)
            except AppError as error:
                # Its room reports the problem, and identifies the file itself once that can be read.
                if current := await self._database.run(locations.get_by_location, location):
                    return current.id
                if error.code != "disk_timeout" and not await self.store.get_change_token(OWNER, location):
                    raise AppError("file_missing") from None
                raise
            if document := await self._identify_locked(location, file, {}, fence=True):
                return document
            orphans = await self._matcher.list_orphans(Path(location).name)
            possible = await self._matcher.find_possible(location, file, orphans)
            document = await self._database.run(documents.find_or_create, location)
            if possible:
                earlier = EarlierDocuments(documents=[self._describe_document(match) for match in possible])
                await self._database.run(
                    locations.put_record, document, file_records.EARLIER_DOCUMENTS, earlier
                )
            return document

    async def identify_file(
        self, location: str, file: StoredFile, saved_texts: Mapping[str, str] | None = None
    ) -> str | None:
        """Return the stored document of `file`. One at `location` that it does not match is detached.

        `saved_texts`, by document id, spares the database from reading what an open room has in memory.
        """
        async with self.get_lock(location):
            return await self._identify_locked(location, file, saved_texts or {}, fence=False)

    async def follow_move(self, document_id: str) -> None:
        """Search the directory for the document's file, and move the document to it."""
        document = await self._database.run(locations.get_by_id, document_id)
        if document and document.last_save and Path(document.location).is_absolute():
            await self._follow_moves([document])

    async def create_file(
        self, location: str, data: bytes, document: str | None = None, mode: int | None = None
    ) -> str:
        """Make a file for `document`, or for a new document that inherits nothing. Returns its id."""
        async with self.get_lock(location), self.report_fencing(location):
            state = (await self.store.write_file(OWNER, location, data, None, mode)).state
            if not document:
                return await self._database.run(locations.create_document, location)
            accepted = AcceptedFile(file_id=state.file_id, revision=state.revision)
            await self._database.run(locations.accept_file, document, location, accepted)
            return document

    async def find_free_location(self, location: str) -> str:
        """Return `location`, or a name beside it if a file has that one."""
        path, numbers = Path(location), count(1)
        while await self.store.get_change_token(OWNER, location):
            number = next(numbers)
            location = str(path.with_stem(f"{path.stem} (recovered{f' {number}' if number > 1 else ''})"))
        return location

    async def attach_file(self, document_id: str, location: str) -> None:
        """Attach a document that has no file to the file at `location`, as the host requested."""
        async with self.get_lock(location):
            await self._require_orphan(document_id)
            file = await read_when_complete(self.store, OWNER, location)
            current = await self._database.run(locations.get_by_location, location)
            accepted = AcceptedFile(file_id=file.state.file_id, revision=file.revision)
            await self._database.run(locations.accept_file, document_id, location, accepted)
            if current:
                has_own_content = await self._database.run(locations.has_own_content, current.id)
                await self._database.run(
                    locations.remove_lookup_keys if has_own_content else locations.discard_document,
                    current.id,
                )

    async def list_missing(self) -> list[FileEntry]:
        """Return the directory's stories that have no file. One whose file has only moved follows it."""
        if orphans := await self._matcher.list_orphans():
            await self._follow_moves(orphans)
            orphans = await self._matcher.list_orphans()
        return [
            FileEntry(
                file=build_detached_key(orphan.id, key := self.store.get_key(orphan.location)),
                name=key,
                modified=orphan.last_save.at if orphan.last_save else None,
            )
            for orphan in orphans
            if orphan.location.lower().endswith(STORY_SUFFIXES)
        ]

    async def _identify_locked(
        self, location: str, file: StoredFile, saved_texts: Mapping[str, str], fence: bool
    ) -> str | None:
        current = await self._database.run(locations.get_by_location, location)
        if current and has_file_id(current, file):
            return current.id
        match = await self._matcher.find_renamed(file)
        if (
            not match
            and current
            and await self._matcher.is_revision(current, file, saved_texts.get(current.id))
        ):
            return current.id
        if not match:
            orphans = await self._matcher.list_orphans(Path(location).name)
            match = await self._matcher.find_copied(location, file, orphans)
        if match:
            async with self.report_fencing(location):
                await self._database.run(locations.relocate_document, match.id, location)
        elif current:
            await self._database.run(locations.detach_location, location, fence=fence)
            if fence:
                self.on_fence(current.id)
        return match.id if match else None

    async def _follow_moves(self, orphans: list[DocumentFile]) -> None:
        saves = [document.last_save for document in orphans if document.last_save]
        file_ids = {save.file_id for save in saves if save.file_id}
        times = {save.modified_ns for save in saves}
        names = {Path(document.location).name for document in orphans if document.is_restored}
        disk = self.store.disk

        def is_candidate(path: Path) -> bool:
            if path.name.lower().endswith(IMPORT_SUFFIXES) and str(path) not in disk.stalled:
                with suppress(OSError, AppError):
                    if (
                        path.name in names
                        or path.stat().st_mtime_ns in times
                        or syscalls.get_file_id(path) in file_ids
                    ):
                        return self.store.confine_path(str(path), IMPORT_SUFFIXES) == path
            return False

        def find_candidates() -> list[Path]:
            listing = walk_directories(self.store.root)
            return [
                directory / name
                for directory, files in listing
                for name in files
                if is_candidate(directory / name)
            ]

        description = "The directory cannot be searched"
        for path in await disk.run(
            "search", find_candidates, "bad_file", description, LISTING_TIMEOUT_SECONDS
        ):
            with suppress(AppError, FileBusyError):
                await self.identify_file(str(path), await self.store.read_file(OWNER, str(path)))

    async def _require_orphan(self, document_id: str) -> None:
        document = await self._database.run(locations.get_by_id, document_id)
        orphans = await self._matcher.list_orphans(Path(document.location).name) if document else []
        if all(orphan.id != document_id for orphan in orphans):
            raise AppError("not_found", f"The document {document_id} does not exist, or has a file again.")

    def _describe_document(self, document: DocumentFile) -> EarlierDocument:
        location = document.location
        return EarlierDocument(
            document=document.id,
            path=self.store.get_key(location) if self.store.serves_location(location) else location,
            saved_at=document.last_save.at if document.last_save else None,
        )
