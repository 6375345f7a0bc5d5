"""Grants and revokes a web agent's access to a story."""

from pydantic import BaseModel

from troperoom_protocol.agents import ConnectAgent, RevokeAgent
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_relay.extensions.agent_tasks import AgentTaskQueue
from troperoom_relay.extensions.web_agents.registry import AgentRegistry, save_title
from troperoom_relay.room.methods import Caller, room_command, room_method
from troperoom_relay.room.room import Room


@room_method(ConnectAgent, "host")
async def connect_agent(room: Room, caller: Caller, params: ConnectAgent) -> None:
    registry = AgentRegistry(room.services.database)
    agent = await registry.get_owned_agent(caller.member.id, params.agent)
    member = room.rules.members.get(agent.id)
    previous_access = member.access if member else None
    if params.access_only and not previous_access:
        raise AppError("not_found", "That agent is not connected to this story.")
    room.rules.grant_access(agent.id, agent.name, "agent", params.access)
    save_title(room, agent.id)
    await room.enforce_access()
    if not params.access_only and previous_access in (None, params.access):
        await registry.set_current_story(agent, room.id)


@room_method(RevokeAgent, "host")
async def revoke_agent(room: Room, _: Caller, params: RevokeAgent) -> None:
    member = room.rules.members.get(params.agent)
    if not member or member.kind != "agent":
        raise AppError("not_found", "That agent is not connected to this story.")
    room.rules.revoke_access(member.id)
    await room.enforce_access()
    await room.get_extension_state(AgentTaskQueue).cancel_agent_tasks(member.id)


class RefreshStory(BaseModel):
    """Returns the story's current name, and whether it is live."""


@room_command(RefreshStory)
async def refresh_story(room: Room, _: RefreshStory) -> Json:
    refresh_titles(room)
    return {"name": room.file_info.name, "live": room.rules.session_id is not None}


def refresh_titles(room: Room) -> None:
    for member in room.rules.members.values():
        if member.kind == "agent" and member.access:
            save_title(room, member.id)
