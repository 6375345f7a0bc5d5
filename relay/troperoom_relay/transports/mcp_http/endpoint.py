"""The URL that a hosted assistant is given. Its secret is the last path segment, or a bearer header."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from troperoom_protocol.errors import AppError
from troperoom_relay.extension import Extension
from troperoom_relay.extensions.web_agents.api import MCP_PATH
from troperoom_relay.extensions.web_agents.registry import AgentRegistry
from troperoom_relay.http_helpers import build_error_response
from troperoom_relay.keys import get_bearer_token
from troperoom_relay.rates import KeyedRateLimiter
from troperoom_relay.room.hub import Hub

# A tool call over the limit gets an answer that a model can read. Past this, a request is not even parsed.
_REQUESTS_PER_CALL = 2
_EXTRA_REQUESTS = 30


class McpHttpTransport(Extension):
    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._registry = AgentRegistry(hub.services.database)
        calls = hub.services.settings.limits.agent_calls_per_minute
        self._rates = KeyedRateLimiter(calls * _REQUESTS_PER_CALL + _EXTRA_REQUESTS)
        self._server: asyncio.Task[None] | None = None
        self._startup_finished = asyncio.Event()
        self._handle: ASGIApp | None = None

    def create_routes(self) -> list[BaseRoute]:
        return [Route(MCP_PATH, self), Route(MCP_PATH + "/{secret}", self)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        in_url = request.path_params.get("secret")
        agent = await self._registry.find_by_secret(in_url or get_bearer_token(request))
        if not agent:
            # A 401 would send a client that has only a URL looking for an OAuth sign-in.
            message = "No agent has this key. It may have been deleted: ask the host for a new agent's URL."
            response = build_error_response(AppError("unauthorized", message, 404 if in_url else 401))
            response.headers.update({} if in_url else {"www-authenticate": "Bearer"})
        elif not self._rates[agent.id].try_take(time.monotonic()):
            response = build_error_response(AppError("rate_limited"))
            response.headers["retry-after"] = "5"
        else:
            request.state.agent = agent
            return await (await self._wait_for_handler())(scope, receive, send)
        return await response(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if self._server:
                self._server.cancel()
                await asyncio.wait([self._server])

    def warm_up(self) -> None:
        """The SDK takes longer to import than the rest of the relay, so it waits until an agent exists."""
        self._server = self._server or asyncio.create_task(self._run_server())

    async def _wait_for_handler(self) -> ASGIApp:
        self.warm_up()
        await self._startup_finished.wait()
        if not self._handle:
            raise AppError("unavailable")
        return self._handle

    async def _run_server(self) -> None:
        try:
            module = await asyncio.to_thread(import_module, f"{__package__}.server")
            manager = module.create_session_manager(self.hub)
            async with manager.run():
                self._handle = manager.handle_request
                self._startup_finished.set()
                await asyncio.Future()
        except Exception:
            logging.getLogger(__name__).exception("The web-agent endpoint failed")
        finally:
            self._handle = None
            self._startup_finished.set()
