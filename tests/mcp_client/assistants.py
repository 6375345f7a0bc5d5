"""Test assistants, which use the official Python MCP client."""

import json
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from tests.support.waiting import WAIT_TIMEOUT_SECONDS


class Assistant:
    def __init__(self, client):
        self.client = client

    async def call_text(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        [block] = result.content
        assert not result.is_error, block.text
        return block.text

    async def call_json(self, tool, /, **arguments):
        return json.loads(await self.call_text(tool, **arguments))

    async def call_error(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text

    async def call_error_code(self, tool, /, **arguments):
        return (await self.call_error(tool, **arguments)).partition(":")[0]


@asynccontextmanager
async def connect_assistant(server, mode="auto", **options):
    """Connect to `server`: a URL, the parameters of a process to start, or a Server in this process."""
    async with Client(server, mode=mode, read_timeout_seconds=WAIT_TIMEOUT_SECONDS, **options) as client:
        yield Assistant(client)


def build_mcp_command(invite, *extra_arguments):
    return [sys.executable, "-m", "troperoom", "mcp", "--join", invite, *extra_arguments]


def build_home_environment(directory):
    """Return the environment variables that make a process store its device secret under `directory`."""
    return {"HOME": str(directory), "XDG_CONFIG_HOME": str(directory / "config")}


def build_mcp_parameters(invite, home, *extra_arguments):
    command, *args = build_mcp_command(invite, *extra_arguments)
    return StdioServerParameters(command=command, args=args, env=build_home_environment(home))
