"""Checks each write against `LocalAgentPermissions`, applies it, and adds it to the journal."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from troperoom_protocol import local
from troperoom_protocol.edits import Edit
from troperoom_protocol.errors import AppError
from troperoom_protocol.matching import find_regions
from troperoom_protocol.messages import Access, Json
from troperoom_relay.extensions.project_files.baselines import (
    describe_rename,
    find_missing_paths,
    find_referrers,
)
from troperoom_relay.extensions.project_files.clients import LocalClientSession
from troperoom_relay.extensions.project_files.entries import FileOperation, JournalEntry, TextEdit
from troperoom_relay.extensions.project_files.files import ProjectFiles, is_story
from troperoom_relay.extensions.project_files.journal import Journal
from troperoom_relay.extensions.project_files.undo import roll_back
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.room import Room
from troperoom_relay.storage.files.directory import OWNER


class _Author(NamedTuple):
    id: str
    name: str
    check_access: Callable[[Room, Access], None]
    """Raises unless the author has the given access to the room."""


class FileWriter:
    def __init__(
        self,
        hub: Hub,
        files: ProjectFiles,
        journal: Journal,
        get_permissions: Callable[[], local.LocalAgentPermissions],
    ) -> None:
        self._hub, self._files, self._journal, self._get_permissions = hub, files, journal, get_permissions
        self.write_lock = asyncio.Lock()
        """Held during each write that spans files, and during an undo."""

    async def edit_file(self, session: LocalClientSession, room: Room, edit: Edit) -> Json:
        files = {room.id: room.file_info.key}
        entry = JournalEntry(agent=session.client.name, action="edited", files=files, detail=edit.reason)
        result = await self._apply_edit(self._create_agent_author(session), room, edit, entry.edits)
        if entry.edits:
            if has_other_rooms := len(self._hub.rooms) > 1:
                await room.file_sync.sync_file()  # Other rooms read their imports from the disk.
            await self._journal.add_entry(entry, has_other_rooms)
        return result

    async def save_file(self, session: LocalClientSession, room: Room) -> Json:
        self._check_agent_access(session, room, "edit")
        await room.log.wait_until_stored()
        await room.file_sync.sync_file()
        _check_no_conflict(room)
        if error := room.file_sync.error:
            raise AppError.from_info(error)
        return local.FileSaved(revision=room.file_sync.status.revision).model_dump()

    async def create_file(self, session: LocalClientSession, params: local.CreateFile) -> Json:
        self._check_permission("edit")
        data, limit = params.text.encode(), self._hub.services.settings.limits.document_bytes
        if len(data) > limit:
            raise AppError("document_too_large", f"The text is over the limit of {limit:,} bytes.")
        referrers = await find_referrers(
            self._files, self._files.get_relative_path(await self._files.resolve_path(params.file))
        )
        file = await self._files.create_file(params.file, data)
        operation = FileOperation(
            document=await self._files.get_document_id(file), target=file, earlier_referrers=referrers
        )
        await self._add_operation(session, "created", file, operation)
        return local.FileCreated(file=file).model_dump()

    async def delete_file(self, session: LocalClientSession, params: local.DeleteFile) -> Json:
        self._check_permission("edit")
        document = await self._files.get_document_id(params.file)
        async with self._files.open_room(document) as room:
            self._check_agent_access(session, room, "edit")
            file, backup_path = await self._files.delete_file(document)
        session.opened.pop(document, None)
        backup = backup_path.relative_to(self._files.data_directory).as_posix()
        await self._add_operation(
            session, "deleted", file, FileOperation(document=document, source=file, backup=backup)
        )
        return local.FileDeleted(file=file).model_dump()

    async def edit_files(self, session: LocalClientSession, params: local.EditFiles) -> Json:
        required_access: Access = "edit" if params.move else "suggest"
        self._check_permission(required_access)
        return await self._edit_files(self._create_agent_author(session), required_access, params)

    async def edit_files_as_owner(self, params: local.EditFiles) -> None:
        owner = _Author(OWNER, self._hub.services.settings.host_name, _check_owner_access)
        await self._edit_files(owner, "edit", params)

    async def _edit_files(self, author: _Author, required_access: Access, params: local.EditFiles) -> Json:
        source, target = params.move or (None, "")
        paths = dict.fromkeys(filter(None, [source, *params.changes]))
        documents = {file: await self._files.get_document_id(file) for file in paths}
        if source:
            target = self._files.get_relative_path(await self._files.check_move(source, target))
        for file, document in documents.items():
            async with self._files.open_room(document) as room:
                author.check_access(room, required_access)
                _check_no_conflict(room)
                find_regions(room.log.text, params.changes.get(file, []))
        entry = JournalEntry(
            agent=author.name,
            action="moved" if source else "renamed",
            files={document: target if file == source else file for file, document in documents.items()},
            detail=params.reason,
        )
        if source:
            entry.operation = await self._describe_move(documents[source], target)
        else:
            entry.rename = await describe_rename(self._files, params.changes)
        results: Json = {}
        try:
            for file, changes in params.changes.items():
                async with self._files.open_room(documents[file]) as room:
                    edit = Edit(changes=changes, key=uuid4().hex, reason=params.reason)
                    results[file] = await self._apply_edit(author, room, edit, entry.edits)
                    # The engine reads imports from the disk.
                    await room.file_sync.sync_file()
                    if error := room.file_sync.error:
                        raise AppError(error.code, f"Nothing was changed. {file}: {error.message}")
            if source:
                await self._files.move_file(documents[source], target)
        except AppError:
            await roll_back(self._files, entry.edits)
            raise
        if entry.edits or source:
            await self._journal.add_entry(entry)
        return local.FilesEdited(answers=results).model_dump()

    async def _describe_move(self, document: str, target: str) -> FileOperation:
        async with self._files.open_room(document) as room:
            source, text = room.file_info.key, room.log.text
        return FileOperation(
            document=document,
            source=source,
            target=target,
            earlier_referrers=await find_referrers(self._files, target),
            earlier_missing_paths=await find_missing_paths(self._files, source, text),
        )

    async def _add_operation(
        self, session: LocalClientSession, action: local.FileAction, file: str, operation: FileOperation
    ) -> None:
        files = {operation.document: file}
        await self._journal.add_entry(
            JournalEntry(agent=session.client.name, action=action, files=files, operation=operation)
        )

    async def _apply_edit(self, author: _Author, room: Room, edit: Edit, edits: list[TextEdit]) -> Json:
        # Studio does not open sidecars, so nobody could accept a proposal in one.
        author.check_access(room, "suggest" if is_story(room.file_info.key) else "edit")
        _check_no_conflict(room)
        result = await room.run_request(author.id, edit)
        if result.get("changed") and not result["repeated"]:
            edits.append(TextEdit(document=room.id, position=result["position"]))
        return result

    def _create_agent_author(self, session: LocalClientSession) -> _Author:
        return _Author(session.id, session.client.name, partial(self._check_agent_access, session))

    def _check_agent_access(self, session: LocalClientSession, room: Room, required_access: Access) -> None:
        self._check_permission(required_access)
        session.join_room(room, self._get_permissions().access)
        room.rules.require_access(session.id, required_access)

    def _check_permission(self, required_access: Access) -> None:
        if error := self._get_permissions().get_access_error(required_access):
            raise error


def _check_owner_access(room: Room, _: Access) -> None:
    if room.file_sync.conflicts:
        raise AppError(
            "conflict", f"{room.file_info.key} is in conflict with its file. Open it and resolve that."
        )


def _check_no_conflict(room: Room) -> None:
    if room.file_sync.conflicts:
        raise AppError(
            "conflict",
            f"{room.file_info.key} was changed on disk in lines that were also edited in Studio. "
            "Only the user can resolve that: ask them to do it in Studio.",
        )
