"""The file store for a local directory. The owner's token grants access to all its stories."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from starlette.requests import HTTPConnection

from troperoom_project.files import atomic, syscalls
from troperoom_project.files.paths import confine_path, walk_directories
from troperoom_protocol.api import FileEntry
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Kind
from troperoom_relay.keys import get_bearer_token, is_same_secret
from troperoom_relay.storage.files.base import (
    IMPORT_SUFFIXES,
    STORY_SUFFIXES,
    Account,
    FileInfo,
    FileState,
    SaveResult,
    StoredFile,
    check_file_size,
    with_suffix,
)
from troperoom_relay.storage.files.disk import Disk
from troperoom_relay.storage.files.name_history import NameHistory

OWNER = "owner"
LISTING_TIMEOUT_SECONDS = 20
# Some editors truncate a file and then fill it, so a file is not read until it is this old.
_MIN_FILE_AGE_SECONDS = 0.15


class DirectoryStore:
    mode: Literal["folder", "drive"] = "folder"
    shares_files = False
    poll_seconds = 0.5
    debounce_seconds = 0.4

    def __init__(self, root: Path, token: str, owner_name: str, max_bytes: int, disk: Disk) -> None:
        self.root, self.disk = root.resolve(), disk
        self._token = token
        self._owner = Account(OWNER, owner_name)
        self._max_bytes = max_bytes
        self._name_history = NameHistory()
        self._own_writes: dict[str, tuple[str, str]] = {}
        """The stamp and revision that each file had when we last saved it."""

    async def authenticate_request(self, request: HTTPConnection) -> Account | None:
        return self._owner if is_same_secret(get_bearer_token(request), self._token) else None

    async def authorize_guest(self, request: HTTPConnection, invite: str, kind: Kind) -> None:
        return None

    def get_workspace_key(self, account: str) -> str:
        return str(self.root)

    def serves_location(self, location: str) -> bool:
        return Path(location).is_relative_to(self.root)

    def get_local_path(self, location: str) -> Path | None:
        return Path(location)

    def confine_path(self, name: str, suffixes: tuple[str, ...] = STORY_SUFFIXES) -> Path:
        """Return the real path of `name` inside `root`. Links can change, so call it at each use. Blocks."""
        return confine_path(self.root, name, suffixes)

    def get_key(self, location: str | Path) -> str:
        return Path(location).relative_to(self.root).as_posix()

    async def locate_file(self, account: str, key: str, suffixes: tuple[str, ...] = STORY_SUFFIXES) -> str:
        def resolve_path() -> str:
            return str(self.confine_path(key, suffixes))

        return await self.disk.run(
            str(self.root / key), resolve_path, "bad_file", "The file cannot be opened"
        )

    async def locate_import(self, account: str, story: str, path: str) -> str | None:
        try:
            return await self.locate_file(account, path, IMPORT_SUFFIXES)
        except AppError as error:
            if error.code == "disk_timeout":
                raise
            return None

    async def get_file_info(self, account: str, location: str) -> FileInfo:
        key = self.get_key(location)
        return FileInfo(Path(location).name, key, key)

    async def get_change_token(self, account: str, location: str) -> str | None:
        def read_stamp() -> str | None:
            try:
                status = os.stat(location)  # noqa: PTH116 - polled for every room, and Path costs more
            except PermissionError:
                raise
            except OSError:
                return None
            return self._get_own_revision(location, status) or atomic.get_stamp(status)

        return await self.disk.run(
            location, read_stamp, "bad_file", _describe_failure(location, "cannot be read")
        )

    async def read_file(self, account: str, location: str) -> StoredFile:
        def read_file() -> StoredFile:
            path = self.confine_path(location, IMPORT_SUFFIXES)
            status = path.stat()
            age = time.time() - status.st_mtime
            if 0 <= age < _MIN_FILE_AGE_SECONDS and not self._get_own_revision(location, status):
                time.sleep(_MIN_FILE_AGE_SECONDS - age)
            with atomic.open_regular_file(self.confine_path(location, IMPORT_SUFFIXES)) as file:
                check_file_size(path.name, os.fstat(file.fileno()).st_size, self._max_bytes)
                data, status = atomic.read_complete(file)
                file_id = syscalls.get_file_id(file.fileno())
            predecessors = self._name_history.observe_file(path, file_id)
            return StoredFile(data, _build_state(data, status, file_id), predecessors)

        return await self.disk.run(
            location, read_file, "bad_file", _describe_failure(location, "cannot be read")
        )

    async def write_file(
        self, account: str, location: str, data: bytes, expected_revision: str | None, mode: int | None = None
    ) -> SaveResult:
        """`mode` is the permissions of a file that is created."""

        def save_file() -> SaveResult:
            path = self.confine_path(location, IMPORT_SUFFIXES)
            if expected_revision is None:
                result = atomic.create_file(path, data, mode)
            else:
                result = atomic.replace_file(
                    path, data, lambda current: _hash_revision(current) == expected_revision
                )
            self._name_history.observe_file(path, result.file_id)
            state = _build_state(data, result.status, result.file_id)
            with suppress(FileNotFoundError):
                status, written = path.stat(), (result.status.st_ino, len(data), state.modified_ns)
                if (status.st_ino, status.st_size, status.st_mtime_ns) == written:
                    self._own_writes[location] = atomic.get_stamp(status), state.revision
            return SaveResult(state, result.displaced)

        return await self.disk.run(
            location, save_file, "save_failed", _describe_failure(location, "could not be saved")
        )

    async def list_stories(self, account: str) -> list[FileEntry]:
        def list_entries() -> list[FileEntry]:
            return sorted(self._list_stories(), key=lambda entry: -(entry.modified or 0))

        description = "The stories cannot be listed"
        return await self.disk.run("stories", list_entries, "bad_file", description, LISTING_TIMEOUT_SECONDS)

    async def create_story(self, account: str, name: str, data: bytes) -> FileEntry:
        location = await self.locate_file(account, with_suffix(name))
        await self.write_file(account, location, data, None)
        return self.build_entry(location, time.time())

    async def rename_file(self, account: str, location: str, name: str) -> str:
        target = await self.locate_file(account, str(Path(location).parent / with_suffix(name)))
        await self.move_file(location, target)
        return target

    async def move_file(self, source: str, target: str) -> None:
        def move_file() -> None:
            old, new = self.confine_path(source, IMPORT_SUFFIXES), Path(target)
            new.parent.mkdir(parents=True, exist_ok=True)
            # A name may change its case, also where the disk ignores case.
            if source.casefold() == target.casefold() and new.exists() and new.samefile(old):
                old.rename(new)
            else:
                syscalls.rename_without_replacing(old, new)
            with suppress(OSError):
                self._name_history.observe_file(new, syscalls.get_file_id(new))

        await self.disk.run(
            source, move_file, "save_failed", _describe_failure(source, "could not be renamed")
        )

    async def remove_temporaries(self, location: str) -> None:
        def remove_files() -> None:
            atomic.remove_temporaries(Path(location).parent, Path(location).name)

        await self.disk.run(location, remove_files, "bad_file", _describe_failure(location, "cannot be read"))

    def build_entry(self, location: str | Path, modified: float | None) -> FileEntry:
        return FileEntry(file=self.get_key(location), name=Path(location).name, modified=modified)

    def _get_own_revision(self, location: str, status: os.stat_result) -> str | None:
        stamp, revision = self._own_writes.get(location, (None, None))
        return revision if stamp == atomic.get_stamp(status) else None

    def _list_stories(self) -> Iterator[FileEntry]:
        for directory, names in walk_directories(self.root):
            if any(name.endswith(".tmp") for name in names):
                atomic.remove_temporaries(directory)
            for path in (directory / name for name in names if name.lower().endswith(STORY_SUFFIXES)):
                with suppress(AppError, OSError):
                    if str(path) in self.disk.stalled:
                        yield self.build_entry(path, None)
                    elif self.confine_path(str(path)) == path:
                        yield self.build_entry(path, path.stat().st_mtime)


def _describe_failure(location: str, failure: str) -> str:
    return f"{location.rpartition(os.sep)[2]} {failure}"


def _hash_revision(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _build_state(data: bytes, status: os.stat_result, file_id: str | None) -> FileState:
    mode = stat.S_IMODE(status.st_mode)
    return FileState(_hash_revision(data), file_id, status.st_mtime_ns, mode, status.st_nlink)
