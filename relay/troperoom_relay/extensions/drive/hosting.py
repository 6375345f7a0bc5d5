"""Commands about a Drive file's host: get their status, request a live session, and take over."""

import math

from pydantic import BaseModel

from troperoom_protocol.drive import GO_LIVE_TOPIC, GoLiveRequests, TakeGoLiveRequests
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Changed
from troperoom_relay.clock import read_clock
from troperoom_relay.extensions.agent_tasks import AgentTaskQueue
from troperoom_relay.extensions.drive.permissions import DrivePermissionChecker
from troperoom_relay.room.methods import Caller, room_command, room_method
from troperoom_relay.room.room import Room


class HostingStatus(BaseModel):
    hosting: bool = False
    host: str | None = None
    host_present: bool = False
    live: bool = False


class LookIn(BaseModel):
    """Get the `HostingStatus` for `account`. A command's class name is its name between nodes."""

    account: str
    name: str


class AskToGoLive(LookIn):
    """Notify the host that `account` requests a live session."""


class TakeOver(LookIn):
    """Make `account` the host. The sender has checked that Drive lets it edit the file."""


class _GoLiveRequesters(dict[str, str]):
    def __init__(self, _: Room) -> None:
        super().__init__()


@room_command(LookIn)
async def get_hosting_status(room: Room, command: LookIn) -> HostingStatus:
    return HostingStatus(
        hosting=command.account == room.rules.host_id,
        host=room.rules.host.name,
        host_present=room.host_present,
        live=room.rules.session_id is not None,
    )


@room_command(AskToGoLive)
async def request_go_live(room: Room, command: AskToGoLive) -> HostingStatus:
    if not room.host_present:
        raise AppError("host_away", f"{room.rules.host.name} does not have the story open.")
    room.get_extension_state(_GoLiveRequesters)[command.account] = command.name
    room.send_to_host(Changed(topic=GO_LIVE_TOPIC))
    return await get_hosting_status.handler(room, command)


@room_method(TakeGoLiveRequests, "host")
async def take_go_live_requests(room: Room, _caller: Caller, _: TakeGoLiveRequests) -> GoLiveRequests:
    requesters = room.get_extension_state(_GoLiveRequesters)
    requests = GoLiveRequests(names=list(requesters.values()))
    requesters.clear()
    return requests


@room_command(TakeOver)
async def take_over(room: Room, command: TakeOver) -> HostingStatus:
    # The lock lets a running save finish under the account that started it.
    async with room.file_sync.lock:
        if command.account != room.rules.host_id:
            _require_absent_host(room)
            room.rules.transfer_host(command.account, command.name, read_clock())
            room.imports.reset_approvals()
            for agent in [member.id for member in room.rules.members.values() if member.kind == "agent"]:
                await room.get_extension_state(AgentTaskQueue).cancel_agent_tasks(agent)
    await room.get_extension_state(DrivePermissionChecker).check_member(command.account)
    await room.file_sync.sync_file()
    return await get_hosting_status.handler(room, command)


def _require_absent_host(room: Room) -> None:
    host = room.rules.host.name
    if room.host_present:
        raise AppError("host_present", f"{host} has the story open. Ask them to go live.", 409)
    remaining_seconds = room.services.settings.google.absence_seconds - read_clock().get_seconds_since(
        room.rules.host_seen
    )
    if remaining_seconds > 0:
        raise AppError(
            "host_present", f"{host} has only just left. Try again in {math.ceil(remaining_seconds)} s.", 409
        )
