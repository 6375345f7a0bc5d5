"""The MCP server as a process that an assistant starts."""

from typing import Any

from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server

from troperoom_mcp.connectors.websocket.connector import SocketFactory, WebSocketConnector
from troperoom_mcp.server.call_log import log_to_stderr
from troperoom_mcp.server.core import build_server
from troperoom_mcp.server.policy import apply_policy


async def serve_stdio(socket_factory: SocketFactory) -> None:
    """Serve until stdin closes. The relay is not contacted before the first tool call."""
    connector = WebSocketConnector(socket_factory)
    try:
        await run_stdio(build_server("stdio", lambda context: connector))
    finally:
        await connector.close()


async def run_stdio(server: Server[Any], notifications: NotificationOptions | None = None) -> None:
    apply_policy(server)
    log_to_stderr()
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options(notifications))
