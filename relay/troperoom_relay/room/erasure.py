"""Erases an open story: saves it, deletes what the relay stores, and closes its connections."""

import asyncio
from contextlib import suppress

from pydantic import BaseModel

from troperoom_protocol.errors import AppError
from troperoom_relay.room.methods import room_command
from troperoom_relay.room.room import Room
from troperoom_relay.storage.database.erasure import erase_document


class EraseStory(BaseModel):
    account: str
    discard_unsaved: bool


@room_command(EraseStory)
async def erase_story(room: Room, request: EraseStory) -> None:
    await asyncio.shield(_erase_story(room, request))


async def _erase_story(room: Room, request: EraseStory) -> None:
    _require_host(room, request.account)
    for extension in room.extensions:
        await extension.check_erasure(room)
    # A guest who keeps typing would otherwise always be ahead of the last save.
    for connection in room.connections:
        connection.write_error = AppError("unavailable", "The host is erasing this story.")
    try:
        await room.log.wait_until_stored()
        await room.file_sync.sync_file()
        async with room.file_sync.lock, room.log.lock_exclusively():
            _require_host(room, request.account)
            if not request.discard_unsaved:
                _require_saved(room)
            await room.services.database.run(erase_document, room.id)
            _close_room(room)
    except AppError:
        # Once the document is erased, the room's remaining commits are fenced, as they should be.
        if not room.file_sync.is_stopped:
            raise
    finally:
        with suppress(AppError):
            await room.enforce_access()
    room.interrupt()
    for extension in room.extensions:
        extension.on_story_erased(room)


def _require_host(room: Room, account: str) -> None:
    if account != room.rules.host_id:
        raise AppError("host_only", "Only the story's host can erase it.")


def _require_saved(room: Room) -> None:
    problem = room.file_sync.error
    if room.file_sync.has_unsaved_edits or (problem and problem.code == "file_missing"):
        cause = problem.message if problem else "It was edited during the last save."
        raise AppError("unsaved_edits", f"The relay holds text that no file has. {cause}", 409)


def _close_room(room: Room) -> None:
    """Close every socket as "erased", before a fenced commit can close it as "unavailable"."""
    error = AppError("erased")
    room.file_sync.stop_syncing()
    room.rules.set_access_limit(lambda _member: error)
    for connection in list(room.connections):
        room.close_connection(connection, error)
