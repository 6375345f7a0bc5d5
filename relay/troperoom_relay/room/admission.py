"""The commands with which the HTTP API admits a member to a room."""

from typing import Literal

from pydantic import BaseModel

from troperoom_protocol.errors import AppError
from troperoom_relay.clock import read_clock
from troperoom_relay.room.methods import room_command
from troperoom_relay.room.room import Room


class TicketClaims(BaseModel):
    """The values from which the HTTP API builds a ticket and a socket URL."""

    document: str
    epoch: str
    member: str
    session: str | None


class EnterAsHost(BaseModel):
    account: str
    name: str


class EnterAsGuest(BaseModel):
    member: str
    name: str
    kind: Literal["person", "mcp"]
    secret: str | None
    """The invite link's secret. None if the file store has authorised `account`."""
    account: str | None


class FindCorpus(BaseModel):
    member: str
    session: str | None


class CorpusOwner(BaseModel):
    account: str
    location: str
    is_host: bool


@room_command(EnterAsHost)
async def enter_as_host(room: Room, command: EnterAsHost) -> TicketClaims:
    await room.refresh_access(command.account)
    if command.account != room.rules.host_id:
        raise AppError("host_only", f"{room.rules.host.name} hosts this story. Join it as a guest.")
    room.rules.require_access(command.account, "host").name = command.name
    room.rules.mark_host_seen(read_clock())
    return TicketClaims(document=room.id, epoch=room.epoch, member=command.account, session=None)


@room_command(EnterAsGuest)
async def enter_as_guest(room: Room, command: EnterAsGuest) -> TicketClaims:
    rules = room.rules
    if command.member == rules.host_id:
        return await enter_as_host.handler(room, EnterAsHost(account=command.member, name=command.name))
    link = "edit" if command.secret is None else rules.match_link(command.secret)
    session = rules.join_session(command.member, command.name, command.kind, link, command.account).session
    await room.refresh_access(command.member)
    await room.enforce_access()
    return TicketClaims(document=room.id, epoch=room.epoch, member=command.member, session=session)


@room_command(FindCorpus)
async def find_corpus(room: Room, command: FindCorpus) -> CorpusOwner:
    if not any(connection.member == command.member for connection in room.connections):
        await room.refresh_access(command.member)
    is_host = room.rules.require_access(command.member, "read", command.session) is room.rules.host
    return CorpusOwner(account=room.account, location=room.file_sync.location, is_host=is_host)
