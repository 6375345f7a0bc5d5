"""Tracks the location of a document's file, which in a directory can be moved or replaced."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from troperoom_protocol.errors import AppError
from troperoom_relay.storage.database import locations
from troperoom_relay.storage.database.documents import StoredDocument
from troperoom_relay.storage.files.base import FileInfo, StoredFile, with_suffix
from troperoom_relay.storage.identity.locator import build_detached_key
from troperoom_relay.storage.resources import Storage

# Searches for a missing file take at most this fraction of the time.
_SEARCH_TIME_SHARE = 0.02
_MIN_SEARCH_INTERVAL_SECONDS = 1


class FileBinding:
    def __init__(self, stored: StoredDocument, storage: Storage, on_move: Callable[[FileInfo], None]) -> None:
        self._document_id, self._storage, self._on_move = stored.id, storage, on_move
        self.location = stored.last_location or stored.location
        self.is_attached = stored.last_location is None
        """False once another file has had the path."""
        self.is_replaced = False
        """Whether another file has the path now."""
        self._search_at = 0.0

    async def get_file_info(self, account: str) -> FileInfo:
        info = await self._storage.store.get_file_info(account, self.location)
        return (
            info if self.is_attached else replace(info, key=build_detached_key(self._document_id, info.key))
        )

    def build_missing_error(self) -> AppError:
        if not self.is_replaced:
            return AppError("file_missing")
        name = Path(self.location).name
        return AppError(
            "file_missing", f"The file was deleted or moved, and {name} now holds different text."
        )

    async def owns_file(self, file: StoredFile, saved_text: str) -> bool:
        """Whether `file`, which is at `location` but is not the file last seen there, is this document's."""
        if not (locator := self._storage.locator):
            return True
        if (
            await locator.identify_file(self.location, file, {self._document_id: saved_text})
            != self._document_id
        ):
            return False
        await self._reload_location()
        return self.is_attached

    async def follow_move(self, is_urgent: bool) -> bool:
        """Search for the missing file. Return whether the document is now attached to a new location."""
        if not (locator := self._storage.locator):
            return False
        if not await self._reload_location() or not self.is_attached:
            if (started := time.monotonic()) < self._search_at and not is_urgent:
                return False
            await locator.follow_move(self._document_id)
            duration = time.monotonic() - started
            self._search_at = started + max(_MIN_SEARCH_INTERVAL_SECONDS, duration / _SEARCH_TIME_SHARE)
            return await self._reload_location() and self.is_attached
        return True

    async def rename_file(self, account: str, name: str) -> None:
        if locator := self._storage.locator:
            await self.move_file(
                await locator.store.locate_file(account, str(Path(self.location).parent / with_suffix(name)))
            )
        else:
            await self._storage.store.rename_file(account, self.location, name)
            self._on_move(await self.get_file_info(account))

    async def move_file(self, target: str) -> None:
        """Move the file within the served directory. The caller holds `FileSynchronizer.lock`."""
        locator = self._storage.locator
        assert locator
        if not self.is_attached:
            raise self.build_missing_error()
        async with locator.get_lock(target), locator.report_fencing(target):
            await locator.store.move_file(self.location, target)
            await self._storage.database.run(locations.relocate_document, self._document_id, target)
        await self._reload_location()

    async def recreate_file(self, account: str, data: bytes, mode: int | None) -> None:
        """Recreate the missing file, under another name if a different file now has its path."""
        if locator := self._storage.locator:
            await locator.create_file(
                await locator.find_free_location(self.location), data, self._document_id, mode
            )
            await self._reload_location()
        else:
            await self._storage.store.write_file(account, self.location, data, None)

    async def _reload_location(self) -> bool:
        """Read the location from the database, and return whether it changed."""
        stored = await self._storage.database.run(locations.get_by_id, self._document_id)
        if not stored or not self._storage.store.serves_location(stored.location):
            raise AppError("not_found", "The story was erased, or moved out of the served directory.")
        if (stored.location, stored.is_attached) == (self.location, self.is_attached):
            return False
        await self._storage.locks.acquire(
            self._document_id, Path(stored.location) if stored.is_attached else None
        )
        self.location, self.is_attached = stored.location, stored.is_attached
        self._on_move(await self.get_file_info(""))
        return True
