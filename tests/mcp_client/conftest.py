from contextlib import asynccontextmanager

import pytest
from mcp_types import Implementation

from tests.mcp_client.assistants import build_home_environment, connect_assistant
from troperoom_mcp.connectors.websocket.connector import WebSocketConnector
from troperoom_mcp.connectors.websocket.invite import InviteSocketFactory
from troperoom_mcp.server.core import build_server


@pytest.fixture
def join(tmp_path, monkeypatch):
    """Run the server of `troperoom mcp --join` in this process, which saves a second. Each use creates a new
    connector, as a restart does."""
    for name, value in build_home_environment(tmp_path).items():
        monkeypatch.setenv(name, value)

    @asynccontextmanager
    async def join(invite, **options):
        connector = WebSocketConnector(InviteSocketFactory(invite), **options)
        server = build_server("stdio", lambda context: connector)
        try:
            async with connect_assistant(
                server, client_info=Implementation(name="Quill", version="1")
            ) as quill:
                yield quill
        finally:
            await connector.close()

    return join
