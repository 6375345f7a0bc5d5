"""Limits each member's access to their permission on the Drive file, which is rechecked periodically."""

import asyncio
import logging
import time
from typing import cast

from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Access
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.room import Room
from troperoom_relay.services import Services
from troperoom_relay.session.access_control import Member
from troperoom_relay.storage.files.drive.accounts import get_assistant_holder
from troperoom_relay.storage.files.drive.files import Metadata
from troperoom_relay.storage.files.drive.google import DriveUnavailableError, SignedOutError
from troperoom_relay.storage.files.drive.store import DriveStore

logger = logging.getLogger(__name__)
_POLLS_PER_CHECK_INTERVAL = 10


def get_drive_store(services: Services) -> DriveStore:
    return cast(DriveStore, services.store)


class DrivePermissionChecker:
    def __init__(self, room: Room) -> None:
        self._room, self._store = room, get_drive_store(room.services)
        self._google = room.services.settings.google
        self._results: dict[str, tuple[float, Metadata | AppError]] = {}
        """By token owner: the time of the last request to Drive, and its result. Outages are not stored."""
        self._requested_at: dict[str, float] = {}
        self._check_task: asyncio.Task[None] | None = None
        if cached := self._store.get_cached_metadata(room.account, room.file_sync.location):
            self._results[room.account], self._requested_at[room.account] = cached, cached[0]

    def get_max_access(self, member: Member) -> Access | AppError:
        """Return the access that Drive allows `member`, or the error that denies it. An agent has no Google
        account, and gets the access of its host's assistants."""
        requested_at, result = self._results.get(self._get_token_owner(member), (0, None))
        if isinstance(result, AppError):
            return _build_access_error(member, result)
        if result is None or time.monotonic() - requested_at > self._google.outage_seconds:
            return AppError("unavailable", "Google Drive has not confirmed your access. Try again shortly.")
        try:
            access = result.get_access(for_assistant=member.kind not in ("host", "person"))
        except AppError as error:
            return error if error.code == "ai_forbidden" else _build_access_error(member, error)
        if access != "edit" and member.kind not in ("person", "mcp"):
            return AppError(
                "revoked", "The host may no longer edit this file in Drive, and so cannot host it."
            )
        return access

    async def check_member(self, member_id: str) -> None:
        if member := self._room.rules.members.get(member_id):
            await self._refresh_permission(self._get_token_owner(member))
            await self._room.enforce_access()

    def start_due_checks(self) -> None:
        now = time.monotonic()
        members = [self._room.rules.members[connection.member] for connection in self._room.connections]
        token_owners = {self._room.account, *map(self._get_token_owner, members)}
        due = [
            owner
            for owner in token_owners
            if now - self._requested_at.get(owner, float("-inf")) >= self._google.check_seconds
        ]
        if due and (not self._check_task or self._check_task.done()):
            self._check_task = asyncio.create_task(self._check_permissions(due))

    async def _check_permissions(self, token_owners: list[str]) -> None:
        room = self._room
        try:
            for refresh in asyncio.as_completed(map(self._refresh_permission, token_owners)):
                if await refresh and not room.closed:
                    await room.enforce_access()
            if room.account in token_owners and self._store.get_cached_metadata(
                room.account, room.file_sync.location
            ):
                room.set_file_info(await self._store.get_file_info(room.account, room.file_sync.location))
        except AppError:
            pass  # The room has already reported the error to its participants.
        except Exception:
            logger.exception("Checking access with Drive failed")

    async def _refresh_permission(self, token_owner: str) -> bool:
        """Fetch the file's metadata as `token_owner`. Return whether any member's access may have changed."""
        self._requested_at[token_owner] = now = time.monotonic()
        result: Metadata | AppError
        try:
            result = await self._store.get_metadata(token_owner, self._room.file_sync.location)
        except DriveUnavailableError:
            return True  # The previous result may have expired.
        except AppError as error:
            result = error
        requested_at, previous = self._results.get(token_owner, (0, None))
        if now >= requested_at:
            self._results[token_owner] = (now, result)
        if isinstance(previous, Metadata) and isinstance(result, Metadata):
            return previous.capabilities != result.capabilities
        return True

    def _get_token_owner(self, member: Member) -> str:
        account = member.account or self._room.account
        return get_assistant_holder(account) if member.kind == "mcp" else account


def _build_access_error(member: Member, cause: AppError) -> AppError:
    if not isinstance(cause, SignedOutError):
        whose = "your" if member.account else "the host's"
        return AppError("revoked", f"Google Drive no longer gives {whose} account access to this file.")
    if member.kind == "mcp":
        # The MCP process renews the token and reconnects automatically.
        return AppError("unavailable", "The assistant's Google token has run out.")
    if not member.account:
        return AppError("host_away", "The host's Google sign-in has expired. Ask them to sign in again.")
    return AppError(cause.code, cause.message)


async def run_permission_checks(hub: Hub) -> None:
    """Recheck the permissions in this node's rooms until cancelled."""
    while True:
        await asyncio.sleep(hub.services.settings.google.check_seconds / _POLLS_PER_CHECK_INTERVAL)
        for room in hub.rooms:
            room.get_extension_state(DrivePermissionChecker).start_due_checks()
