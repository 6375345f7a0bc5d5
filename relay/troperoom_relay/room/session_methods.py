"""The host's controls over a live session."""

import secrets

from troperoom_protocol import requests
from troperoom_protocol.errors import AppError
from troperoom_relay.clock import read_clock
from troperoom_relay.room import views
from troperoom_relay.room.methods import Caller, room_method
from troperoom_relay.room.room import Room


@room_method(requests.StartSession, "host")
async def start_session(room: Room, _caller: Caller, _: requests.StartSession) -> requests.SessionStarted:
    if not room.rules.session_id:
        room.engine.usage.clear()
    # The id begins with the document's, so that any relay can find the room from it.
    session = room.rules.start_session(f"{room.id}.{secrets.token_hex(6)}", read_clock())
    for visitor in room.rules.prune_past_guests(room.log.authorship.writers):
        room.log.records.put("member", visitor, None)
    await room.enforce_access()
    return requests.SessionStarted(id=session.id, invite=views.build_invite_link(room, "edit"))


@room_method(requests.EndSession, "host")
async def end_session(room: Room, _: Caller, params: requests.EndSession) -> None:
    if params.id and params.id != room.rules.session_id:
        raise AppError("not_found", "That session is not live.")
    room.rules.end_session()
    await room.enforce_access()


@room_method(requests.RequireApproval, "host")
async def require_approval(room: Room, _: Caller, params: requests.RequireApproval) -> None:
    room.rules.require_approval(params.on)
    await room.enforce_access()


@room_method(requests.ReplaceInvite, "host")
async def replace_invite(room: Room, _: Caller, params: requests.ReplaceInvite) -> None:
    room.rules.replace_link(params.access)
    await room.enforce_access()


@room_method(requests.Decide, "host")
async def decide_admission(room: Room, _: Caller, params: requests.Decide) -> None:
    room.rules.apply_decision(params.participant, params.decision, {c.member for c in room.connections})
    await room.enforce_access()


@room_method(requests.Mute, "host")
async def set_muted(room: Room, _: Caller, params: requests.Mute) -> None:
    room.rules.set_muted(params.participant, params.on, {c.member for c in room.connections})
    await room.enforce_access()
