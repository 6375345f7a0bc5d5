"""Distinguishes another program's save from a deletion and a new file, by inotify's events for the name.

Both leave a new inode under the old name. Without inotify, nothing is known about either.
"""

import select
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from troperoom_project.files import syscalls
from troperoom_relay.storage.files import inotify
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES, Predecessors

# `git checkout` and some editors remove a file before they write it again.
_MAX_ABSENCE_SECONDS = 2
_MAX_FILE_IDS = 16
_BACKUP_SUFFIXES = ("~", "___jb_old___")

type _Name = tuple[int, str]
"""A directory's watch descriptor, and a name in that directory."""


@dataclass
class _History:
    saved_ids: deque[str] = field(default_factory=lambda: deque(maxlen=_MAX_FILE_IDS))
    """The files observed since the last change that was not a save, oldest first."""
    observed_ids: deque[str] = field(default_factory=lambda: deque(maxlen=_MAX_FILE_IDS))
    deleted_ids: tuple[str, ...] = ()
    event_count: int = 0
    has_unobserved_save: bool = False
    absent_since: float | None = None
    backup_name: str | None = None
    """What the file was renamed to, while the name is absent."""


class NameHistory:
    def __init__(self, read_clock: Callable[[], float] = time.monotonic) -> None:
        self._read_clock = read_clock
        self._descriptor: int | None = None
        self._mutex = threading.Lock()
        self._histories: dict[_Name, _History] = {}
        self._temporaries: set[_Name] = set()
        """The files that were created under a name that is not served."""
        self._rename_source: tuple[int, _Name, bool] | None = None
        """The latest rename's cookie, its source, and whether that was a temporary file."""
        self._last_rename: tuple[_Name, _Name] | None = None
        """The source and target of the latest complete rename, if it was of a temporary file."""

    def observe_file(self, path: Path, file_id: str | None) -> Predecessors:
        """Record that the file `file_id` is at `path`, and return its predecessors. It blocks."""
        if not file_id or (watch := self._add_watch(path.parent)) is None:
            return Predecessors()
        with self._mutex:
            self._apply_events()
            history = self._histories.setdefault((watch, path.name), _History())
            event_count = history.event_count
        is_current = False
        with suppress(OSError):
            is_current = syscalls.get_file_id(path) == file_id
        with self._mutex:
            self._apply_events()
            if not is_current or history.event_count != event_count:
                return Predecessors(deleted=history.deleted_ids)
            if file_id not in history.saved_ids:
                if not history.has_unobserved_save:
                    history.saved_ids.clear()
                history.saved_ids.append(file_id)
            if file_id not in history.observed_ids:
                history.observed_ids.append(file_id)
            history.deleted_ids = tuple(other for other in history.deleted_ids if other != file_id)
            history.has_unobserved_save = False
            return Predecessors(tuple(history.saved_ids), history.deleted_ids)

    def _add_watch(self, directory: Path) -> int | None:
        with self._mutex:
            if self._descriptor is None:
                self._descriptor = inotify.open_queue()
                if self._descriptor is None:
                    return None
                threading.Thread(target=self._follow_events, name="inotify", daemon=True).start()
        return inotify.add_watch(self._descriptor, directory)

    def _follow_events(self) -> None:
        """Events carry no time, so they are applied as they arrive."""
        assert self._descriptor is not None
        poller = select.poll()
        poller.register(self._descriptor, select.POLLIN)
        while poller.poll():
            with self._mutex:
                self._apply_events()

    def _apply_events(self) -> None:
        assert self._descriptor is not None
        for event in inotify.read_events(self._descriptor):
            name = (event.watch, event.name)
            if event.mask & inotify.OVERFLOW:
                self._histories.clear()
                self._temporaries.clear()
            elif event.mask & (inotify.DELETE | inotify.MOVED_FROM):
                if event.mask & inotify.MOVED_FROM:
                    self._rename_source = (event.cookie, name, name in self._temporaries)
                self._temporaries.discard(name)
                self._record_removal(name)
            elif event.mask & inotify.CREATE:
                if not _is_served(event.name):
                    self._temporaries.add(name)
                self._record_appearance(name, is_from_temporary=False)
            elif event.mask & inotify.MOVED_TO:
                self._record_rename(event.cookie, name)

    def _record_rename(self, cookie: int, target: _Name) -> None:
        self._temporaries.discard(target)
        source_cookie, source, was_temporary = self._rename_source or (None, target, False)
        if source_cookie != cookie:  # From a directory that is not watched.
            self._record_appearance(target, is_from_temporary=False)
            return
        if history := self._histories.get(source):
            if self._last_rename == (target, source):
                history.absent_since = None  # An atomic exchange is reported as two opposite renames.
            elif source[0] == target[0]:
                history.backup_name = target[1]
        self._last_rename = (source, target) if was_temporary else None
        self._record_appearance(target, is_from_temporary=was_temporary)

    def _record_removal(self, name: _Name) -> None:
        if history := self._histories.get(name):
            history.event_count += 1
            history.absent_since, history.backup_name = self._read_clock(), None

    def _record_appearance(self, name: _Name, is_from_temporary: bool) -> None:
        if not (history := self._histories.get(name)):
            return
        if history.absent_since is None:
            is_save = is_from_temporary
        elif self._read_clock() - history.absent_since > _MAX_ABSENCE_SECONDS:
            is_save, history.deleted_ids = False, tuple(history.observed_ids)
        else:
            # Vim and Emacs rename the file to their backup first. So does `sed -i.bak`, with any suffix.
            backup_name = history.backup_name or ""
            is_save = backup_name.startswith(name[1]) and (
                is_from_temporary or backup_name.endswith(_BACKUP_SUFFIXES)
            )
        if not is_save:
            history.saved_ids.clear()
        history.event_count += 1
        history.has_unobserved_save, history.absent_since, history.backup_name = is_save, None, None


def _is_served(name: str) -> bool:
    return not name.startswith(".") and name.lower().endswith(IMPORT_SUFFIXES)
