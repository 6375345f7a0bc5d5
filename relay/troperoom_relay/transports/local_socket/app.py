"""The local socket's server: the local agents' permissions, their connections and their requests."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from pydantic import ValidationError

from troperoom_protocol import local, pipes, review
from troperoom_protocol.edits import Edit
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed, Json
from troperoom_protocol.requests import Engine
from troperoom_relay.extensions.agent_edits.records import REVERTED_KIND
from troperoom_relay.extensions.call_log import log_calls
from troperoom_relay.extensions.project_files.card_reverts import select_entry_to_undo
from troperoom_relay.extensions.project_files.clients import FocusTracker, LocalClientSession
from troperoom_relay.extensions.project_files.files import ProjectFiles, is_story
from troperoom_relay.extensions.project_files.journal import Journal
from troperoom_relay.extensions.project_files.renaming import (
    PackedStories,
    Rename,
    build_rename_request,
    pack_stories,
)
from troperoom_relay.extensions.project_files.undo import Undoer
from troperoom_relay.extensions.project_files.writes import FileWriter
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import Member
from troperoom_relay.storage.database.entries import EntryStore
from troperoom_relay.storage.files.base import IMPORT_SUFFIXES
from troperoom_relay.storage.files.directory import DirectoryStore
from troperoom_relay.transports.local_socket.connection import LocalConnection

_SETTINGS_KEY = "local_agents"
_RECHECK_SECONDS = 1
# Each background engine runs one more Python worker in the host's tab.
_MAX_BACKGROUND_ENGINES = 2
_ENGINE_WAIT_SECONDS = 6


class LocalSocketServer:
    """Created only on a single-node relay, so it uses rooms directly instead of through commands."""

    def __init__(self, hub: Hub, store: DirectoryStore) -> None:
        self._hub = hub
        self._stored_permissions = EntryStore(hub.services.database, "settings", local.LocalAgentPermissions)
        self._permissions = local.LocalAgentPermissions()
        self._permissions_lock = asyncio.Lock()
        self._close_listener: Callable[[], None] | None = None
        self._problem: str | None = None
        self._sessions: dict[LocalConnection, LocalClientSession] = {}
        self._background_documents: list[str] = []
        """The documents that need an engine though no tab shows them."""
        self._files = ProjectFiles(hub, store)
        self._journal = Journal(hub.services.database, store.root, self._on_files_written)
        self._undoer = Undoer(self._files, self._journal, hub.services.settings.data_dir.resolve())
        self._writes = FileWriter(hub, self._files, self._journal, lambda: self._permissions)

    async def get_status(self) -> local.LocalAgents:
        changes = await self._journal.list_changes()
        opened = {document for session in self._sessions.values() for document in session.opened}
        background_rooms = [
            room for room in self._hub.rooms if room.id in self._background_documents and room.id in opened
        ]
        return local.LocalAgents(
            **self._permissions.model_dump(),
            available=True,
            problem=self._problem,
            clients=[session.client for session in self._sessions.values()],
            changed_files=self._journal.changed_files,
            changes=changes,
            pending_engines=[
                room.file_info.key
                for room in background_rooms
                if not room.get_extension_state(FocusTracker).focused_at
            ],
        )

    async def update_permissions(self, change: local.PermissionChange) -> None:
        """Apply `change` to the stored permissions, which all relays with one data directory share."""
        async with self._permissions_lock:
            stored = await self._stored_permissions.get(_SETTINGS_KEY) or local.LocalAgentPermissions()
            permissions = stored.model_copy(update=change.model_dump(exclude_none=True))
            if permissions != stored:
                await self._stored_permissions.put(_SETTINGS_KEY, permissions)
            previous, self._permissions = (self._permissions, self._problem), permissions
            await self._open_or_close()
            if previous != (permissions, self._problem):
                for connection in self._sessions:
                    self._send_permissions(connection)
                self._notify_tabs()

    async def undo_change(self, change: int) -> None:
        async with self._writes.write_lock:
            await self._undoer.undo_entry(change)

    async def revert_across_files(
        self, room: Room, member: Member, request: review.Revert
    ) -> review.Reverted | None:
        """Return None if `request` concerns only `room`."""
        async with self._writes.write_lock:
            if not (entry := await select_entry_to_undo(self._journal, room.id, member, request)):
                return None
            position = room.log.position
            await self._undoer.undo_entry(entry.id)
            return review.Reverted(changed=room.log.position != position)

    async def pack_stories(self, request: local.ListFiles) -> PackedStories:
        return await pack_stories(self._files, request)

    async def rename_symbol(self, rename: Rename) -> None:
        """Skip the check of the local agents' permissions: the caller is the owner."""
        async with self._writes.write_lock:
            await self._writes.edit_files_as_owner(await build_rename_request(self._files, rename))

    def on_story_erased(self, room: Room) -> None:
        self._journal.drop_entries(room.id)

    def on_room_opened(self, room: Room) -> None:
        revert_count = room.log.records.get_count(REVERTED_KIND)

        def notify_if_reverted() -> None:
            nonlocal revert_count
            if (count := room.log.records.get_count(REVERTED_KIND)) != revert_count:
                revert_count = count
                self._notify_tabs()

        room.add_edit_listener(notify_if_reverted)
        for session in self._sessions.values():
            session.join_room(room, self._permissions.access)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async def poll_permissions() -> None:
            while True:
                await asyncio.sleep(_RECHECK_SECONDS)
                with suppress(AppError):
                    await self.update_permissions(local.PermissionChange())

        await self._journal.load_entries()
        await self.update_permissions(local.PermissionChange())
        poller = asyncio.create_task(poll_permissions())
        try:
            yield
        finally:
            poller.cancel()
            self._permissions = local.LocalAgentPermissions()
            await self._open_or_close()

    async def _open_or_close(self) -> None:
        self._problem = None
        if self._permissions.reach and not self._close_listener:
            try:
                self._close_listener = await pipes.open_channel(self._serve_client)
            except OSError as error:
                self._problem = f"The private channel could not be opened: {error}."
        elif not self._permissions.reach and self._close_listener:
            self._close_listener()
            self._close_listener = None
            for connection in list(self._sessions):
                self._close_connection(connection)

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = LocalConnection(reader, writer)
        try:
            if (client := await connection.read_client_info()) and self._permissions.reach:
                self._sessions[connection] = session = LocalClientSession(client)
                self._send_permissions(connection)
                self._notify_tabs()
                await connection.serve_requests(partial(self._handle_request, session))
        finally:
            self._close_connection(connection)

    def _send_permissions(self, connection: LocalConnection) -> None:
        for room in self._hub.rooms:
            self._sessions[connection].join_room(room, self._permissions.access)
        manual = f"{self._hub.services.settings.local_url}/manual"
        connection.send_message(local.ChannelState(switches=self._permissions, manual=manual))

    def _close_connection(self, connection: LocalConnection) -> None:
        connection.close()
        if session := self._sessions.pop(connection, None):
            session.leave_rooms()
            self._notify_tabs()

    def _notify_tabs(self, topic: str = local.LOCAL_TOPIC) -> None:
        for room in self._hub.rooms:
            room.send_to_host(Changed(topic=topic))

    def _on_files_written(self, affects_imports: bool) -> None:
        self._notify_tabs()
        if affects_imports:
            # The agent's next analysis must not wait for the rooms to notice.
            self._notify_tabs("files")

    async def _handle_request(self, session: LocalClientSession, request: local.LocalRequest) -> Json:
        try:
            if request.document:
                async with self._files.open_room(request.document) as room:
                    return await self._handle_room_request(session, room, request)
            return await self._handle_project_request(session, request.method, request.params)
        except ValidationError as error:
            raise AppError.from_validation(error) from None

    async def _handle_room_request(
        self, session: LocalClientSession, room: Room, request: local.LocalRequest
    ) -> Json:
        session.join_room(room, self._permissions.access)
        match request.method:
            case Edit.method:
                return await asyncio.shield(self._writes.edit_file(session, room, Edit(**request.params)))
            case local.SaveFile.method:
                return await asyncio.shield(self._writes.save_file(session, room))
            case Engine.method if not room.engine.provider.is_available:
                await self._wait_for_engine(room)
        return await room.run_request(session.id, request)

    async def _handle_project_request(self, session: LocalClientSession, method: str, params: Json) -> Json:
        match method:
            case local.ListOpen.method:
                return local.OpenStories(stories=await self._list_open_stories(session)).model_dump()
            case local.ListFiles.method:
                return (await self._files.list_files(local.ListFiles(**params).containing)).model_dump()
            case local.OpenFile.method:
                document = await self._files.get_document_id(local.OpenFile(**params).file)
                async with self._files.open_room(document) as room:
                    session.opened[document] = time.time()
                    return _describe_story(session, room).model_dump()
            case local.PlanMove.method:
                return (await self._plan_move(session, local.PlanMove(**params))).model_dump()
            case local.LogCalls.method:
                log_calls(local.LogCalls(**params), "local", session.client.name)
                return {}
        # A write that has begun is completed and journalled, even if its caller cancels.
        return await asyncio.shield(self._handle_write(session, method, params))

    async def _handle_write(self, session: LocalClientSession, method: str, params: Json) -> Json:
        async with self._writes.write_lock:
            match method:
                case local.CreateFile.method:
                    return await self._writes.create_file(session, local.CreateFile(**params))
                case local.DeleteFile.method:
                    return await self._writes.delete_file(session, local.DeleteFile(**params))
                case local.EditFiles.method:
                    return await self._writes.edit_files(session, local.EditFiles(**params))
        raise AppError("bad_request", "There is no such method. Update Troperoom, and restart the assistant.")

    async def _plan_move(self, session: LocalClientSession, move: local.PlanMove) -> local.MovePlan:
        files = self._files
        document = await files.get_document_id(move.file)
        old, new = await files.resolve_path(move.file), await files.check_move(move.file, move.to)
        source = files.get_relative_path(old)
        listing = await files.list_files([old.name, new.name, *IMPORT_SUFFIXES])
        texts = {
            file: text
            for file, text in listing.texts.items()
            if old.name in text or new.name in text or (file == source and old.parent != new.parent)
        }
        engine = next((room.id for room in self._hub.rooms if room.engine.provider.is_available), None)
        if texts and not engine:
            engine = await files.get_document_id(next(iter(texts)))
            session.opened.setdefault(engine, 0)
        return local.MovePlan(
            source=source,
            target=files.get_relative_path(new),
            files=listing.files,
            texts=texts,
            engine=engine or document,
        )

    async def _list_open_stories(self, session: LocalClientSession) -> list[local.OpenStory]:
        stories = {room.id: _describe_story(session, room) for room in self._hub.rooms if room.host_present}
        for document in session.opened.keys() - stories.keys():
            with suppress(AppError):
                async with self._files.open_room(document) as room:
                    stories[document] = _describe_story(session, room)
        return list(stories.values())

    async def _wait_for_engine(self, room: Room) -> None:
        """Have Studio start a background engine for a story that no tab shows, and wait for it."""
        file = room.file_info.key
        if not is_story(file):
            raise AppError("bad_file", f"{file} is a sidecar. Pass a story as `document`.")
        self._background_documents = [
            *(other for other in self._background_documents if other != room.id),
            room.id,
        ][-_MAX_BACKGROUND_ENGINES:]
        deadline = time.monotonic() + _ENGINE_WAIT_SECONDS
        self._notify_tabs()
        while not room.engine.provider.is_available:
            if time.monotonic() > deadline:
                raise AppError(
                    "host_away", "The engine runs in Studio. Ask the user to open it in a browser."
                )
            await asyncio.sleep(0.02)


def _describe_story(session: LocalClientSession, room: Room) -> local.OpenStory:
    return local.OpenStory(
        document=room.id,
        file=room.file_info.key,
        live=room.rules.session_id is not None,
        focused_at=max(room.get_extension_state(FocusTracker).focused_at, session.opened.get(room.id, 0)),
    )
