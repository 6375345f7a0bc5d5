"""Undoes a journal entry atomically: on an error, nothing is changed."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from troperoom_protocol import review
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_protocol.requests import Request
from troperoom_relay.extensions.agent_edits.records import (
    get_reverter_names,
)
from troperoom_relay.extensions.project_files.dependencies import (
    UndoPreview,
    build_dependency_error,
    check_later_operations,
)
from troperoom_relay.extensions.project_files.entries import FileOperation, JournalEntry, TextEdit
from troperoom_relay.extensions.project_files.files import ProjectFiles, is_story
from troperoom_relay.extensions.project_files.journal import Journal
from troperoom_relay.extensions.project_files.references import Project
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES
from troperoom_relay.storage.files.directory import OWNER

logger = logging.getLogger(__name__)


async def roll_back(files: ProjectFiles, edits: Sequence[TextEdit], *, reapply: bool = False) -> None:
    """Revert `edits`, or with `reapply` reapply them. A failure leaves the entry partly undone."""
    for edit in reversed(edits):
        try:
            async with files.open_room(edit.document) as room:
                await room.run_request(OWNER, review.Revert(positions=[edit.position], undo=reapply))
                await room.file_sync.sync_file()
        except AppError as error:
            logger.error("An edit of document %s could not be rolled back: %s", edit.document, error.code)


class Undoer:
    """The caller must hold `FileWriter.write_lock`."""

    def __init__(self, files: ProjectFiles, journal: Journal, data_directory: Path) -> None:
        self._files, self._journal, self._data_directory = files, journal, data_directory

    async def undo_entry(self, entry_id: int) -> None:
        entries = [entry for entry in await self._journal.list_entries() if entry.id >= entry_id]
        if not entries or (entry := entries[0]).id != entry_id:
            raise AppError("not_found", "That change is no longer listed.")
        states = await self._journal.get_states(entries)
        if states[entry.id] == "undone":
            return
        later = [other for other in entries[1:] if states[other.id] != "undone"]
        check_later_operations(entry, later)
        operation = await self._get_pending_operation(entry, later)
        edits = [edit for edit in entry.edits if await self._check_edit(entry, edit, later)]
        if operation or entry.rename or any(other.operation or other.rename for other in later):
            preview = await self._create_preview(entry, later, edits, operation)
            await asyncio.to_thread(preview.check_dependencies)
        await self._apply_undo(edits, operation)
        if entry.operation:
            entry.operation.is_undone = True
        await self._journal.save_entry(entry)

    async def _get_pending_operation(
        self, entry: JournalEntry, later: Sequence[JournalEntry]
    ) -> FileOperation | None:
        """Return the file operation, or None if there is none left to undo. Raise if it cannot be undone."""
        if not (operation := entry.operation) or operation.is_undone:
            return None
        source, path = operation.source, await self._get_path(operation.document)
        if path == source or (path and not operation.target):
            return None
        if path != operation.target:
            change = f"renamed to {path}" if path else "deleted"
            raise build_dependency_error(f"{operation.target} has been {change} since")
        if source and (occupant := await self._find_document_id(source)) not in (None, operation.document):
            causes = [e for e in later if e.operation and e.operation.document == occupant]
            raise build_dependency_error(f"there is another {source} now", causes)
        return operation

    async def _check_edit(self, entry: JournalEntry, edit: TextEdit, later: Sequence[JournalEntry]) -> bool:
        """Return whether `edit` has yet to be reverted. Raise if it cannot be."""
        path = await self._get_path(edit.document)
        async with self._files.open_room(edit.document) as room:
            if edit.position in get_reverter_names(room):
                return False
            if not path:
                raise build_dependency_error(f"{entry.files[edit.document]} has been deleted since")
            if room.file_sync.conflicts:
                raise AppError("conflict", f"Nothing was undone: {path} is in conflict with its file.")
            preview = await room.run_request(OWNER, review.PreviewRevert(positions=[edit.position]))
        if preview["has_overlap"]:
            causes = [e for e in later if any(other.document == edit.document for other in e.edits)]
            advice = "" if entry.spans_files else ". Its Review panel shows both"
            reason = f"a later edit in {path} overlaps this one{advice}"
            raise build_dependency_error(reason, causes)
        return True

    async def _create_preview(
        self,
        entry: JournalEntry,
        later: Sequence[JournalEntry],
        edits: Sequence[TextEdit],
        operation: FileOperation | None,
    ) -> UndoPreview:
        rename = entry.rename
        names = rename.old_names + rename.new_names if rename else []
        paths = await self._get_paths(entry, later)
        listing = await self._files.list_files([*IMPORT_SUFFIXES, *names])
        texts, texts_after = dict(listing.texts), dict(listing.texts)
        for edit in edits:
            if is_story(path := paths[edit.document]):
                comparison = await self._call_room(
                    edit.document, review.CompareEdits(positions=[edit.position])
                )
                texts[path], texts_after[path] = comparison["after"], comparison["before"]
        files_after, moves = set(listing.files), {}
        if operation and operation.target:
            files_after.discard(operation.target)
            text = texts_after.pop(operation.target, "")
            if operation.source:
                moves[operation.target], texts_after[operation.source] = operation.source, text
        if operation and operation.source:
            files_after.add(operation.source)
            if not operation.target and is_story(operation.source):
                paths[operation.document] = operation.source
                async with self._files.open_room(operation.document) as room:
                    texts_after[operation.source] = room.log.text
        before, after = Project(frozenset(listing.files), texts), Project(frozenset(files_after), texts_after)
        return UndoPreview(entry, operation, later, before, after, paths, moves)

    async def _apply_undo(self, edits: Sequence[TextEdit], operation: FileOperation | None) -> None:
        reverted: list[TextEdit] = []
        try:
            for edit in edits:
                async with self._files.open_room(edit.document) as room:
                    await room.run_request(OWNER, review.Revert(positions=[edit.position]))
                    reverted.append(edit)
                    await room.file_sync.sync_file()
                    if error := room.file_sync.error:
                        raise AppError(
                            error.code, f"Nothing was undone. {room.file_info.path}: {error.message}"
                        )
            if operation:
                await self._undo_operation(operation)
        except AppError:
            await roll_back(self._files, reverted, reapply=True)
            raise

    async def _undo_operation(self, operation: FileOperation) -> None:
        if not operation.source:
            async with self._files.open_room(operation.document) as room:
                await room.file_sync.sync_file()  # A file with unsaved edits is not deleted.
            await self._files.delete_file(operation.document)
        elif operation.backup:
            await self._files.restore_file(operation.source, self._data_directory / operation.backup)
        else:
            await self._files.move_file(operation.document, operation.source)

    async def _get_paths(self, entry: JournalEntry, later: Sequence[JournalEntry]) -> dict[str, str]:
        """By document: the present path of each that the entries mention and that has a file."""
        documents = {document for other in (entry, *later) for document in other.files}
        documents.update(entry.rename.earlier_counts if entry.rename else ())
        documents.update(entry.operation.earlier_referrers if entry.operation else ())
        return {document: path for document in documents if (path := await self._get_path(document))}

    async def _get_path(self, document: str) -> str | None:
        """Return None if `document` has no file."""
        try:
            async with self._files.open_room(document) as room:
                await room.file_sync.sync_file()  # Another program may have just moved the file.
                path = room.file_info.path
        except AppError as error:
            if error.code in ("not_found", "file_missing"):
                return None
            raise
        return path if await self._find_document_id(path) == document else None

    async def _find_document_id(self, path: str) -> str | None:
        try:
            return await self._files.get_document_id(path)
        except AppError as error:
            if error.code == "file_missing":
                return None
            raise

    async def _call_room(self, document: str, params: Request[Any]) -> Json:
        async with self._files.open_room(document) as room:
            return await room.run_request(OWNER, params)
