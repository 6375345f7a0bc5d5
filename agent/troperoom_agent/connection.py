"""The agent's MCP client: to a web agent's URL, or to bare `troperoom mcp` for the local channel."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from tempfile import TemporaryFile
from urllib.parse import urlsplit

import httpx2
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError

from troperoom_mcp.connectors.websocket.invite import is_loopback
from troperoom_mcp.server.policy import APPLIED_BY_CLIENT
from troperoom_protocol.errors import AppError, WireCode
from troperoom_protocol.messages import Json

_CALL_TIMEOUT_SECONDS = 90
_RETRY_DELAYS = (0.5, 1, 2, 4)
_NO_SUCH_AGENT = (
    "No agent has this URL. It may have been deleted: make one in Studio, under Account menu → Web agents…"
)


class Connection:
    def __init__(self, client: Client, tools: list[types.Tool]) -> None:
        self._create_client, self.tools = client, tools
        self.instructions = client.instructions or ""

    async def call_tool(self, name: str, arguments: Json, is_idempotent: bool) -> str:
        """Return the tool's result, or raise AppError.

        Retry a rate-limited call. Retry after a connection failure only if `is_idempotent`.
        """
        for delay in _RETRY_DELAYS:
            try:
                return await self._call_once(name, arguments)
            except AppError as error:
                if error.code != "rate_limited" and not (
                    is_idempotent and error.code in ("lost", "unavailable")
                ):
                    raise
            await asyncio.sleep(delay)
        return await self._call_once(name, arguments)

    async def _call_once(self, name: str, arguments: Json) -> str:
        try:
            result = await self._create_client.call_tool(name, arguments)
        except MCPError as error:
            raise _convert_error(error) from None
        text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.is_error:
            code, _, message = text.partition(": ")
            raise AppError(WireCode(code), message or text or "The tool failed.")
        return text


@asynccontextmanager
async def connect(url: str | None) -> AsyncIterator[Connection]:
    """Connect to `url`, or to the local channel if None. Errors omit `url`: it contains the agent's
    secret."""
    if url and not (url.startswith(("http://", "https://")) and "/mcp/" in urlsplit(url).path):
        raise AppError("bad_request", "That is not a web agent's URL. Studio shows one under Web agents…")
    try:
        async with AsyncExitStack() as stack:
            client = await stack.enter_async_context(await _create_client(url, stack))
            yield Connection(client, (await client.list_tools()).tools)
    except BaseException as error:
        # The SDK's task groups wrap every exception in an exception group.
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError):
            unreachable = AppError("unavailable", "Troperoom does not answer. Is `troperoom serve` running?")
            raise (unreachable if _convert_error(error).code == "lost" else _convert_error(error)) from None
        raise error from None


async def _create_client(url: str | None, stack: AsyncExitStack) -> Client:
    identity = types.Implementation(
        name="troperoom-agent", title="Built-in agent", version=version("troperoom")
    )
    options: Json = {"client_info": identity, "read_timeout_seconds": _CALL_TIMEOUT_SECONDS}
    if not url:
        # -P: the working directory is the project's, and must not supply Python modules.
        command, environment = ["-P", "-m", "troperoom", "mcp"], os.environ | {APPLIED_BY_CLIENT: "1"}
        server = StdioServerParameters(command=sys.executable, args=command, env=environment)
        # The server logs each call, which the terminal shows already.
        return Client(stdio_client(server, errlog=stack.enter_context(TemporaryFile("w"))), **options)
    http = await stack.enter_async_context(
        httpx2.AsyncClient(timeout=_CALL_TIMEOUT_SECONDS, trust_env=not is_loopback(url))
    )
    return Client(streamable_http_client(url, http_client=http, keep_open_on_network_error=True), **options)


def _convert_error(error: MCPError) -> AppError:
    if isinstance(error, ConnectionClosedError | RequestTimeoutError):
        return AppError("lost", "The connection to Troperoom was lost, so the call's outcome is not known.")
    # This is how the SDK reports the relay's 404.
    if error.code == types.METHOD_NOT_FOUND:
        return AppError("unauthorized", _NO_SUCH_AGENT)
    return AppError("unavailable", f"Troperoom failed: {error}.")
