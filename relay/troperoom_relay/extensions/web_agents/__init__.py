"""Hosted assistants, which reach the stories that they were connected to by one stable URL."""

from collections.abc import Callable

from starlette.routing import BaseRoute

from troperoom_relay.extension import Extension
from troperoom_relay.extensions.web_agents import grants
from troperoom_relay.extensions.web_agents.api import AgentApi
from troperoom_relay.room.hub import Hub
from troperoom_relay.room.room import Room


class WebAgentsExtension(Extension):
    methods = (grants.connect_agent, grants.revoke_agent)
    commands = (grants.refresh_story,)

    def __init__(self, hub: Hub, on_agent_created: Callable[[], None]) -> None:
        super().__init__(hub)
        self._api = AgentApi(hub, on_agent_created)

    def create_routes(self) -> list[BaseRoute]:
        return self._api.create_routes()

    def on_room_opened(self, room: Room) -> None:
        grants.refresh_titles(room)
