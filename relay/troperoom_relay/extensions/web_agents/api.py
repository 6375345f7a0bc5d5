"""The HTTP API for creating, connecting and deleting web agents."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from troperoom_protocol import agents, requests
from troperoom_protocol.errors import AppError
from troperoom_relay.extensions.web_agents.registry import AgentRegistry
from troperoom_relay.http_helpers import build_response, read_body, require_account
from troperoom_relay.room.commands import OnBehalf
from troperoom_relay.room.hub import Hub

MCP_PATH = "/mcp"


class AgentApi:
    def __init__(self, hub: Hub, on_agent_created: Callable[[], None]) -> None:
        self._hub, self._on_agent_created = hub, on_agent_created
        self._registry = AgentRegistry(hub.services.database)

    def create_routes(self) -> list[BaseRoute]:
        return [
            Route("/api/agents", self.list_agents),
            Route("/api/agents", self.create_agent, methods=["POST"]),
            Route("/api/agents/{agent}", self.delete_agent, methods=["DELETE"]),
            Route("/api/sessions/{id}/agents/{agent}", self.connect_agent, methods=["PUT"]),
            Route("/api/sessions/{id}/agents/{agent}", self.revoke_agent, methods=["DELETE"]),
        ]

    async def list_agents(self, request: Request) -> Response:
        account = await require_account(self._hub, request)
        entries = [
            agents.AgentEntry(
                id=agent.id,
                name=agent.name,
                created_at=agent.created_at,
                stories=[story.name for story in await self._registry.list_stories(agent)],
            )
            for agent in await self._registry.list_agents(account.id)
        ]
        return build_response(agents.AgentList(agents=entries))

    async def create_agent(self, request: Request) -> Response:
        account, settings = await require_account(self._hub, request), self._hub.services.settings
        agent, secret = await self._registry.create_agent(
            account.id, (await read_body(request, agents.NewAgent)).name
        )
        self._on_agent_created()
        url = f"{settings.base_url}{MCP_PATH}/{secret}"
        return build_response(
            agents.AgentCreated(id=agent.id, name=agent.name, url=url, local_only=settings.local_only)
        )

    async def delete_agent(self, request: Request) -> Response:
        account = await require_account(self._hub, request)
        agent = await self._registry.get_owned_agent(account.id, request.path_params["agent"])
        await self._registry.delete_agent(agent)
        for story in await self._registry.list_stories(agent):
            # The secret is already invalid, and a room that cannot be opened has no calls to cancel.
            with suppress(AppError):
                await self._hub.call_room(
                    story.document, OnBehalf.wrap_request(account.id, agents.RevokeAgent(agent=agent.id))
                )
        return JSONResponse({})

    async def connect_agent(self, request: Request) -> Response:
        account, grant = await require_account(self._hub, request), await read_body(request, agents.Grant)
        connect = agents.ConnectAgent(agent=request.path_params["agent"], access=grant.access)
        return await self._forward_to_room(request, account.id, connect)

    async def revoke_agent(self, request: Request) -> Response:
        account = await require_account(self._hub, request)
        return await self._forward_to_room(
            request, account.id, agents.RevokeAgent(agent=request.path_params["agent"])
        )

    async def _forward_to_room(
        self, request: Request, account: str, params: requests.Request[Any]
    ) -> Response:
        document = request.path_params["id"].partition(".")[0]
        return JSONResponse(await self._hub.call_room(document, OnBehalf.wrap_request(account, params)))
