"""Merges other programs' changes to a document's file into its text."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import replace

from troperoom_project.files.atomic import FileBusyError, LateWrite
from troperoom_project.text.encoding import (
    REPLACEMENT_CHARACTER,
    NotTextError,
    TextFormat,
    UnknownEncodingError,
    decode_bytes,
    decode_with_replacement,
)
from troperoom_project.text.merge import MergeResult, merge_texts
from troperoom_project.text.splices import Splice, diff_text
from troperoom_protocol.errors import AppError
from troperoom_protocol.requests import Conflict, Save
from troperoom_relay.document.commit_queue import TiedRecords
from troperoom_relay.document.editor import Editor
from troperoom_relay.document.encodings import build_decode_error
from troperoom_relay.document.saved_text import SavedText
from troperoom_relay.document.update_log import UpdateLog
from troperoom_relay.offload import run_by_size
from troperoom_relay.storage.database import file_records
from troperoom_relay.storage.database.documents import FILE_SENDER
from troperoom_relay.storage.database.file_records import Marker, NamedEncoding, SaveAttempt
from troperoom_relay.storage.files.base import StoredFile

# A file that holds only the start of its last text may be part of the way through a write.
_TRUNCATION_WAIT_SECONDS = 3


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class OutsideChanges:
    def __init__(self, log: UpdateLog, saved: SavedText) -> None:
        self._log, self._editor, self._saved = log, Editor(log), saved
        self.conflicts: list[Conflict] = []
        self.shown_conflicts: list[Conflict] | None = None
        """The default for `Save.shown`: the conflicts last shown to the host, or else those first found."""
        self._was_save_interrupted = log.records.get(*file_records.SAVE_ATTEMPT, SaveAttempt) is not None

    async def merge_file(self, file: StoredFile, request: Save) -> None:
        """Make `file` the base of the next save, and merge it if it changed. Raises "conflict"."""
        last_save, records = self._saved.last_save, self._log.records
        if file.revision != last_save.revision:
            await self._merge_changed_file(file, request)
        else:
            text_format = await self._confirm_format(file)
            stored_state = (
                last_save.file_id,
                last_save.modified_ns,
                last_save.mode,
                last_save.format,
                last_save.was_deleted,
            )
            if stored_state != (
                file.state.file_id,
                file.state.modified_ns,
                file.state.mode,
                text_format,
                False,
            ):
                await self._saved.store_save(self._saved.text, file.state, format=text_format)
        if records.get(*file_records.RESTORED, Marker):
            records.put(*file_records.RESTORED, None)
        self.conflicts, self.shown_conflicts, self._was_save_interrupted = [], None, False

    async def merge_late_write(self, write: LateWrite) -> None:
        """Merge a write to a file that a save had already replaced. A conflict keeps both sides."""
        encoding = self._saved.last_save.format.unmarked_encoding

        def merge_text(text: str) -> list[Splice]:
            base, theirs = (decode_with_replacement(data, encoding)[0] for data in write)
            return diff_text(text, merge_texts(base, text, theirs).text)

        async def compute_splices(text: str) -> list[Splice]:
            return await run_by_size(len(text) + len(write.after), merge_text, text)

        digest = await run_by_size(len(write.after), hash_bytes, write.after)
        await self._editor.edit_text(FILE_SENDER, compute_splices, f"{FILE_SENDER}:{digest[:16]}")

    async def _confirm_format(self, file: StoredFile) -> TextFormat:
        """Return the stored format, updated if the file was re-encoded as UTF-8 with the same text."""
        stored_format = self._saved.last_save.format
        if stored_format.unmarked_encoding == "utf-8":
            return stored_format
        text, text_format = await run_by_size(
            len(file.data), decode_with_replacement, file.data, stored_format.encoding
        )
        return (
            replace(stored_format, encoding=text_format.encoding)
            if text == self._saved.text
            else stored_format
        )

    async def _decode_file(
        self, file: StoredFile, encoding: str | None
    ) -> tuple[str, TextFormat, NotTextError | None]:
        """Undecodable bytes raise an error in a new document, and become U+FFFD in an existing one."""
        last_save = self._saved.last_save
        if not encoding and last_save.revision:
            encoding = last_save.format.unmarked_encoding
        elif not encoding and (named := self._log.records.get(*file_records.NAMED_ENCODING, NamedEncoding)):
            encoding = named.encoding
        try:
            return *await run_by_size(len(file.data), decode_bytes, file.data, encoding), None
        except NotTextError as error:
            if not last_save.revision or isinstance(error, UnknownEncodingError):
                raise build_decode_error(error) from None
            return *await run_by_size(len(file.data), decode_with_replacement, file.data, encoding), error

    async def _merge_changed_file(self, file: StoredFile, request: Save) -> None:
        saved, records = self._saved, self._log.records
        theirs, text_format, decode_error = await self._decode_file(file, request.encoding)
        attempt = records.get(*file_records.SAVE_ATTEMPT, SaveAttempt)
        is_own_save = attempt and attempt.sha256 == await run_by_size(len(file.data), hash_bytes, file.data)
        if not is_own_save:
            self._raise_if_truncated(file, theirs)
        base = theirs if is_own_save else saved.text
        # After a restore from a backup, the file is newer than any unsaved text in the log.
        is_newer_than_log = not is_own_save and records.get(*file_records.RESTORED, Marker) is not None
        is_suspect: Callable[[str], bool] | None = None
        if self._was_save_interrupted and file.state.link_count > 1:
            is_suspect = _is_any_text  # A file with hard links is saved in place, so it may be half written.
        elif decode_error:
            is_suspect = _has_replacement_character
        choice = request.choice if request.choice in ("mine", "theirs", "both") else None
        shown = (
            (request.shown if request.shown is not None else self.shown_conflicts or []) if choice else None
        )
        pending = await saved.prepare_save(theirs, file.state, format=text_format, at=time.time())
        matches_file = False

        def compute_merge(mine: str) -> MergeResult:
            return merge_texts(
                mine if is_newer_than_log else base, mine, theirs, choice or "both", shown, is_suspect
            )

        async def compute_splices(mine: str) -> list[Splice]:
            nonlocal matches_file
            merged, conflicts = await run_by_size(len(mine) + len(theirs) + len(base), compute_merge, mine)
            if conflicts:
                if not choice:
                    self.conflicts, self.shown_conflicts = conflicts, self.shown_conflicts or conflicts
                raise _build_conflict_error(decode_error, was_choice_stale=choice is not None)
            splices = await run_by_size(len(mine) + len(merged), diff_text, mine, merged)
            matches_file = merged == theirs
            await saved.store_chunks_ahead(pending)
            return splices

        def get_tied_records(position: int) -> TiedRecords:
            is_saved = matches_file and not self._log.has_unstored_updates
            pending.last_save.position = position if is_saved else min(saved.last_save.position, position - 1)
            return pending.records | {file_records.SAVE_ATTEMPT: None, file_records.RESTORED: None}

        await self._editor.edit_text(
            FILE_SENDER, compute_splices, f"{FILE_SENDER}:{file.revision}", get_tied_records
        )
        saved.apply_save(pending)

    def _raise_if_truncated(self, file: StoredFile, text: str) -> None:
        age = time.time() - (file.state.modified_ns or 0) / 1e9
        if (
            -1 < age < _TRUNCATION_WAIT_SECONDS
            and len(text) < len(self._saved.text)
            and self._saved.text.startswith(text)
        ):
            raise FileBusyError


def _is_any_text(_: str) -> bool:
    return True


def _has_replacement_character(text: str) -> bool:
    return REPLACEMENT_CHARACTER in text


def _build_conflict_error(decode_error: NotTextError | None, was_choice_stale: bool) -> AppError:
    if was_choice_stale:
        return AppError("conflict_changed")
    if decode_error:
        return AppError(
            "conflict", f"The file was changed outside Troperoom, and cannot be read: {decode_error}."
        )
    return AppError("conflict")
