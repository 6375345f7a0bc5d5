"""Keeps two relays on one computer from opening the same file or document. A lock ends with its process."""

import getpass
import hashlib
import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, ValidationError

from troperoom_protocol.errors import AppError
from troperoom_relay.settings import Settings
from troperoom_relay.storage.files.disk import Disk


class _Holder(BaseModel):
    url: str
    process_id: int
    cluster: str | None
    """Equal for the nodes of one cluster, whose leases decide between them."""


class RoomLocks:
    def __init__(self, settings: Settings, disk: Disk, signing_key: str) -> None:
        self._settings, self._disk = settings, disk
        self._cluster = _hash_name(f"cluster:{signing_key}") if settings.redis_url else None
        # Not beside the story, where a lock file would show in its directory, nor in the data directory,
        # which the other relay may not share.
        user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
        self._shared_directory = Path(tempfile.gettempdir(), f"troperoom-locks-{user}")
        self._locks: dict[Path, BaseFileLock] = {}
        self._paths_by_document: dict[str, set[Path]] = {}
        self._mutex = threading.Lock()

    async def acquire(self, document: str, file: Path | None) -> None:
        """Hold the locks of `document` and `file`, and no earlier file's. Raises "open_elsewhere"."""
        paths = {self._settings.data_dir / "locks" / f"{_hash_name(document)}.lock"}
        if file:
            paths.add(self._shared_directory / f"{_hash_name(str(file))}.lock")
        await self._set_locked_paths(document, paths, file.name if file else "This story")

    async def release(self, document: str) -> None:
        if document in self._paths_by_document:
            with suppress(AppError):
                await self._set_locked_paths(document, set(), "This story")

    async def _set_locked_paths(self, document: str, paths: set[Path], name: str) -> None:
        def update_locks() -> None:
            with self._mutex:
                try:
                    for path in sorted(paths - self._locks.keys()):
                        self._lock_path(path, name)
                    self._paths_by_document[document] = paths
                    if not paths:
                        del self._paths_by_document[document]
                finally:
                    for path in self._locks.keys() - set().union(*self._paths_by_document.values()):
                        path.with_suffix(".json").unlink(missing_ok=True)
                        if os.name == "posix":
                            path.unlink(missing_ok=True)  # filelock rejects a lock on an unlinked file.
                        self._locks.pop(path).release()

        if paths != self._paths_by_document.get(document):
            await self._disk.run("locks", update_locks, "bad_file", f"{name} cannot be locked")

    def _lock_path(self, path: Path, name: str) -> None:
        path.parent.mkdir(0o700, exist_ok=True)
        if hasattr(os, "getuid") and path.parent.lstat().st_uid != os.getuid():
            raise PermissionError(0, f"{path.parent} belongs to another user")
        lock, holder_path = FileLock(path, thread_local=False), path.with_suffix(".json")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            holder = None
            with suppress(OSError, ValidationError):
                holder = _Holder.model_validate_json(holder_path.read_bytes())
            # Two nodes may ask at once, before the one that has the lock has written `holder_path`.
            if self._cluster and (not holder or holder.cluster == self._cluster):
                return
            description = "another Troperoom relay"
            if holder:
                description = f"the Troperoom relay at {holder.url} (process {holder.process_id})"
            raise AppError(
                "open_elsewhere", f"{name} is open in {description}. Use it there, or close it there first."
            ) from None
        self._locks[path] = lock
        holder = _Holder(url=self._settings.local_url, process_id=os.getpid(), cluster=self._cluster)
        with suppress(OSError):  # A story still opens on a full disk.
            holder_path.write_text(holder.model_dump_json())


def _hash_name(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
