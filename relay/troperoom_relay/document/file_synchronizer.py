"""Saves a document's text to its file, and merges other programs' changes to that file."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from troperoom_project.files.atomic import DisplacedFile, FileBusyError, FileChangedError, LateWrite
from troperoom_project.text.encoding import TextFormat, UnencodableTextError, encode_text
from troperoom_protocol.errors import AppError, ErrorInfo
from troperoom_protocol.messages import SaveStatus
from troperoom_protocol.requests import Conflict, Save
from troperoom_relay.document.backoff import add_jitter, get_retry_seconds
from troperoom_relay.document.file_binding import FileBinding
from troperoom_relay.document.outside_changes import OutsideChanges, hash_bytes
from troperoom_relay.document.saved_text import SavedText
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database import file_records
from troperoom_relay.storage.database.file_records import SaveAttempt
from troperoom_relay.storage.files.base import StoredFile, VersionedStore
from troperoom_relay.storage.files.reading import BUSY_RETRY_SECONDS, BUSY_TIMEOUT_SECONDS
from troperoom_relay.storage.resources import Storage

# During continuous typing, a save is forced after this many debounce periods.
_MAX_DEBOUNCE_PERIODS = 12
_DELETED_AFTER_SECONDS = 2
# A user resolves these errors, and that should take effect at once, so their retries do not back off.
_NO_BACKOFF_CODES = (
    "conflict",
    "file_missing",
    "file_busy",
    "disk_timeout",
    "text_does_not_fit",
    "open_elsewhere",
)


class FileSynchronizer:
    def __init__(
        self,
        log: UpdateLog,
        storage: Storage,
        binding: FileBinding,
        get_account: Callable[[], str],
        on_status_change: Callable[[], None],
    ) -> None:
        self._log, self._store, self._get_account, self._on_status_change = (
            log,
            storage.store,
            get_account,
            on_status_change,
        )
        self._disk = storage.disk
        self._versioned = self._store if isinstance(self._store, VersionedStore) else None
        self.binding, self.saved = binding, SavedText(log)
        self.outside_changes = OutsideChanges(log, self.saved)
        self.lock = asyncio.Lock()
        self._read_error: ErrorInfo | None = None
        self._write_error: ErrorInfo | None = None
        self._change_token: str | None = ""
        """The change token of the file that `saved` describes."""
        self._foreign_change_token: str | None = None
        self._displaced: list[DisplacedFile] = []
        self._late_writes: list[LateWrite] = []
        self._failure_count = 0
        self.is_stopped = False
        self._poll_at = self._retry_at = self._edited_at = self._unsaved_since = 0.0
        self._busy_since = self._missing_since = self._next_autosave_at = 0.0

    @property
    def location(self) -> str:
        return self.binding.location

    @property
    def error(self) -> ErrorInfo | None:
        return self._read_error or self._write_error

    @property
    def conflicts(self) -> list[Conflict]:
        return self.outside_changes.conflicts

    @property
    def status(self) -> SaveStatus:
        last_save = self.saved.last_save
        return SaveStatus(
            position=last_save.position,
            revision=last_save.revision,
            saved_at=last_save.at,
            problem=self.error,
            warning=self._log.records.get(*file_records.SAVE_WARNING, ErrorInfo),
        )

    @property
    def was_ever_read(self) -> bool:
        return self.saved.last_save.revision is not None

    @property
    def has_unsaved_edits(self) -> bool:
        return self._log.position > self.saved.last_save.position

    def record_edit(self, now: float) -> None:
        self._edited_at = now
        self._unsaved_since = self._unsaved_since or now

    def is_due(self, now: float) -> bool:
        return now >= self._poll_at or self._should_save(now)

    async def run_scheduled_sync(self, now: float) -> None:
        await self._try_sync(Save(), write=self._should_save(now), is_urgent=False)

    async def sync_file(self, request: Save | None = None, *, write: bool = True) -> None:
        """Merge an outside change, then save. A failure is stored in `error` and retried later.

        It waits for a program that is writing the file. Only an error caused by `request` is raised.
        """
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            if await self._try_sync(request or Save(), write, is_urgent=True):
                return
            await asyncio.sleep(BUSY_RETRY_SECONDS)

    async def close(self) -> None:
        """Save, and merge what other programs are still writing to files that a save replaced."""
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        try:
            while (
                not self.is_stopped
                and (self.has_unsaved_edits or self._displaced)
                and time.monotonic() < deadline
            ):
                async with self.lock:
                    await self._merge_late_writes(is_last_poll=True)
                if self.has_unsaved_edits:
                    await self.sync_file()
                    if self.error:
                        return
                elif self._displaced:
                    await asyncio.sleep(BUSY_RETRY_SECONDS)
        finally:
            for displaced in self._displaced:
                displaced.file.close()
            if self._versioned:
                self._versioned.end_session(self.location)

    def stop_syncing(self) -> None:
        """Never read or write the file again. The caller holds `lock`."""
        self.is_stopped = True
        if self._versioned:
            self._versioned.end_session(self.location)

    def allow_purge(self) -> None:
        if self._versioned:
            self._versioned.allow_purge(self.location)

    def dismiss_warning(self) -> None:
        self._log.records.put(*file_records.SAVE_WARNING, None)
        self._on_status_change()

    def _should_save(self, now: float) -> bool:
        debounce_seconds = self._store.debounce_seconds
        is_debounced = (
            now - self._edited_at >= debounce_seconds
            or now - self._unsaved_since >= _MAX_DEBOUNCE_PERIODS * debounce_seconds
        )
        return self.has_unsaved_edits and is_debounced and now >= max(self._retry_at, self._next_autosave_at)

    async def _try_sync(self, request: Save, write: bool, is_urgent: bool) -> bool:
        """Return False if another program is changing the file, so that the caller has to retry."""
        async with self.lock:
            if self.is_stopped:
                return True
            before = self.status, self.conflicts
            self._poll_at = time.monotonic() + self._store.poll_seconds
            is_reading = True
            try:
                await self._merge_late_writes()
                await self._merge_file(request, is_urgent)
                is_reading, self._read_error = False, None
                if request.choice == "convert" or (write and self.has_unsaved_edits):
                    await self._save_file(convert=request.choice == "convert")
                if not self.has_unsaved_edits or write:
                    self._write_error = None
                if not self._write_error:
                    self._failure_count, self._retry_at = 0, 0
                if write or not self.has_unsaved_edits:
                    self._busy_since = 0
            except (FileChangedError, FileBusyError) as error:
                self._change_token = ""
                self._busy_since = self._busy_since or time.monotonic()
                if (
                    isinstance(error, FileBusyError)
                    and time.monotonic() - self._busy_since > BUSY_TIMEOUT_SECONDS - 1
                ):
                    self._record_failure(AppError("file_busy"), is_reading)
                return False
            except AppError as error:
                # These errors are caused by `request`, not by the file.
                if error.code == "conflict_changed" or (request.encoding and error.code == "bad_request"):
                    raise
                self._record_failure(error, is_reading)
            finally:
                if self._versioned and (warning := self._versioned.take_warning(self.location)):
                    self._log.records.put(*file_records.SAVE_WARNING, warning)
                if (self.status, self.conflicts) != before:
                    self._on_status_change()
            return True

    def _record_failure(self, error: AppError, is_reading: bool) -> None:
        if is_reading:
            self._read_error = error.info
        else:
            self._write_error = error.info
        if error.code == "file_missing":
            self.outside_changes.conflicts = []
        delay = self._store.poll_seconds
        if error.code not in _NO_BACKOFF_CODES:
            self._failure_count += 1
            delay = add_jitter(get_retry_seconds(self._failure_count, delay))
        self._retry_at = time.monotonic() + delay
        if is_reading:
            self._poll_at = self._retry_at

    async def _merge_file(self, request: Save, is_urgent: bool) -> None:
        change_token = await self._store.get_change_token(self._get_account(), self.location)
        if change_token == self._change_token and self.binding.is_attached:
            return
        if file := await self._read_own_file(change_token):
            self._missing_since, self._foreign_change_token, self.binding.is_replaced = 0, None, False
            await self.outside_changes.merge_file(file, request)
            self._change_token = change_token
            return
        self._change_token = ""
        await self._log.wait_until_stored()  # The search reads the last save from the database.
        if not await self.binding.follow_move(is_urgent):
            if request.choice not in ("recreate", "convert"):
                await self._record_missing(is_replaced=change_token is not None)
                raise self.binding.build_missing_error()
            data = await self._prepare_write(self._log.text, self._get_format(request.choice == "convert"))
            await self.binding.recreate_file(self._get_account(), data, self.saved.last_save.mode)
            request = Save()
        self._foreign_change_token = None
        await self._merge_file(request, is_urgent)

    async def _read_own_file(self, change_token: str | None) -> StoredFile | None:
        if change_token is None or change_token == self._foreign_change_token:
            return None
        file = await self._store.read_file(self._get_account(), self.location)
        if (
            self.binding.is_attached
            and file.state.file_id
            and file.state.file_id == self.saved.last_save.file_id
        ):
            return file
        await self._log.wait_until_stored()
        if await self.binding.owns_file(file, self.saved.text):
            return file
        self._foreign_change_token = change_token
        return None

    async def _record_missing(self, is_replaced: bool) -> None:
        self.binding.is_replaced = is_replaced
        self._missing_since = self._missing_since or time.monotonic()
        is_deleted = is_replaced or time.monotonic() - self._missing_since > _DELETED_AFTER_SECONDS
        if is_deleted and self.was_ever_read and not self.saved.last_save.was_deleted:
            await self.saved.store_save(self.saved.text, was_deleted=True)

    async def _merge_late_writes(self, is_last_poll: bool = False) -> None:
        def poll_files(files: list[DisplacedFile]) -> None:
            for displaced in files:
                if not displaced.file.closed and (late_write := displaced.poll(is_last_poll)):
                    self._late_writes.append(late_write)

        if self._displaced:
            await self._disk.run(
                self.location, partial(poll_files, self._displaced[:]), "bad_file", "The file cannot be read"
            )
            self._displaced = [displaced for displaced in self._displaced if not displaced.file.closed]
        while self._late_writes:
            await self.outside_changes.merge_late_write(self._late_writes[0])
            del self._late_writes[0]

    def _get_format(self, convert: bool) -> TextFormat:
        text_format = self.saved.last_save.format
        return replace(text_format, encoding="utf-8", bom=False) if convert else text_format

    async def _prepare_write(self, text: str, text_format: TextFormat) -> bytes:
        """Encode `text`, and commit a SaveAttempt record with the hash of the bytes."""
        try:
            data = await run_by_size(len(text), encode_text, text, text_format)
        except UnencodableTextError as error:
            raise AppError(
                "text_does_not_fit", f"The text does not fit the file's encoding: {error}."
            ) from None
        self._log.records.put(
            *file_records.SAVE_ATTEMPT, SaveAttempt(sha256=await run_by_size(len(data), hash_bytes, data))
        )
        await self._log.wait_until_stored()
        return data

    async def _save_file(self, convert: bool) -> None:
        text, position, last_save = self._log.text, self._log.position, self.saved.last_save
        self._unsaved_since = 0.0
        text_format = self._get_format(convert)
        if text == self.saved.text and text_format == last_save.format:
            await self.saved.store_save(text, position=position)
        else:
            data = await self._prepare_write(text, text_format)
            state, displaced = await self._store.write_file(
                self._get_account(), self.location, data, last_save.revision
            )
            self._displaced += displaced
            if self._versioned:
                self._next_autosave_at = time.monotonic() + self._versioned.save_interval_seconds
            self._change_token = state.revision  # If the token is the revision, the save is not reread.
            await self.saved.store_save(text, state, position=position, format=text_format, at=time.time())
        self._log.records.put(*file_records.SAVE_ATTEMPT, None)
