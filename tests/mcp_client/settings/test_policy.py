"""The tool policy in front of the MCP server."""

import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from tests.mcp_client.assistants import build_mcp_command, build_mcp_parameters, connect_assistant
from tests.support.relay import STORY
from troperoom_mcp.connectors.websocket.connector import WebSocketConnector
from troperoom_mcp.connectors.websocket.invite import InviteSocketFactory
from troperoom_mcp.policy.toolbox import Toolbox
from troperoom_mcp.server.core import build_server
from troperoom_mcp.server.policy import apply_policy
from troperoom_mcp.settings.schema import ToolPolicy
from troperoom_mcp.tools.catalogue import get_transport_tools
from troperoom_mcp.tools.common.listing import describe_tool
from troperoom_protocol.errors import AppError


@pytest.fixture
def with_policy(settings_paths, live):
    @asynccontextmanager
    async def with_policy(policy, mode="auto", **options):
        settings_paths.write_settings({"toolPolicy": policy})
        connector = WebSocketConnector(InviteSocketFactory(live.invite))
        server = build_server("stdio", lambda context: connector)
        apply_policy(server)
        try:
            async with connect_assistant(server, mode, **options) as client:
                yield client
        finally:
            await connector.close()

    return with_policy


async def list_tool_names(client):
    return {tool.name for tool in (await client.client.list_tools()).tools}


@pytest.mark.parametrize("lazy", [False, True])
async def test_disabled_and_denied_tools_cannot_run_directly_or_through_run_tool(with_policy, lazy):
    policy = {"disabledTools": ["trl_eval"], "disabledMiddleware": ["corpus"], "toolSearch": lazy}
    expected_codes = {"trl_eval": "tool_disabled", "trl_syntax": "tool_disabled", "trl_query": "tool_denied"}
    async with with_policy(policy | {"approvals": {"trl_query": "deny"}}) as client:
        assert not await list_tool_names(client) & {"trl_eval", "trl_syntax"}
        assert await client.call_text("trl_read_document") == STORY
        for name, code in expected_codes.items():
            assert await client.call_error_code(name) == code
            assert await client.call_error_code("run_tool", name=name) == (code if lazy else "unknown_tool")
        if lazy:
            assert '"trl_eval"' not in await client.call_text("search_tools", query="trl_eval")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_ask_uses_elicitation_also_through_run_tool(with_policy, mode):
    prompts, actions = [], iter(["accept", "decline", "accept", "cancel"])

    async def answer_elicitation(context, params):
        prompts.append(params.message)
        return ElicitResult(action=next(actions))

    policy = {"approvals": {"trl_read_document": "ask"}, "toolSearch": True}
    async with with_policy(policy, mode, elicitation_callback=answer_elicitation) as client:
        await client.call_json("trl_session_info")
        assert await client.call_text("trl_read_document") == STORY
        assert await client.call_error_code("trl_read_document", start_line=2) == "not_approved"
        assert await client.call_text("run_tool", name="trl_read_document") == STORY
        assert await client.call_error_code("run_tool", name="trl_read_document") == "not_approved"
    assert len(prompts) == 4
    assert prompts[1] == 'Allow this call of trl_read_document?\n{\n  "start_line": 2\n}'
    async with with_policy(policy, mode) as client:
        assert await client.call_error_code("trl_read_document") == "approval_needed"


@pytest.mark.parametrize(("approval", "code"), [("deny", "tool_denied"), ("ask", "approval_needed")])
async def test_prompts_and_resources_do_not_bypass_the_policy(with_policy, approval, code):
    async with with_policy({"approvals": {"trl_read_document": approval}}) as client:
        with pytest.raises(MCPError, match=code):
            await client.client.read_resource("troperoom://story")
        with pytest.raises(MCPError, match=code):
            await client.client.get_prompt("revise_scene", {"scene": "quay"})
    async with with_policy({"approvals": {"trl_eval": approval}}) as client:
        assert (await client.client.read_resource("troperoom://story")).contents[0].text == STORY


