"""Requests about the text, its file and the engine."""

import asyncio
from pathlib import Path

from troperoom_protocol import requests
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed, Json, SaveStatus
from troperoom_relay.room import views
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room


@room_method(requests.Flush, "read")
async def flush_updates(room: Room, caller: Caller, _: requests.Flush) -> requests.Position:
    # Checked before the wait as well: a resync during it would hide that this request came after a drop.
    _raise_if_dropped(caller)
    await room.log.wait_until_stored()
    _raise_if_dropped(caller)
    return requests.Position(position=room.log.position)


def _raise_if_dropped(caller: Caller) -> None:
    if caller.connection and (dropped := caller.connection.dropped):
        raise AppError(dropped.code, dropped.message)


@room_method(requests.Read, "read")
async def read_text(room: Room, caller: Caller, _: requests.Read) -> requests.DocumentText:
    with room.engine.mark_active(caller.member):
        await room.log.wait_until_stored()
        return requests.DocumentText(text=room.log.text, position=room.log.position)


@room_method(requests.Info, "read")
async def get_info(room: Room, caller: Caller, _: requests.Info) -> requests.SessionInfo:
    return requests.SessionInfo(
        document=room.id,
        name=room.file_info.name,
        live=room.rules.session_id is not None,
        host_present=room.host_present,
        you=views.build_participant(room, caller.member),
        participants=views.list_participants(room),
        position=room.log.position,
        saved=room.file_sync.status,
    )


@room_method(requests.Engine, "read")
async def call_engine(room: Room, caller: Caller, params: requests.Engine) -> Json:
    return await room.engine.call_engine(caller.member, params)


@room_method(requests.Files, "read")
async def read_imports(room: Room, caller: Caller, params: requests.Files) -> requests.ImportedFiles:
    story, host = room.file_sync.location, room.rules.host_id
    if caller.member.id != host:
        return await room.imports.read_for_guest(room.account, story, params.paths)
    if params.encodings:
        await room.imports.set_encodings(room.account, story, params.encodings)
        room.broadcast_message(Changed(topic="files"))
        return requests.ImportedFiles(files={}, withheld=[])
    # Local agents are trusted because they can already read the whole directory.
    trusted = {host, *(member.id for member in room.rules.members.values() if member.kind == "local")}
    imported, changed = await room.imports.read_for_host(
        trusted, room.account, story, params.paths, params.approve
    )
    room.schedule_state_broadcast()
    for connection in room.connections if changed else ():
        if connection.admitted and (connection.member != host or params.approve):
            connection.send_message(Changed(topic="files"))
    return imported


@room_method(requests.Serve, "host")
async def serve_engine(room: Room, caller: Caller, _: requests.Serve) -> None:
    if caller.connection:
        room.engine_tabs.add_tab(caller.connection)
        room.schedule_state_broadcast()


@room_method(requests.Save, "host")
async def save_file(room: Room, _: Caller, params: requests.Save) -> SaveStatus:
    await room.log.wait_until_stored()
    if params.choice == "dismiss_warning":
        room.file_sync.dismiss_warning()
        return room.file_sync.status
    if params.choice == "allow_purge":
        room.file_sync.allow_purge()
        params = requests.Save()
    # A tab that closes now must not leave a save half recorded.
    await asyncio.shield(room.file_sync.sync_file(params))
    return room.file_sync.status


@room_method(requests.ShowConflict, "host")
async def show_conflict(room: Room, _caller: Caller, _: requests.ShowConflict) -> requests.Conflicts:
    await room.log.wait_until_stored()
    await asyncio.shield(room.file_sync.sync_file(write=False))
    room.file_sync.outside_changes.shown_conflicts = room.file_sync.conflicts
    return requests.Conflicts(conflicts=room.file_sync.conflicts)


@room_method(requests.Rename, "host")
async def rename_file(room: Room, _: Caller, params: requests.Rename) -> None:
    await asyncio.shield(_rename_file(room, params.name))


async def _rename_file(room: Room, name: str) -> None:
    await room.file_sync.sync_file(write=False)  # Another program may have just moved or replaced the file.
    async with room.file_sync.lock:
        await room.file_sync.binding.rename_file(room.account, name)
    await room.enforce_access()


@room_method(requests.PreviewCorpus, "host")
async def preview_corpus(room: Room, _: Caller, params: requests.PreviewCorpus) -> requests.SessionCorpus:
    workspace_key = room.services.store.get_workspace_key(room.account)
    return await room.services.corpora.preview_source(params.source, Path(workspace_key))


@room_method(requests.ChooseCorpus, "host")
async def choose_corpus(room: Room, _: Caller, params: requests.ChooseCorpus) -> None:
    workspace_key = room.services.store.get_workspace_key(room.account)
    await room.services.corpora.choose_source(workspace_key, params.source, Path(workspace_key))
