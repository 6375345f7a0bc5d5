"""Linux's notifications of names that appear in a directory or leave it."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MOVED_FROM, MOVED_TO, CREATE, DELETE, OVERFLOW = 0x40, 0x80, 0x100, 0x200, 0x4000
_EVENT_HEADER = struct.Struct("=iIII")
_READ_BYTES = 64 * 1024
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


class Event(NamedTuple):
    watch: int
    mask: int
    cookie: int
    """Equal for the two events of one rename."""
    name: str


def open_queue() -> int | None:
    """Return a non-blocking descriptor, or None without inotify or past the user's limit."""
    descriptor: int = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if _libc else -1
    return descriptor if descriptor >= 0 else None


def add_watch(descriptor: int, directory: Path) -> int | None:
    """Return the same watch descriptor for each call with one directory, or None on failure."""
    mask = MOVED_FROM | MOVED_TO | CREATE | DELETE
    watch: int = _libc.inotify_add_watch(descriptor, bytes(directory), mask) if _libc else -1
    return watch if watch >= 0 else None


def read_events(descriptor: int) -> Iterator[Event]:
    """Yield the queued events, without waiting for more."""
    with suppress(BlockingIOError):
        while data := os.read(descriptor, _READ_BYTES):
            offset = 0
            while offset < len(data):
                watch, mask, cookie, name_length = _EVENT_HEADER.unpack_from(data, offset)
                offset += _EVENT_HEADER.size + name_length
                name = data[offset - name_length : offset].rstrip(b"\0")
                yield Event(watch, mask, cookie, os.fsdecode(name))
