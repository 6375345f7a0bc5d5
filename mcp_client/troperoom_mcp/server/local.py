"""The MCP server of the local channel. It lists every tool, and each description states any restriction."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import NotificationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from troperoom_mcp.connectors.base import Caller
from troperoom_mcp.connectors.local.channel import LocalChannel
from troperoom_mcp.connectors.local.connector import LocalConnector
from troperoom_mcp.connectors.websocket.invite import choose_assistant_name
from troperoom_mcp.server.core import INSTRUCTIONS, CallHandler, CallResult, Context, build_server, get_caller
from troperoom_mcp.server.stdio import run_stdio
from troperoom_mcp.tools.catalogue import get_transport_tools
from troperoom_mcp.tools.common.definition import Tool, ToolCall
from troperoom_mcp.tools.common.listing import describe_tool
from troperoom_protocol.errors import AppError
from troperoom_protocol.local import PROPOSALS_LABEL, WRITE_LABEL, LocalClient
from troperoom_protocol.messages import Access, Json

_DEFAULT_MANUAL_URL = "http://127.0.0.1:8737/manual"
_INSTRUCTIONS = (
    f"{INSTRUCTIONS} You are on the user's own computer, so no live session is needed. A call is about the "
    "story that the user last turned to, unless you pass `document`; each answer names its file."
)
_DESCRIPTION_PREFIXES: dict[tuple[Access, Access], str] = {
    ("read", "suggest"): f"Editing is off: the user must turn on {WRITE_LABEL} first. ",
    ("read", "edit"): f"Editing is off: the user must turn on {WRITE_LABEL} first. ",
    ("suggest", "suggest"): "For now this makes a proposal. ",
    ("suggest", "edit"): f"This is off while {PROPOSALS_LABEL} is on. ",
}
"""Keyed by the granted access and the access that the tool requires."""


class LocalServer:
    def __init__(self, name: str | None = None) -> None:
        self._name = name
        self.channel = LocalChannel(self._notify_tools_changed)
        self._tools = [_add_file_to_results(tool) for tool in get_transport_tools("local").values()]
        self._last_listed_state: tuple[Access, str] | None = None
        self._bus = InMemorySubscriptionBus()
        self._legacy_session: ServerSession | None = None
        self.server = build_server(
            "local",
            lambda context: LocalConnector(self.channel),
            [_check_access],
            self._tools,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.server.middleware.append(self._open_channel_on_first_message)

    async def serve_stdio(self) -> None:
        try:
            await run_stdio(self.server, NotificationOptions(tools_changed=True))
        finally:
            await self.channel.close()

    async def _open_channel_on_first_message(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Connect to the apps on the client's first message, so that they list it before its first tool
        call."""
        if ctx.method != "initialize" and not self.channel.client:
            self._open_channel(get_caller(ctx), ctx.session.client_params)
        result = await call_next(ctx)
        if ctx.method == "initialize" and not self.channel.client:
            initialize_params = types.InitializeRequestParams.model_validate(ctx.params)
            self._open_channel(
                replace(
                    get_caller(ctx),
                    name=initialize_params.client_info.title or initialize_params.client_info.name,
                ),
                initialize_params,
            )
        return result

    def _open_channel(self, caller: Caller, initialize_params: types.InitializeRequestParams | None) -> None:
        version = initialize_params.client_info.version[:40] if initialize_params else ""
        name = choose_assistant_name(None, replace(caller, name=self._name or caller.name))
        self.channel.open(LocalClient(name=name, version=version))

    def _get_access_and_manual(self) -> tuple[Access, str]:
        """Return the highest access that any app grants, and the URL of that app's manual."""
        offers = [app.offer for app in self.channel.apps]
        best = max(offers, key=lambda o: ("read", "suggest", "edit").index(o.switches.access), default=None)
        return (best.switches.access, best.manual) if best else ("read", _DEFAULT_MANUAL_URL)

    async def _list_tools(self, context: Context, _params: object) -> types.ListToolsResult:
        with suppress(AppError):
            await self.channel.discover_apps()
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            self._legacy_session = context.session
        access, manual_url = self._last_listed_state = self._get_access_and_manual()
        tools = [describe_tool(tool, "local") for tool in self._tools]
        for entry, tool in zip(tools, self._tools, strict=True):
            prefix = _DESCRIPTION_PREFIXES.get((access, tool.permission), "")
            entry.description = f"{prefix}{tool.description} {manual_url}/tools#{tool.name}"
        return types.ListToolsResult(tools=tools)

    async def _notify_tools_changed(self) -> None:
        if self._last_listed_state in (None, self._get_access_and_manual()):
            return
        self._last_listed_state = self._get_access_and_manual()
        await self._bus.publish(ToolsListChanged())
        if self._legacy_session:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await self._legacy_session.send_tool_list_changed()


async def _check_access(call: ToolCall, call_next: CallHandler) -> CallResult:
    assert isinstance(call.connector, LocalConnector)
    await call.connector.check_access(call.tool.permission)
    return await call_next(call)


def _add_file_to_results(tool: Tool) -> Tool:
    """Name the file in each result and error of `tool`: the current story changes with the focused tab."""

    async def handle_call(call: ToolCall, args: Any) -> str | Json:
        connector = call.connector
        try:
            result = await tool.handler(call, args)
        except AppError as error:
            raise AppError(
                error.code, error.message + f" [File: {connector.file}]" * bool(connector.file)
            ) from None
        if not connector.file:
            return result
        return (
            f"{result}\n[File: {connector.file}]"
            if isinstance(result, str)
            else {"file": connector.file} | result
        )

    return replace(tool, handler=handle_call) if tool.is_story_scoped else tool
