"""Blocking reads and writes of a file that other programs use too. The relay and the commands share them."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from troperoom_project.files import syscalls

_TEMPORARY_PREFIX = ".troperoom-"
_STALE_TEMPORARY_SECONDS = 600
# How long a replaced file is watched for writes: where open writers can be detected, and elsewhere.
_WATCH_SECONDS, _BLIND_WATCH_SECONDS = 0.25, 10
_QUIET_SECONDS = 1


class FileChangedError(Exception):
    """The file is no longer at the revision that the save expected."""


class FileBusyError(Exception):
    """Another program is writing the file, so its content may be incomplete."""


class LateWrite(NamedTuple):
    before: bytes
    after: bytes


@dataclass
class DisplacedFile:
    """A file that a save replaced. A program that opened it earlier still writes to it, under no name."""

    file: BinaryIO
    data: bytes
    displaced_at: float = field(default_factory=time.monotonic)

    def poll(self, is_last_poll: bool = False) -> LateWrite | None:
        """Return a finished write since the last call. Close `file` once no further write is expected."""
        has_writer = syscalls.has_writer(self.file.fileno())
        if has_writer:
            return None
        self.file.seek(0)
        write = LateWrite(self.data, self.file.read())
        age = time.time() - os.fstat(self.file.fileno()).st_mtime
        if has_writer is None and write.after != write.before and 0 <= age < _QUIET_SECONDS:
            return None
        self.data = write.after
        watch_seconds = _BLIND_WATCH_SECONDS if has_writer is None else _WATCH_SECONDS
        if is_last_poll or time.monotonic() - self.displaced_at > watch_seconds:
            self.file.close()
        return write if write.after != write.before else None


class WriteResult(NamedTuple):
    status: os.stat_result
    file_id: str | None
    displaced: list[DisplacedFile]


def open_regular_file(path: Path) -> BinaryIO:
    """Open `path` for reading. O_NONBLOCK keeps a FIFO from blocking the call."""
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags)
    except BlockingIOError:
        raise FileBusyError from None
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "it is not a regular file")
    return os.fdopen(descriptor, "rb", buffering=0)


def read_complete(file: BinaryIO) -> tuple[bytes, os.stat_result]:
    """Read all of `file`. Raises FileBusyError if it is open for writing, or changes during the read."""
    status = os.fstat(file.fileno())
    file.seek(0)
    data = file.read()
    if syscalls.has_writer(file.fileno()) or get_stamp(os.fstat(file.fileno())) != get_stamp(status):
        raise FileBusyError
    return data, status


def get_stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def create_file(path: Path, data: bytes, mode: int | None = None) -> WriteResult:
    """Make `path` with all of `data` or not at all. Without a `mode`, the umask decides."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _write_temporary(path, data, 0o666 if mode is None else 0o600) as temporary:
        if mode is not None:
            temporary.path.chmod(mode)
        result = temporary.sync_to_disk()
        syscalls.rename_without_replacing(temporary.link_and_close(), path)
    _sync_directory(path.parent)
    return result


def replace_file(path: Path, data: bytes, is_expected: Callable[[bytes], bool]) -> WriteResult:
    """Replace the content of `path`, if `is_expected` accepts it. The caller polls the displaced files."""
    with ExitStack() as stack:
        original = stack.enter_context(open_regular_file(path))
        status = os.fstat(original.fileno())
        if not status.st_mode & 0o222 or not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "the file is read-only")
        if syscalls.has_writer(original.fileno()):
            raise FileBusyError
        if status.st_nlink > 1:
            original.close()
            return _overwrite_in_place(path, data, is_expected)
        with _write_temporary(path, data, 0o600) as temporary:
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(temporary.path, status.st_uid, status.st_gid)
            shutil.copystat(path, temporary.path)
            os.utime(temporary.path)
            result = temporary.sync_to_disk()
            previous_data = read_complete(original)[0]
            if not is_expected(previous_data) or not os.path.samestat(path.stat(), status):
                raise FileChangedError
            if os.name == "posix":
                result.displaced.append(DisplacedFile(original, previous_data))
            else:
                original.close()  # Windows replaces no file that any program has open.
            temporary_path = temporary.link_and_close()
            if not syscalls.exchange_files(temporary_path, path):
                temporary_path.replace(path)
            elif not os.path.samestat(temporary_path.stat(), status):
                # Another program renamed its own file onto `path` after the comparison.
                result.displaced.append(DisplacedFile(open_regular_file(temporary_path), previous_data))
        _sync_directory(path.parent)
        stack.pop_all()
    return result


def remove_temporaries(directory: Path, target_name: str | None = None) -> None:
    """Remove what killed saves left in `directory`: all for `target_name`, and old ones for other files."""
    for path in directory.glob(f"{_TEMPORARY_PREFIX}*.tmp"):
        with suppress(OSError):
            is_own = target_name is not None and path.name.startswith(_get_temporary_prefix(target_name))
            if is_own or time.time() - path.lstat().st_ctime > _STALE_TEMPORARY_SECONDS:
                path.unlink()


def _overwrite_in_place(path: Path, data: bytes, is_expected: Callable[[bytes], bool]) -> WriteResult:
    """A rename would separate `path` from its other hard links."""
    with path.open("r+b") as file:
        with syscalls.hold_lease(file.fileno(), exclusive=True) as is_held:
            if is_held is False:
                raise FileBusyError
            previous_data = file.read()
            if not is_expected(previous_data):
                raise FileChangedError
            try:
                # The part that needs new blocks goes first, so that a full disk leaves the old content.
                file.write(data[len(previous_data) :])
                file.flush()
            except OSError:
                os.ftruncate(file.fileno(), len(previous_data))
                raise
            file.seek(0)
            file.write(data)
            file.truncate()
            status = os.fstat(file.fileno())
        os.fsync(file.fileno())
        if not os.path.samestat(path.stat(), status):
            raise FileChangedError
        return WriteResult(status, syscalls.get_file_id(file.fileno()), [])


@dataclass
class _TemporaryFile:
    file: BinaryIO
    path: Path
    """A path that opens the file, even while it has no directory entry."""
    named_path: Path

    def sync_to_disk(self) -> WriteResult:
        descriptor = self.file.fileno()
        os.fsync(descriptor)
        return WriteResult(os.fstat(descriptor), syscalls.get_file_id(descriptor), [])

    def link_and_close(self) -> Path:
        """Give the file its name, and close it."""
        if self.path != self.named_path:
            os.link(self.path, self.named_path, follow_symlinks=True)
        self.file.close()
        return self.named_path


@contextmanager
def _write_temporary(target: Path, data: bytes, mode: int) -> Iterator[_TemporaryFile]:
    """With O_TMPFILE the file has no name until it is complete, so a killed process leaves nothing."""
    named_path = target.with_name(f"{_get_temporary_prefix(target.name)}{secrets.token_hex(4)}.tmp")
    path, descriptors = named_path, Path("/proc/self/fd")
    if hasattr(os, "O_TMPFILE") and descriptors.is_dir():
        with suppress(OSError):
            descriptor = os.open(target.parent, os.O_TMPFILE | os.O_WRONLY, mode)
            path = descriptors / str(descriptor)
    if path == named_path:
        descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            yield _TemporaryFile(file, path, named_path)
    finally:
        named_path.unlink(missing_ok=True)


def _get_temporary_prefix(target_name: str) -> str:
    return f"{_TEMPORARY_PREFIX}{hashlib.sha256(os.fsencode(target_name)).hexdigest()[:12]}-"


def _sync_directory(directory: Path) -> None:
    """Make a rename survive a power cut. Otherwise the old file would come back as an outside change."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
