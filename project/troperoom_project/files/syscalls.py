"""File-system operations that `os` lacks. Each reports when the platform or file system cannot do it."""

import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_AT_FDCWD, _AT_EMPTY_PATH = -100, 0x1000
_STATX_BTIME = 0x800
# `struct statx` has the same layout on every architecture: stx_mask, stx_ino and stx_btime.
_STATX_FIELDS = struct.Struct("=I28xQ40xqI164x")
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP)
_libc = ctypes.CDLL(None, use_errno=True) if sys.platform == "linux" else None


def get_file_id(file: Path | int) -> str | None:
    """Return a value that a rename preserves and no later file reuses, or None without a birth time.

    The inode number is not enough: a new file often gets that of a file that was just deleted.
    """
    if not (statx := getattr(_libc, "statx", None)):
        status = os.stat(file)  # noqa: PTH116 - `file` may be a descriptor
        birth_time = getattr(status, "st_birthtime", None)
        return f"{status.st_ino}:{birth_time}" if birth_time else None
    target = (file, b"", _AT_EMPTY_PATH) if isinstance(file, int) else (_AT_FDCWD, bytes(file), 0)
    buffer = ctypes.create_string_buffer(_STATX_FIELDS.size)
    if statx(*target, _STATX_BTIME, buffer):
        raise OSError(code := ctypes.get_errno(), os.strerror(code))
    mask, inode, seconds, nanoseconds = _STATX_FIELDS.unpack(buffer.raw)
    return f"{inode}:{seconds}.{nanoseconds:09}" if mask & _STATX_BTIME and seconds else None


@contextmanager
def hold_lease(descriptor: int, *, exclusive: bool) -> Iterator[bool | None]:
    """Make other processes' conflicting `open` calls wait. Yields None where there are no leases.

    Yields False if the file is already open for writing or, with `exclusive`, open at all.
    """
    is_held = None
    if sys.platform == "linux":
        import fcntl

        try:
            # A conflicting `open` signals the holder. The default, SIGIO, would end this process.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK if exclusive else fcntl.F_RDLCK)
            is_held = True
        except BlockingIOError:
            # Network file systems also answer EAGAIN when their server has granted no delegation.
            is_held = False if _has_local_leases(descriptor) else None
        except OSError:
            is_held = None
    try:
        yield is_held
    finally:
        if is_held:
            with suppress(BlockingIOError):  # The kernel revokes a lease that is held for too long.
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def has_writer(descriptor: int) -> bool | None:
    """Whether any process has the file of the read-only `descriptor` open for writing. None if unknown."""
    with hold_lease(descriptor, exclusive=False) as is_held:
        return None if is_held is None else not is_held


def exchange_files(first: Path, second: Path) -> bool:
    """Swap two names atomically. Returns False, having done nothing, where that is unsupported."""
    return _rename_with_flags(first, second, _RENAME_EXCHANGE)


def rename_without_replacing(source: Path, target: Path) -> None:
    if not _rename_with_flags(source, target, _RENAME_NOREPLACE):
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        source.rename(target)


def _rename_with_flags(source: Path, target: Path, flags: int) -> bool:
    if not (renameat2 := getattr(_libc, "renameat2", None)):
        return False
    if not renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flags):
        return True
    if (code := ctypes.get_errno()) in _UNSUPPORTED:
        return False
    raise OSError(code, os.strerror(code))


def _has_local_leases(descriptor: int) -> bool:
    nfs, cifs, smb2 = 0x6969, 0xFF534D42, 0xFE534D42
    buffer = (ctypes.c_ulong * 32)()  # `struct statfs`, whose first field is the file system's type.
    return _libc is not None and not _libc.fstatfs(descriptor, buffer) and buffer[0] not in (nfs, cifs, smb2)
