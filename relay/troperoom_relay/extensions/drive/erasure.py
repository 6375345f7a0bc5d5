"""Checks the permission to erase a Drive story."""

from troperoom_protocol.errors import AppError
from troperoom_relay.extensions.drive.permissions import get_drive_store
from troperoom_relay.room.room import Room
from troperoom_relay.storage.files.drive.google import DriveUnavailableError


async def check_erasure(room: Room) -> None:
    """Raise if the host can no longer edit the file in Drive while another signed-in member can."""
    if await _can_edit(room, room.account):
        return
    for member in list(room.rules.members.values()):
        if member.kind == "person" and member.account and await _can_edit(room, member.account):
            raise AppError(
                "forbidden",
                f"You can no longer edit this file in Google Drive, but {member.name} can. "
                "They can take the story over and erase it.",
            )


async def _can_edit(room: Room, account: str) -> bool:
    try:
        file = await get_drive_store(room.services).get_metadata(account, room.file_sync.location)
    except DriveUnavailableError:
        raise
    except AppError:
        return False
    return file.capabilities.can_modify_content
