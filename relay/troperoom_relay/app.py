"""The composition root: lists the extensions, and builds the ASGI app from them."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from troperoom_protocol.errors import AppError
from troperoom_protocol.extras import report_missing_extra
from troperoom_relay.extension import Extension
from troperoom_relay.extensions.agent_edits import AgentEditsExtension
from troperoom_relay.extensions.agent_tasks import AgentTasksExtension
from troperoom_relay.extensions.call_log import CallLogExtension
from troperoom_relay.extensions.client_wheel import ClientWheelExtension
from troperoom_relay.extensions.manual import ManualExtension
from troperoom_relay.extensions.playthroughs import PlaythroughsExtension
from troperoom_relay.extensions.project_files import ProjectFilesExtension
from troperoom_relay.extensions.review import ReviewExtension
from troperoom_relay.extensions.web_agents import WebAgentsExtension
from troperoom_relay.http_helpers import build_error_response
from troperoom_relay.room.hub import Hub
from troperoom_relay.transports.http import pages
from troperoom_relay.transports.http.api import HttpApi
from troperoom_relay.transports.http.guard import GuardMiddleware
from troperoom_relay.transports.http.trailing_slash import TrailingSlashMiddleware
from troperoom_relay.transports.local_socket.transport import LocalSocketTransport
from troperoom_relay.transports.mcp_http.endpoint import McpHttpTransport


def create_extensions(hub: Hub) -> list[Extension]:
    """Return every extension, in the order in which their hooks run."""
    extensions: list[Extension] = [HttpApi(hub)]
    if hub.services.store.mode == "drive":
        # Imported here, because it needs the libraries of the `drive` extra.
        from troperoom_relay.extensions.drive import DriveExtension

        extensions.append(DriveExtension(hub))
    mcp_http = McpHttpTransport(hub)
    return [
        *extensions,
        AgentEditsExtension(hub),
        AgentTasksExtension(hub),
        CallLogExtension(hub),
        ClientWheelExtension(hub),
        ManualExtension(hub),
        PlaythroughsExtension(hub),
        ProjectFilesExtension(hub),
        LocalSocketTransport(hub),
        ReviewExtension(hub),
        WebAgentsExtension(hub, on_agent_created=mcp_http.warm_up),
        mcp_http,
    ]


def create_app(hub: Hub) -> Starlette:
    if redis_url := hub.services.settings.redis_url:
        with report_missing_extra("cluster", "Redis"):
            from troperoom_relay.cluster.node import Node
        hub.node = Node(hub, redis_url.get_secret_value())
    extensions = create_extensions(hub)
    hub.install_extensions(extensions)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with hub.running(), AsyncExitStack() as stack:
            for extension in extensions:
                await stack.enter_async_context(extension.lifespan())
            yield

    async def handle_app_error(_: Request, error: Exception) -> Response:
        assert isinstance(error, AppError)
        return build_error_response(error)

    app = Starlette(
        routes=[
            *(route for extension in extensions for route in extension.create_routes()),
            *pages.create_routes(),
        ],
        middleware=[
            Middleware(TrailingSlashMiddleware),
            Middleware(GuardMiddleware, settings=hub.services.settings),
        ],
        exception_handlers={AppError: handle_app_error},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return app
