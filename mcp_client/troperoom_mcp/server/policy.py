"""Applies the user's tool policy to an MCP server that runs on their computer."""

import json
import os
import sys
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from troperoom_mcp.policy.toolbox import Toolbox
from troperoom_mcp.server.core import CallResult, Context, build_error_result
from troperoom_mcp.server.prompts import as_protocol_error
from troperoom_mcp.settings.merged import MergedSettings
from troperoom_mcp.settings.schema import SEARCH_TOOLS, ToolPolicy
from troperoom_protocol.errors import AppError
from troperoom_protocol.messages import Json

APPLIED_BY_CLIENT = "TROPEROOM_CLIENT_APPLIES_POLICY"
"""The built-in agent sets this for the server that it starts, so that no approval is requested twice."""

_APPROVAL_REQUEST_KEY = "approval"
_READ_TOOL = "trl_read_document"
_EMPTY_SCHEMA: Json = {"type": "object", "properties": {}}


def apply_policy(server: Server[Any]) -> None:
    """Wrap the tool handlers of `server`. Unreadable settings raise AppError, since they may deny a tool."""
    if os.environ.get(APPLIED_BY_CLIENT):
        return
    merged = MergedSettings()
    if notice := merged.describe_untrusted_keys():
        print(f"troperoom: {notice}", file=sys.stderr)
    if not any(key[0] == "toolPolicy" for key in merged.values):
        return
    policy = merged.resolve_policy()
    list_entry, call_entry = (
        server.get_request_handler("tools/list"),
        server.get_request_handler("tools/call"),
    )
    assert list_entry and call_entry

    async def list_all_tools(context: Context) -> types.ListToolsResult:
        result = await list_entry.handler(context, list_entry.params_type())
        assert isinstance(result, types.ListToolsResult)
        return result

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        result = await list_all_tools(context)
        return result.model_copy(update={"tools": Toolbox(policy, result.tools).list_visible_tools()})

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Any:
        toolbox = Toolbox(policy, (await list_all_tools(context)).tools if policy.tool_search else ())
        try:
            name, arguments, approval = toolbox.resolve_call(params.name, params.arguments or {})
            if approval == "ask" and (
                input_request := await _request_approval(context, params, name, arguments)
            ):
                return input_request
            if name == SEARCH_TOOLS and policy.tool_search:
                return types.CallToolResult(
                    content=[types.TextContent(text=await toolbox.search_tools(arguments))]
                )
        except AppError as error:
            return build_error_result(error)
        return await call_entry.handler(
            context, params.model_copy(update={"name": name, "arguments": arguments})
        )

    server.add_request_handler("tools/list", list_entry.params_type, list_tools)
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    for method in ("resources/read", "prompts/get"):
        _guard_story_text(server, method, policy)


def _guard_story_text(server: Server[Any], method: str, policy: ToolPolicy) -> None:
    """Apply the policy of `_READ_TOOL` to `method`, since prompts and resources also return story text."""
    if not (entry := server.get_request_handler(method)):
        return

    async def check_policy(context: Context, params: Any) -> Any:
        if method == "prompts/get" or str(params.uri).startswith("troperoom://story"):
            with as_protocol_error():
                if Toolbox(policy, ()).resolve_call(_READ_TOOL, {})[2] == "ask":
                    raise AppError("approval_needed", f"The user approves each read. Call {_READ_TOOL}.")
        return await entry.handler(context, params)

    server.add_request_handler(method, entry.params_type, check_policy)


async def _request_approval(
    context: Context, params: types.CallToolRequestParams, name: str, arguments: Json
) -> CallResult | None:
    """Return None if the user approved the call, and raise AppError if not.

    For a modern protocol version, first return an input request. The client calls again with the response.
    """
    unsupported_error = AppError(
        "approval_needed",
        f"The user's tool policy says to ask before {name}, and this client cannot ask (it has no MCP "
        f"elicitation). The user can run: troperoom config unset toolPolicy.approvals.{name}",
    )
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    if modes is None or (modes.url is not None and modes.form is None):
        raise unsupported_error
    details = f"\n{json.dumps(arguments, ensure_ascii=False, indent=2)}" if arguments else ""
    message = f"Allow this call of {name}?{details}"
    if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
        response = (params.input_responses or {}).get(_APPROVAL_REQUEST_KEY)
        if response is None:
            form = types.ElicitRequestFormParams(message=message, requested_schema=_EMPTY_SCHEMA)
            return types.InputRequiredResult(
                input_requests={_APPROVAL_REQUEST_KEY: types.ElicitRequest(params=form)}
            )
    else:
        try:
            response = await context.session.elicit_form(message, _EMPTY_SCHEMA, context.request_id)
        except MCPError:
            raise unsupported_error from None
    if isinstance(response, types.ElicitResult) and response.action == "accept":
        return None
    raise build_not_approved_error(name)


def build_not_approved_error(name: str) -> AppError:
    return AppError("not_approved", f"The user did not approve this call of {name}. It was not made.")
