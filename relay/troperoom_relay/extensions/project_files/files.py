"""File operations in the served directory, for local agents. Every file is changed through its room."""

import secrets
import shutil
import stat
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from troperoom_project.files.paths import walk_directories
from troperoom_project.text.encoding import decode_with_replacement
from troperoom_protocol.errors import AppError
from troperoom_protocol.local import DirectoryListing
from troperoom_relay.offload import run_by_size
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.room import Room
from troperoom_relay.storage.database import locations
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES, STORY_SUFFIXES, Account
from troperoom_relay.storage.files.directory import LISTING_TIMEOUT_SECONDS, OWNER, DirectoryStore
from troperoom_relay.storage.files.reading import read_when_complete


def is_story(file: str) -> bool:
    return file.lower().endswith(STORY_SUFFIXES)


class ProjectFiles:
    def __init__(self, hub: Hub, store: DirectoryStore) -> None:
        self._hub, self._store = hub, store
        assert hub.services.locator
        self._locator, settings = hub.services.locator, hub.services.settings
        self._owner = Account(OWNER, settings.host_name)
        self.data_directory = settings.data_dir.resolve()

    async def resolve_path(self, file: str) -> Path:
        return await self._run_on_disk(file, partial(self._resolve_path_blocking, file), "cannot be used")

    def _resolve_path_blocking(self, file: str) -> Path:
        path, root = self._store.confine_path(file, IMPORT_SUFFIXES), self._store.root
        if path.is_relative_to(self.data_directory) and not root.is_relative_to(self.data_directory):
            raise AppError("forbidden", "That is Troperoom's own settings folder.")
        try:
            # Path.is_symlink would hide errors such as ENAMETOOLONG.
            is_link = stat.S_ISLNK((root / file).lstat().st_mode)
        except FileNotFoundError:
            is_link = False
        except OSError as error:
            raise AppError("bad_request", f"That file name cannot be used: {error.strerror}.") from None
        if any(character < " " for character in file):
            raise AppError("bad_request", "A file name is one line of plain text.")
        if is_link:
            raise AppError(
                "forbidden", f"That is a link. Name the file itself: {self.get_relative_path(path)}."
            )
        return path

    def get_relative_path(self, path: Path) -> str:
        return path.relative_to(self._store.root).as_posix()

    async def get_document_id(self, file: str) -> str:
        def resolve_existing() -> Path:
            if not (path := self._resolve_path_blocking(file)).is_file():
                raise AppError(
                    "file_missing",
                    f"There is no file {self.get_relative_path(path)}. trl_list_files lists them.",
                )
            return path

        return await self._locator.find_or_create(
            str(await self._run_on_disk(file, resolve_existing, "cannot be opened"))
        )

    @asynccontextmanager
    async def open_room(self, document: str) -> AsyncIterator[Room]:
        async with self._hub.open_room(document, self._owner) as room:
            yield room

    async def list_files(self, containing: list[str]) -> DirectoryListing:
        """List the files, with the text (including unsaved edits) of each story that has one of the strings
        in `containing`."""
        open_texts = {room.file_info.key: room.log.text for room in self._hub.rooms} if containing else {}
        files = await self._store.disk.run(
            "files",
            lambda: sorted(self._iterate_files()),
            "bad_file",
            "The files cannot be listed",
            LISTING_TIMEOUT_SECONDS,
        )
        texts = {}
        for file in filter(is_story, files if containing else ()):
            # Skip a file that Studio cannot open: no story can depend on it.
            with suppress(AppError):
                text = open_texts[file] if file in open_texts else await self._read_text(file)
                if any(part in text for part in containing):
                    texts[file] = text
        return DirectoryListing(directory=str(self._store.root), files=files, texts=texts)

    async def create_file(self, file: str, data: bytes) -> str:
        """Create the file of a new document, and return its relative path."""
        path = await self._run_on_disk(file, partial(self._resolve_path_blocking, file), "could not be made")
        await self._locator.create_file(str(path), data)
        return self.get_relative_path(path)

    async def delete_file(self, document: str) -> tuple[str, Path]:
        """Move the document's file to a backup. Return its former relative path and the backup's path."""
        async with self.open_room(document) as room:
            await room.file_sync.sync_file(
                write=False
            )  # Another program may have just moved or replaced the file.
            async with room.file_sync.lock, self._locator.get_lock(room.file_sync.location):
                await room.log.wait_until_stored()
                file = room.file_info.path
                if (problem := room.file_sync.error) and problem.code == "file_missing":
                    raise AppError(problem.code, f"{file} was not deleted. {problem.message}")
                if room.file_sync.has_unsaved_edits or room.log.has_unstored_updates:
                    raise AppError("unsaved_edits", f"{file} has unsaved edits, so it was not deleted.", 409)
                # `restore_file` reads the document's id from the end of this name.
                directory_name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}-{document}"
                backup = self.data_directory / "deleted" / directory_name / room.file_info.name

                def move_to_backup() -> None:
                    backup.parent.mkdir(parents=True)
                    shutil.move(self._resolve_path_blocking(file), backup)

                await self._run_on_disk(file, move_to_backup, "could not be deleted")
                await self._hub.services.database.run(
                    locations.detach_location, room.file_sync.location, fence=False
                )
            return file, backup

    async def restore_file(self, file: str, backup: Path) -> None:
        """Recreate `file` from the `backup` that `delete_file` made, with its original document id."""

        def read_backup() -> tuple[Path, bytes, int]:
            return self._resolve_path_blocking(file), backup.read_bytes(), stat.S_IMODE(backup.stat().st_mode)

        path, data, mode = await self._run_on_disk(file, read_backup, "could not be brought back")
        document = backup.parent.name.rpartition("-")[2]
        stored = await self._hub.services.database.run(locations.get_by_id, document)
        if stored and stored.is_attached and await self._store.get_change_token(OWNER, stored.location):
            raise AppError("file_exists", f"{file} has been brought back already.")
        await self._locator.create_file(str(path), data, document, mode)
        async with self.open_room(document) as room:
            await room.file_sync.sync_file()

    async def check_move(self, source: str, target: str) -> Path:
        """Return the absolute path of `target`. Raise if `source` cannot be moved there."""
        old, new = await self.resolve_path(source), await self.resolve_path(target)
        if is_story(source) != is_story(target):
            raise AppError("bad_file", "A story's name must end in .trl, and a sidecar's in .yml or .yaml.")

        def is_taken() -> bool:
            # Allow a change of case only, also on a case-insensitive file system.
            return new == old or (new.exists() and not new.samefile(old))

        if await self._run_on_disk(target, is_taken, "cannot be used") or any(
            room.file_info.key == self.get_relative_path(new) and room.host_present
            for room in self._hub.rooms
        ):
            raise AppError(
                "file_exists", f"{self.get_relative_path(new)} already exists. Choose another name."
            )
        return new

    async def move_file(self, document: str, target: str) -> None:
        async with self.open_room(document) as room:
            await room.file_sync.sync_file(write=False)
            async with room.file_sync.lock:
                new = await self.check_move(room.file_info.path, target)
                await room.file_sync.binding.move_file(str(new))
            await room.enforce_access()

    async def _run_on_disk[T](self, file: str, function: Callable[[], T], error_text: str) -> T:
        return await self._store.disk.run(
            str(self._store.root / file), function, "save_failed", f"{file} {error_text}"
        )

    async def _read_text(self, file: str) -> str:
        location = str(self._store.root / file)
        data = (await read_when_complete(self._store, OWNER, location)).data
        encoding = await self._hub.services.database.run(locations.get_encoding, location)
        # Replace undecodable bytes: skipping the file would silently leave its names and imports unchanged.
        return (await run_by_size(len(data), decode_with_replacement, data, encoding))[0]

    def _iterate_files(self) -> Iterator[str]:
        for directory, names in walk_directories(self._store.root):
            for name in names:
                if (
                    name.lower().endswith(IMPORT_SUFFIXES)
                    and str(directory / name) not in self._store.disk.stalled
                ):
                    with suppress(AppError):
                        if (path := self._resolve_path_blocking(str(directory / name))).is_file():
                            yield self.get_relative_path(path)