async def test_policy_grants_nothing(with_policy):
    async with with_policy({"approvals": {"trl_edit": "approve"}, "toolSearch": True}) as client:
        assert await client.call_error_code("trl_edit", old="ida", new="x") == "unknown_tool"
        assert await client.call_error_code("run_tool", name="trl_edit") == "unknown_tool"
        assert await client.call_error_code("run_tool", name="run_tool") == "unknown_tool"


async def test_auxiliary_tools_are_unlisted_but_searchable(with_policy):
    policy = {"toolSearch": True, "auxiliaryMiddleware": ["analysis"], "auxiliaryTools": ["trl_session_info"]}
    async with with_policy(policy | {"toolSearchLimit": 2}) as client:
        core = {name for name, tool in get_transport_tools("stdio").items() if tool.group != "analysis"}
        assert await list_tool_names(client) == core - {"trl_session_info"} | {"search_tools", "run_tool"}
        result = await client.call_json("search_tools", query="who is in the session")
        assert "definitions, not results" in result["note"]
        assert len(result["tools"]) == 2
        assert result["tools"][0].keys() == {"name", "description", "inputSchema"}
        assert (await client.call_json("run_tool", name=result["tools"][0]["name"]))["live"]
        assert "trl_validate" in (await client.call_json("search_tools", query="zzz"))["next"]
        assert await client.call_error_code("search_tools") == "bad_request"


async def test_run_tool_normalises_its_own_arguments_and_the_tools(with_policy):
    async with with_policy({"toolSearch": True}) as client:
        for arguments in (None, "", "{}", '{"scene": "", "page": null}', {"end_line": "", "page": None}):
            assert await client.call_text("run_tool", name="trl_read_document", arguments=arguments) == STORY
        failure = await client.call_error("run_tool", name="trl_read_document", arguments="{scene")
        assert failure.startswith("bad_request: arguments: expected an object")


def test_run_tool_that_is_not_destructive_runs_no_destructive_tool():
    tools = [describe_tool(tool, "web") for tool in get_transport_tools("web").values()]
    toolbox = Toolbox(ToolPolicy(toolSearch=True, auxiliaryTools=["trl_connect"]), tools)
    annotations = toolbox.tools["run_tool"].annotations
    assert (annotations.read_only_hint, annotations.destructive_hint) == (False, False)
    with pytest.raises(AppError, match="Call it directly"):
        toolbox.resolve_call("run_tool", {"name": "trl_edit"})


def test_run_tool_is_marked_read_only_only_if_it_cannot_write():
    tools = [describe_tool(tool, "web") for tool in get_transport_tools("web").values()]
    assert not Toolbox(ToolPolicy(toolSearch=True), tools).tools["run_tool"].annotations.read_only_hint
    read_only_toolbox = Toolbox(ToolPolicy(toolSearch=True, auxiliaryMiddleware=["analysis"]), tools)
    assert read_only_toolbox.tools["run_tool"].annotations.read_only_hint
    with pytest.raises(AppError, match="Call it directly"):
        read_only_toolbox.resolve_call("run_tool", {"name": "trl_edit"})


async def test_the_real_process_applies_the_policy_or_does_not_start(settings_paths, live):
    settings_paths.write_settings(project={"toolPolicy": {"toolSearch": True}})
    async with connect_assistant(build_mcp_parameters(live.invite, settings_paths.home)) as client:
        assert await list_tool_names(client) == {"trl_read_document", "search_tools", "run_tool"}
    settings_paths.write_settings(project={"toolPolicy": {"approvals": {"trl_evl": "deny"}}})
    result = subprocess.run(build_mcp_command(live.invite), capture_output=True, text=True, input="")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"troperoom: {settings_paths.project}: toolPolicy.approvals.trl_evl: ")
