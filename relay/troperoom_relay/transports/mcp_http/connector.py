"""Connects a web agent to rooms. It sends the same requests as any guest, without a socket."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from troperoom_mcp.connectors.base import Caller, RoomClient, RoomConnector
from troperoom_mcp.connectors.stories import choose_story
from troperoom_protocol.agents import ListStories, Stories, Story, SwitchStory
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json
from troperoom_protocol.requests import Request
from troperoom_relay.extensions.web_agents.grants import RefreshStory
from troperoom_relay.extensions.web_agents.registry import Agent, AgentRegistry
from troperoom_relay.room.commands import OnBehalf
from troperoom_relay.room.hub import Hub

EngineSlots = WeakValueDictionary[tuple[str, str], asyncio.Semaphore]
"""By agent and document, shared by all of that agent's calls."""


class HubRoomClient(RoomClient):
    def __init__(self, hub: Hub, document: str, member_id: str, engine_slots: asyncio.Semaphore) -> None:
        super().__init__(engine_slots)
        self._hub, self._document, self._member_id = hub, document, member_id

    async def send_request(self, request: Request[Any]) -> Json:
        return await self._hub.call_room(self._document, OnBehalf.wrap_request(self._member_id, request))


class WebAgentConnector(RoomConnector):
    """Created for each tool call."""

    def __init__(self, hub: Hub, agent: Agent, engine_slots: EngineSlots) -> None:
        self.agent, self.client_name = agent, agent.name
        self._hub, self._engine_slots = hub, engine_slots
        self._registry = AgentRegistry(hub.services.database)

    async def connect(self, caller: Caller, document: str | None) -> RoomClient:
        story = await self._find_story(document)
        if not story.live:
            raise AppError("no_session", f"{story.name}: {AppError('no_session').message}")
        slots = self._engine_slots.setdefault(
            (self.agent.id, story.document),
            asyncio.Semaphore(self._hub.services.settings.limits.calls_in_flight),
        )
        return HubRoomClient(self._hub, story.document, self.agent.id, slots)

    async def send_request(self, request: Request[Any]) -> Json:
        if isinstance(request, ListStories):
            stories = await self._refresh_stories(await self._registry.list_stories(self.agent))
            return Stories(stories=stories).model_dump()
        if isinstance(request, SwitchStory):
            story = await self._find_story(request.document)
            if not story.current:
                await self._registry.set_current_story(self.agent, story.document)
            return story.model_dump() | {"current": True}
        return await super().send_request(request)

    async def _find_story(self, name_or_id: str | None) -> Story:
        stories = await self._registry.list_stories(self.agent)
        by_name = name_or_id is not None and all(story.document != name_or_id for story in stories)
        return choose_story(await self._refresh_stories(stories) if by_name else stories, name_or_id)

    async def _refresh_stories(self, stories: list[Story]) -> list[Story]:
        """A live story may have been renamed, or left by its host, since it was stored."""
        for story in stories:
            if story.live:
                with suppress(AppError):
                    now = await self._hub.call_room(story.document, RefreshStory())
                    story.name, story.live = now["name"], now["live"]
        return stories
