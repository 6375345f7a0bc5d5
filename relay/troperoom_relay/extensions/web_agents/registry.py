"""Stores the web agents and lists the stories that each may access. Only a secret's hash is stored."""

import secrets
import time

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, select

from troperoom_protocol.agents import Story
from troperoom_protocol.errors import AppError
from troperoom_relay.keys import hash_secret, is_same_secret
from troperoom_relay.room.room import Room
from troperoom_relay.session.access_control import AccessSettings, Member
from troperoom_relay.storage.database.database import Database
from troperoom_relay.storage.database.entries import EntryStore
from troperoom_relay.storage.database.schema import entries, records

_ID_LENGTH = 20
_MAX_AGENTS = 100
_TITLE_KIND = "agent_story"
_TARGET_KIND = "agent_target"
# Built once: every tool call runs these statements, and building one takes longer than running it.
_SELECT_TARGET = select(entries.c.value).where(
    entries.c.kind == _TARGET_KIND, entries.c.key == bindparam("agent")
)
_member = records.alias()
_SELECT_STORY_RECORDS = (
    select(records.c.document, _member.c.value, records.c.kind, records.c.value)
    .join(_member, _member.c.document == records.c.document)
    .where(
        (_member.c.kind == "member") & (_member.c.key == bindparam("agent")),
        ((records.c.kind == "rules") & (records.c.key == ""))
        | ((records.c.kind == _TITLE_KIND) & (records.c.key == _member.c.key)),
    )
)


class Agent(BaseModel):
    id: str
    name: str
    owner: str
    digest: str
    created_at: float


class _Title(BaseModel):
    """A story's name, stored so that listing an agent's stories need not open their rooms."""

    name: str


class _Target(BaseModel):
    document: str


class AgentRegistry:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._agents = EntryStore(database, "agent", Agent)
        # Stored separately from the agent, so that switching stories cannot recreate a deleted agent.
        self._targets = EntryStore(database, _TARGET_KIND, _Target)

    async def create_agent(self, owner: str, name: str) -> tuple[Agent, str]:
        """Return the new agent and its secret."""
        if len(await self.list_agents(owner)) >= _MAX_AGENTS:
            raise AppError("too_many_agents", f"You have {_MAX_AGENTS} agents. Delete one first.", 409)
        secret = secrets.token_urlsafe(32)
        digest = hash_secret(secret)
        agent = Agent(id=digest[:_ID_LENGTH], name=name, owner=owner, digest=digest, created_at=time.time())
        await self._agents.put(agent.id, agent, owner)
        return agent, secret

    async def find_by_secret(self, secret: str) -> Agent | None:
        digest = hash_secret(secret)
        agent = await self._agents.get(digest[:_ID_LENGTH])
        return agent if agent and is_same_secret(digest, agent.digest) else None

    async def list_agents(self, owner: str) -> list[Agent]:
        return sorted((await self._agents.get_by_owner(owner)).values(), key=lambda agent: agent.created_at)

    async def get_owned_agent(self, owner: str, agent_id: str) -> Agent:
        agent = await self._agents.get(agent_id)
        if not agent or agent.owner != owner:
            raise AppError("not_found", "You have no such agent.")
        return agent

    async def delete_agent(self, agent: Agent) -> None:
        await self._agents.delete(agent.id)
        await self._targets.delete(agent.id)

    async def set_current_story(self, agent: Agent, document: str) -> None:
        await self._targets.put(agent.id, _Target(document=document))

    async def list_stories(self, agent: Agent) -> list[Story]:
        """Return the stories as last stored. An open room may have a newer name."""
        return await self._database.run(_select_stories, agent)


def save_title(room: Room, agent_id: str) -> None:
    title = _Title(name=room.file_info.name)
    if room.log.records.get(_TITLE_KIND, agent_id, _Title) != title:
        room.log.records.put(_TITLE_KIND, agent_id, title)


def _select_stories(connection: Connection, agent: Agent) -> list[Story]:
    target = connection.scalar(_SELECT_TARGET, {"agent": agent.id})
    current = _Target.model_validate_json(target).document if target else None
    members, values = {}, {}
    for document, member, kind, value in connection.execute(_SELECT_STORY_RECORDS, {"agent": agent.id}):
        members[document], values[document, kind] = member, value
    stories = []
    for document, member in members.items():
        access = Member.model_validate_json(member).access
        settings = AccessSettings.model_validate_json(values[document, "rules"])
        # A new host does not inherit the previous host's agents.
        if access and settings.host == agent.owner:
            name = _Title.model_validate_json(values[document, _TITLE_KIND]).name
            live = settings.session is not None
            stories.append(
                Story(document=document, name=name, access=access, live=live, current=document == current)
            )
    return sorted(stories, key=lambda story: story.name)
